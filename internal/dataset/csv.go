package dataset

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// readCSV makes an object of strings from each row below the header.
func readCSV(file io.Reader, out sink) error {
	table, err := openTable(file, out)
	if err != nil {
		return err
	}
	var keys []string
	var object []byte
	for {
		cells, err := table.read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return out.fault(table.line, err)
		}
		repeatsHeader := len(keys) > 1 && slices.Equal(cells, keys) // as in files that were joined end to end
		if width(cells) == 0 || repeatsHeader {
			continue
		}
		if keys == nil {
			keys, err = columnNames(cells)
			if err != nil {
				return out.fault(table.line, err)
			}
			continue
		}
		object, err = appendRecord(object[:0], keys, cells)
		if err != nil {
			return out.fault(table.line, err)
		}
		if !out.send(table.line, object) {
			return nil
		}
	}
}

// A tableReader reads the rows of a CSV file, from its header on.
type tableReader struct {
	csv     *csv.Reader
	limit   *rowLimiter
	skipped int // The lines above the header.
	line    int // Where the latest row starts, or where the latest error is.
}

// openTable finds the file's layout, and skips to its header.
func openTable(file io.Reader, out sink) (*tableReader, error) {
	source := bufio.NewReaderSize(file, headSize)
	head, err := source.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, out.fault(1, err)
	}
	shape, err := findLayout(head, extension(out.path) == ".tsv")
	if err != nil {
		return nil, out.fault(shape.header, err)
	}
	skipped := shape.header - 1
	for range skipped { // A title need not be valid CSV.
		if _, err := source.ReadSlice('\n'); err != nil {
			return nil, out.fault(1, err)
		}
	}
	limit := &rowLimiter{LimitedReader: io.LimitedReader{R: source}, separator: []byte(string(shape.separator))}
	if shape.separator == '\t' {
		limit.R = newTSVQuoter(source)
	}
	reader := csv.NewReader(limit)
	reader.Comma = shape.separator
	reader.FieldsPerRecord = -1
	reader.ReuseRecord = true
	return &tableReader{csv: reader, limit: limit, skipped: skipped, line: shape.header}, nil
}

// read returns the next row's cells, which are valid until the next call, or io.EOF.
func (t *tableReader) read() ([]string, error) {
	t.limit.startRow()
	cells, err := t.csv.Read()
	if err == nil {
		t.line = t.lineOfCell(0)
	}
	if broken, ok := errors.AsType[*csv.ParseError](err); ok {
		t.line = t.skipped + broken.StartLine
		err = fmt.Errorf(`%w; put the whole field in quotes, and write each quote inside it as ""`, broken.Err)
	}
	// A limit comes first: it cuts the row short, so any other error is only its symptom.
	switch {
	case t.limit.fields < 0:
		return nil, errTooWide
	case t.limit.N == 0:
		return nil, errTooLong
	case err != nil:
		return nil, err
	}
	for i, cell := range cells {
		if !utf8.ValidString(cell) {
			t.line = t.lineOfCell(i) + invalidLine([]byte(cell))
			return nil, errNotUTF8
		}
	}
	return cells, nil
}

func (t *tableReader) lineOfCell(i int) int {
	line, _ := t.csv.FieldPos(i)
	return t.skipped + line
}

// A rowLimiter ends the text once a row has too many bytes or fields. encoding/csv would keep them all in memory.
type rowLimiter struct {
	io.LimitedReader
	separator []byte
	fields    int  // How many more the row may have.
	quoted    bool // The text so far ends inside quotes, where a separator starts no field.
}

func (l *rowLimiter) startRow() {
	l.N = maxRow
	l.fields = maxValues
}

func (l *rowLimiter) Read(p []byte) (int, error) {
	n, err := l.LimitedReader.Read(p)
	for rest := p[:n]; ; {
		part, after, foundQuote := bytes.Cut(rest, []byte(`"`))
		if !l.quoted {
			l.fields -= bytes.Count(part, l.separator)
		}
		if !foundQuote {
			break
		}
		l.quoted = !l.quoted
		rest = after
	}
	if l.fields < 0 {
		l.N = 0
	}
	return n, err
}

func columnNames(cells []string) ([]string, error) {
	keys := make([]string, width(cells))
	seen := map[string]bool{}
	for i := range keys {
		keys[i] = strings.TrimSpace(cells[i])
		if keys[i] != "" && seen[keys[i]] {
			return nil, fmt.Errorf("two columns are named %q", keys[i])
		}
		seen[keys[i]] = true
	}
	return keys, nil
}

// appendRecord writes a row as a JSON object. It leaves out a first column with no name, which is pandas' index.
func appendRecord(object []byte, keys, cells []string) ([]byte, error) {
	if width(cells) > len(keys) {
		return nil, fmt.Errorf("the row has %d fields and the header %d; "+
			"put quotes round text that holds the separator", width(cells), len(keys))
	}
	if len(cells) < len(keys) {
		return nil, fmt.Errorf("the row has only %d of the header's %d fields", len(cells), len(keys))
	}
	separator := byte('{')
	for i, key := range keys {
		if key == "" {
			if i > 0 && strings.TrimSpace(cells[i]) != "" {
				return nil, fmt.Errorf("field %d has a value but no name; "+
					"the header must be one row that names every column", i+1)
			}
			continue
		}
		object = append(object, separator)
		object = appendKey(object, key)
		object = gjson.AppendJSONString(object, cells[i])
		separator = ','
	}
	return append(object, '}'), nil
}

// width counts cells, less the empty ones with which spreadsheets pad a row.
func width(cells []string) int {
	n := len(cells)
	for n > 0 && strings.TrimSpace(cells[n-1]) == "" {
		n--
	}
	return n
}
