package torchbench

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/textfile"
)

const reportFile = "ab_report.csv"

// A row is the content of an ab_report.csv, which has only one row below its header.
type row struct {
	columns []string
	text    map[string]string
	// numbers are the columns that are figures or counts, by the same names.
	numbers map[string]float64
}

func newRow() *row { return &row{text: map[string]string{}, numbers: map[string]float64{}} }

func (r *row) add(column, text string) {
	r.columns = append(r.columns, column)
	r.text[column] = text
	if v, err := strconv.ParseFloat(text, 64); err == nil && isNumeric(column) {
		r.numbers[column] = v
	}
}

func (r *row) write(w io.Writer) error {
	values := make([]string, len(r.columns))
	for i, column := range r.columns {
		values[i] = report.Inert(r.text[column])
	}
	out := csv.NewWriter(w)
	out.UseCRLF = true
	return out.WriteAll([][]string{r.columns, values})
}

var (
	countColumns = []string{"TS failed requests", "Batch size", "Batch delay", "Workers", "Concurrency", "Requests"}
	// knownColumns are those of the widest report that can be written.
	knownColumns = newReport(&cell{settings: settings{"handler_profiling": "true"}}, &sample{}).columns
	// countText allows at most two zeros after the mark, because 1.000 may mean a thousand.
	countText  = regexp.MustCompile(`^\d+([.,]00?)?$`)
	figureText = regexp.MustCompile(`^(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$`)
	linkText   = regexp.MustCompile(`(?s)^\[[^\]]*\]\((.*)\)$`)
)

func isNumeric(column string) bool {
	return column != "Benchmark" && column != "Model" && column != "Input"
}

// linkTarget returns what a column such as Model links to.
func (r *row) linkTarget(column string) string {
	return linkText.ReplaceAllString(r.text[column], "$1")
}

// readRow reads a report by its columns' names, since their order has changed over the years.
func readRow(path string) (*row, error) {
	header, values, err := readLines(path)
	if err != nil {
		return nil, err
	}
	r := newRow()
	var withPoint, withComma string // These are examples of numbers with each decimal mark.
	for i, name := range header {
		column := knownColumn(name)
		value := strings.TrimSpace(values[i])
		if column == "" || value == "" {
			continue
		}
		if slices.Contains(r.columns, column) {
			return nil, fmt.Errorf("%s has the column %s twice", path, column)
		}
		if !isNumeric(column) {
			r.add(column, value)
			continue
		}
		if err := r.addNumber(column, value); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if strings.Contains(value, ".") {
			withPoint = value
		}
		if strings.Contains(value, ",") {
			withComma = value
		}
	}
	if withPoint != "" && withComma != "" {
		return nil, fmt.Errorf(
			"%s has both %s and %s: write its numbers with one decimal mark, and no thousands separator",
			path, withPoint, withComma)
	}
	if _, ok := r.numbers["TS throughput"]; !ok {
		return nil, fmt.Errorf("%s: TS throughput is empty", path)
	}
	return r, nil
}

// addNumber adds a numeric column, whose decimal mark may be a point or a comma.
func (r *row) addNumber(column, text string) error {
	r.add(column, strings.Replace(text, ",", ".", 1))
	pattern := figureText
	if slices.Contains(countColumns, column) {
		pattern = countText
	}
	if _, parsed := r.numbers[column]; !parsed || !pattern.MatchString(text) {
		return fmt.Errorf("%s: %.50q is not a plain number: write it with no sign, unit or thousands separator",
			column, text)
	}
	return nil
}

// readLines returns a report's header and its one row, which has a value for every name in the header.
func readLines(path string) (header, values []string, err error) {
	text, err := textfile.Read(path, 1<<20)
	if err != nil {
		return nil, nil, err
	}
	lines, err := parseTable(text)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	case lines == nil:
		return nil, nil, fmt.Errorf("%s has no header with the column TS throughput", path)
	case len(lines) != 2:
		return nil, nil, fmt.Errorf("%s has %d rows below its header, and a report has one", path, len(lines)-1)
	}
	header, values = lines[0], lines[1]
	tooFew := len(values) < len(trimBlanks(header))
	tooMany := len(trimBlanks(values)) > len(header)
	if tooFew || tooMany {
		return nil, nil, fmt.Errorf("%s has %d values for its %d columns", path, len(values), len(header))
	}
	return trimBlanks(header), values, nil
}

// parseTable returns the header and the rows below it that are not blank.
// It uses the first separator that gives a header, and returns nil if none does.
func parseTable(text []byte) ([][]string, error) {
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n")) // An old Mac ends its lines with \r alone.
	for _, separator := range ",;\t" {
		in := csv.NewReader(bytes.NewReader(text))
		in.Comma = separator
		in.FieldsPerRecord = -1
		in.LazyQuotes = true
		in.TrimLeadingSpace = separator != '\t'
		lines, err := in.ReadAll()
		if err != nil {
			return nil, err
		}
		lines = slices.DeleteFunc(lines, func(line []string) bool { return len(trimBlanks(line)) == 0 })
		if i := slices.IndexFunc(lines, isHeader); i >= 0 {
			return lines[i:], nil
		}
	}
	return nil, nil
}

func isHeader(line []string) bool {
	return slices.ContainsFunc(line, func(name string) bool { return knownColumn(name) == "TS throughput" })
}

// trimBlanks drops the blank values at the end of a line.
func trimBlanks(line []string) []string {
	for len(line) > 0 && strings.TrimSpace(line[len(line)-1]) == "" {
		line = line[:len(line)-1]
	}
	return line
}

// knownColumn returns our spelling of a column's name, or "" for an unknown one.
// It ignores case, and takes any run of spaces and underscores for one space.
func knownColumn(name string) string {
	normalise := func(s string) string { return strings.Join(strings.Fields(strings.ReplaceAll(s, "_", " ")), " ") }
	name = normalise(name)
	for _, known := range knownColumns {
		if strings.EqualFold(normalise(known), name) {
			return known
		}
	}
	return ""
}

// formatFloat writes a whole number with ".0", as Python does, so that a reader which guesses types finds a float.
func formatFloat(v float64) string {
	if v == math.Trunc(v) {
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', -1, 64)
}
