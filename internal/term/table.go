package term

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Text is one entry of a table.
type Text struct {
	Value string
	Style Style
}

// A Column has a heading of two lines, and an entry for each row.
type Column struct {
	Title, Unit string
	Left        bool
	Rows        []Text
}

// Width returns the column's width in characters.
func (c Column) Width() int {
	width := max(utf8.RuneCountInString(c.Title), utf8.RuneCountInString(c.Unit))
	for _, row := range c.Rows {
		width = max(width, utf8.RuneCountInString(row.Value))
	}
	return width
}

// Gap is the space between columns.
const Gap = 2

// Table prints the columns side by side.
func (s Screen) Table(columns []Column) {
	lines := make([]string, 2+len(columns[0].Rows))
	for _, c := range columns {
		width := c.Width()
		for i, text := range append([]Text{{c.Title, Bold}, {c.Unit, Dim}}, c.Rows...) {
			entry := s.Paint(text.Style, strings.ReplaceAll(Clean(text.Value), "\n", " "))
			padding := strings.Repeat(" ", width-utf8.RuneCountInString(text.Value))
			if c.Left {
				entry, padding = padding, entry
			}
			lines[i] += padding + entry + strings.Repeat(" ", Gap)
		}
	}
	for _, line := range lines {
		if line = strings.TrimRight(line, " "); line != "" {
			fmt.Fprintln(s, line)
		}
	}
}

// Number writes v to three significant digits, or more before the point.
func Number(v float64) string {
	decimals := 0
	if size := math.Abs(v); size > 0 {
		decimals = min(max(0, 2-int(math.Floor(math.Log10(size)))), 6)
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// Round keeps that many significant digits of v, and like Number keeps all of those before the point.
func Round(v float64, digits int) float64 {
	text := strconv.FormatFloat(v, 'f', 0, 64)
	if len(text) < digits {
		text = strconv.FormatFloat(v, 'e', digits-1, 64)
	}
	rounded, _ := strconv.ParseFloat(text, 64)
	return rounded
}
