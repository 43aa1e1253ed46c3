package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// A tsvQuoter lets encoding/csv read tab-separated text of either kind. Spreadsheets quote a field as in CSV, but
// most programs write quotes as plain text, where one that opens a field would swallow the rows below it.
// So a line that has all the header's fields is one row. Any field of it that is not properly quoted is put in
// quotes.
type tsvQuoter struct {
	lines   *bufio.Scanner
	tabs    int      // in the header
	ahead   [][]byte // lines that were read, to see what follows an open quote
	inField bool     // a quoted field goes on from the line before
	out     []byte
}

func newTSVQuoter(source io.Reader) *tsvQuoter {
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, maxRow)
	return &tsvQuoter{lines: lines, tabs: -1}
}

func (q *tsvQuoter) Read(p []byte) (int, error) {
	if len(q.out) == 0 {
		if len(q.ahead) == 0 && !q.readAhead() {
			return 0, q.endError()
		}
		line := q.ahead[0]
		q.ahead = q.ahead[1:]
		q.out = append(q.quoted(line), '\n')
	}
	n := copy(p, q.out)
	q.out = q.out[n:]
	return n, nil
}

func (q *tsvQuoter) readAhead() bool {
	more := q.lines.Scan()
	if more {
		q.ahead = append(q.ahead, bytes.Clone(q.lines.Bytes()))
	}
	return more
}

func (q *tsvQuoter) endError() error {
	err := q.lines.Err()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return errTooLong
	case err != nil:
		return err
	}
	return io.EOF
}

// quoted returns a line as CSV would have it.
func (q *tsvQuoter) quoted(line []byte) []byte {
	if q.tabs < 0 {
		q.tabs = bytes.Count(line, []byte{'\t'})
	}
	quotes := bytes.Count(line, []byte{'"'})
	if quotes == 0 {
		return line
	}
	if q.inField || !q.hasAllFields(line) || leavesFieldOpen(line) && q.continued() {
		q.inField = q.inField != (quotes%2 == 1)
		return line
	}
	fields := bytes.Split(line, []byte{'\t'})
	for i, field := range fields {
		if bytes.ContainsRune(field, '"') && !properlyQuoted(field) {
			fields[i] = []byte(`"` + string(bytes.ReplaceAll(field, []byte(`"`), []byte(`""`))) + `"`)
		}
	}
	return bytes.Join(fields, []byte{'\t'})
}

func (q *tsvQuoter) hasAllFields(line []byte) bool {
	return q.tabs < maxValues && bytes.Count(line, []byte{'\t'}) == q.tabs
}

// continued reports whether the next line that is not blank is less than a row, and so the rest of an open field.
func (q *tsvQuoter) continued() bool {
	const mostBlankLines = 1000
	for i := 0; i < mostBlankLines && (i < len(q.ahead) || q.readAhead()); i++ {
		next := q.ahead[i]
		if len(bytes.TrimSpace(next)) > 0 {
			indented := next[0] == '\t'
			return indented || !q.hasAllFields(next)
		}
	}
	return false
}

// leavesFieldOpen reports whether a field of the line starts with a quote that the line does not close.
func leavesFieldOpen(line []byte) bool {
	opens := line[0] == '"' || bytes.Contains(line, []byte("\t\""))
	return opens && bytes.Count(line, []byte{'"'})%2 == 1
}

// properlyQuoted reports whether a field is in quotes, with each quote inside it doubled.
func properlyQuoted(field []byte) bool {
	last := len(field) - 1
	if last < 1 || field[0] != '"' || field[last] != '"' {
		return false
	}
	return !bytes.ContainsRune(bytes.ReplaceAll(field[1:last], []byte(`""`), nil), '"')
}
