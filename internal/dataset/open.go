package dataset

import (
	"archive/zip"
	"compress/gzip"
	"errors"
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

const gzipped = ".gz"

// openText opens a file, which may be gzipped or a member of a zip archive.
func openText(path string) (io.ReadCloser, error) {
	if strings.HasSuffix(strings.ToLower(path), gzipped) {
		return openGzipped(path)
	}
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

func openGzipped(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(file)
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s is not gzipped, though its name says so: %w", path, err)
	}
	return textfile.Decode(wholeOrError{text}, file), nil
}

// wholeOrError keeps a gzipped file that was cut short from being taken for a shorter one.
type wholeOrError struct{ io.Reader }

func (r wholeOrError) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the gzipped file is cut short")
	}
	return n, err
}
