// Package textfile opens users' text files.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Open reads a file as UTF-8, or as its byte order mark says.
func Open(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return Decode(file, file), nil
}

// Decode reads r as Open reads a file. Closing the result closes owner.
func Decode(r io.Reader, owner io.Closer) io.ReadCloser {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	return struct {
		io.Reader
		io.Closer
	}{decoded, owner}
}

// Read returns a whole file, and refuses one of over limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	tooLarge := fmt.Errorf("%s is over the limit of %d KiB", path, limit>>10)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > limit {
		return nil, tooLarge
	}
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(text)) > limit {
		return nil, tooLarge
	}
	return text, err
}
