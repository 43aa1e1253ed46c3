package dataset

import (
	"archive/zip"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/inferbench/inferbench/internal/textfile"
)

// Zipped splits a name such as data.zip/rows.jsonl. For any other name, member is empty.
func Zipped(name string) (archive, member string) {
	archive, member, _ = strings.Cut(name, ".zip/")
	return archive + ".zip", member
}

// openText opens a file, which may be a member of a zip archive.
func openText(path string) (io.ReadCloser, error) {
	name, member := Zipped(path)
	info, err := os.Stat(name)
	if member == "" || err != nil || info.IsDir() {
		return textfile.Open(path)
	}
	archive, err := zip.OpenReader(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	file, err := archive.Open(member)
	if err != nil {
		archive.Close()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return textfile.Decode(file, archive), nil
}
