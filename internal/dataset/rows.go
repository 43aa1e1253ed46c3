// Package dataset streams rows and images from users' files.
//
// Each sequence opens its file afresh when ranged over, and ends at its first error.
package dataset

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"
)

const maxRow = 64 << 20

var (
	errTooLong     = fmt.Errorf("the row is over the limit of %d MiB", maxRow>>20)
	errNotUTF8     = errors.New("the text is not valid UTF-8; save the file as UTF-8")
	errBareReturns = errors.New("lines end in a bare carriage return; save the file with LF or CRLF")
)

// Row is one record of a file, whatever its format.
type Row struct {
	JSON string // One valid JSON object. It may alias a buffer: clone what must outlive the next row.
	Path string
	Line int // Where the row starts, from 1; in Parquet, the row's number.
}

// Where names the row in a message.
func (r Row) Where() string {
	if extension(r.Path) == ".parquet" {
		return fmt.Sprintf("%s: row %d", r.Path, r.Line)
	}
	return fmt.Sprintf("%s:%d", r.Path, r.Line)
}

// Rows streams a file's rows, in the format that its extension names.
func Rows(path string) iter.Seq2[Row, error] {
	return stream(func(yield func(Row) bool) error {
		var read func(io.Reader, sink) error
		out := sink{path, yield}
		switch extension(path) {
		case ".jsonl", ".ndjson":
			read = readJSONLines
		case ".json":
			read = readJSON
		case ".csv", ".tsv":
			read = readCSV
		case ".txt":
			read = readText
		case ".parquet":
			return readParquet(out)
		default:
			return fmt.Errorf("%s: unknown kind of file; "+
				"the name must end in .jsonl, .ndjson, .json, .csv, .tsv, .parquet or .txt, "+
				"with .gz after it if the file is gzipped", path)
		}
		file, err := openText(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return read(file, out)
	})
}

// Files returns the files of rows in a folder, in the order of their names. For any other path it returns that alone.
func Files(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}, nil //nolint:nilerr // It is no folder, and reading it will name any fault.
	}
	var files []string
	for _, entry := range entries {
		hidden := strings.HasPrefix(entry.Name(), ".")
		if !hidden && slices.Contains(rowExtensions, extension(entry.Name())) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if files == nil {
		return nil, fmt.Errorf("the folder %s has no file whose name ends in %s", path,
			strings.Join(rowExtensions, ", "))
	}
	return files, nil
}

// rowExtensions are those that are read from a folder. A text file there is more likely its licence.
var rowExtensions = []string{".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet"}

// stream lets a reader return its error, rather than yield it and remember to stop.
func stream[T any](read func(yield func(T) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := read(func(item T) bool { return yield(item, nil) })
		if err != nil {
			var none T
			yield(none, err)
		}
	}
}

// A sink takes the rows of one file.
type sink struct {
	path  string
	yield func(Row) bool
}

// send passes on the row that starts at a line, and reports whether more rows are wanted.
func (s sink) send(line int, object []byte) bool {
	return s.yield(Row{JSON: alias(object), Path: s.path, Line: line})
}

// fault returns cause with the file and the line before it.
func (s sink) fault(line int, cause error) error {
	return fmt.Errorf("%s: %w", Row{Path: s.path, Line: line}.Where(), cause)
}

// alias returns text as a string without copying it. A sampler discards most rows, so copying each would be wasted.
func alias(text []byte) string {
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// extension returns the one that names a file's format, in lower case. That of gzipped text is the one before .gz.
func extension(path string) string {
	name := strings.ToLower(path)
	inner := filepath.Ext(strings.TrimSuffix(name, gzipped))
	if inner != ".parquet" && !slices.Contains(imageExtensions, inner) {
		return inner
	}
	return filepath.Ext(name)
}
