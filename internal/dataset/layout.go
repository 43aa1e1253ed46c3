package dataset

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	headSize   = 1 << 20 // The bytes from which a table's layout is judged.
	sampleRows = 50      // The rows from which it is judged.
	titleRows  = 10      // The header must be among this many first rows.

	// noSeparator keeps the lines of a one-column file whole. Unicode reserves it as no character.
	noSeparator = '\uffff'
)

var (
	preamble   = regexp.MustCompile(`^(#|sep=.$)`) // An exporter's comment, or its hint to Excel.
	oneWord    = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)
	columnName = regexp.MustCompile(`^[\pL_][\pL\pN_./()-]*( [\pL\pN_/()-]+){0,2}$`)
)

// A layout says how to read a CSV file.
type layout struct {
	separator rune
	header    int // The header's line, from 1.
}

// A record is a row that is not blank.
type record struct {
	cells      []string
	line       int
	afterBlank bool // A blank row is above it.
}

// text returns a line that was read with noSeparator, and so is one cell.
func (r record) text() string { return strings.TrimSpace(r.cells[0]) }

// findLayout tells a table, perhaps under a title, from one column of text. Where the text could
// be either, it returns an error, with a layout whose header is the line to name in the message.
func findLayout(head []byte, isTSV bool) (layout, error) {
	if bareReturns(head) {
		return layout{header: 1}, errBareReturns
	}
	lines := sample(head, noSeparator)
	if len(lines) == 0 {
		return layout{',', 1}, nil
	}
	separators := []rune{'\t', ',', ';'}
	if isTSV && !strings.ContainsAny(lines[0].cells[0], ",;") {
		separators = separators[:1]
	}
	separator, rows, at := findHeader(head, separators)
	if rows == nil {
		return oneColumn(lines)
	}
	table := layout{separator, rows[at].line}
	if at == 0 {
		return table, nil
	}

	// There is text above the header, and three signs that it is a title: it is more than the one word
	// that a lone column's name would be, the header's cells all look like names, and a gap parts the two.
	// Two signs make a table, and none makes one column.
	signs := 0
	for _, sign := range []bool{!oneWord.MatchString(lines[0].text()), allNames(rows[at].cells), setApart(rows, at)} {
		if sign {
			signs++
		}
	}
	switch signs {
	case 0:
		return oneColumn(lines)
	case 1:
		return table, fmt.Errorf("cannot tell whether this is a header under a title, or text that holds %q; "+
			"remove the title, or put the text in quotes", separator)
	default:
		return table, nil
	}
}

// findHeader finds the first row that could head several columns, and the separator that gives it the most.
// It returns the sample that this separator splits, and the header's index in it. rows is nil if there is none.
func findHeader(head []byte, separators []rune) (separator rune, rows []record, at int) {
	samples := make([][]record, len(separators))
	for i, separator := range separators {
		samples[i] = sample(head, separator)
	}
	for at := range titleRows {
		best := -1
		for i, rows := range samples {
			if couldBeHeader(rows, at) && (best < 0 || len(rows[at].cells) > len(samples[best][at].cells)) {
				best = i
			}
		}
		if best >= 0 {
			return separators[best], samples[best], at
		}
	}
	return 0, nil, 0
}

// oneColumn finds the header of a file that has a single column.
func oneColumn(lines []record) (layout, error) {
	for len(lines) > 1 && preamble.MatchString(lines[0].text()) {
		lines = lines[1:]
	}
	top := lines[0].text()
	if !oneWord.MatchString(top) {
		// The top line may be a title, with the column's name after a gap.
		for at := 1; at < min(len(lines), titleRows); at++ {
			if setApart(lines, at) && columnName.MatchString(lines[at].text()) {
				return layout{noSeparator, lines[at].line}, nil
			}
		}
	}
	found := layout{noSeparator, lines[0].line}
	unpadded := strings.TrimRight(top, ",;")
	if unpadded != top && columnName.MatchString(unpadded) {
		// A spreadsheet has padded the rows with empty columns.
		found.separator = rune(top[len(unpadded)])
		return found, nil
	}
	if !columnName.MatchString(top) {
		return found, fmt.Errorf("%.40q does not look like a header; name the columns in the first row, "+
			"with commas, semicolons or tabs between them, or name the file .txt if each line is one text", top)
	}
	return found, nil
}

// couldBeHeader reports whether rows[at] could be the header of several columns.
func couldBeHeader(rows []record, at int) bool {
	if at >= len(rows) || width(rows[at].cells) < 2 {
		return false
	}
	header, below := rows[at].cells, rows[at+1:]
	if at == 0 && (len(below) == 0 || allNames(header) && !setApart(rows, 1)) {
		return true // Rows that disagree with it are then broken, and are named when read.
	}
	fitting := 0
	for _, row := range below {
		if len(row.cells) >= width(header) && width(row.cells) <= width(header) {
			fitting++
		}
	}
	return 2*fitting > len(below)
}

// setApart reports a gap above a row, in a file that is not simply double-spaced.
func setApart(rows []record, at int) bool {
	return rows[at].afterBlank && at+1 < len(rows) && !rows[at+1].afterBlank
}

func allNames(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" && !columnName.MatchString(cell) })
}

// sample splits the first rows leniently: the strict reading names faults later.
func sample(head []byte, separator rune) []record {
	table := csv.NewReader(bytes.NewReader(head))
	table.Comma = separator
	table.FieldsPerRecord = -1
	table.LazyQuotes = true
	var rows []record
	next := 1 // the line after the last row that was not blank
	for len(rows) < sampleRows {
		cells, err := table.Read()
		if err != nil {
			break
		}
		if width(cells) > 0 {
			line, _ := table.FieldPos(0)
			rows = append(rows, record{cells: cells, line: line, afterBlank: line > next})
			last, _ := table.FieldPos(len(cells) - 1)
			next = last + strings.Count(cells[len(cells)-1], "\n") + 1
		}
	}
	return rows
}
