package term

import (
	"fmt"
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
		heading := []Text{{c.Title, Bold}, {c.Unit, Dim}}
		for i, text := range append(heading, c.Rows...) {
			entry := s.Paint(text.Style, strings.ReplaceAll(Clean(text.Value), "\n", " "))
			padding := strings.Repeat(" ", width-utf8.RuneCountInString(text.Value))
			if c.Left {
				lines[i] += entry + padding
			} else {
				lines[i] += padding + entry
			}
			lines[i] += strings.Repeat(" ", Gap)
		}
	}
	for _, line := range lines {
		line = strings.TrimRight(line, " ")
		if line != "" {
			fmt.Fprintln(s, line)
		}
	}
}
