package html

import (
	"strings"

	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// A breakdown is a table with a row for each part of a cell, such as each class of a mix.
type breakdown struct {
	Title string     `json:"title"`
	Heads []string   `json:"heads"`
	Rows  [][]string `json:"rows"`
}

func breakdownsOf(c *results.Cell) []breakdown {
	var all []breakdown
	for _, table := range report.Breakdowns(c) {
		all = append(all, newBreakdown(table.Title, table.Columns))
	}
	return all
}

func newBreakdown(title string, columns []term.Column) breakdown {
	b := breakdown{Title: title, Rows: make([][]string, len(columns[0].Rows))}
	for _, column := range columns {
		b.Heads = append(b.Heads, strings.TrimSpace(column.Title+" "+column.Unit))
		for i, entry := range column.Rows {
			b.Rows[i] = append(b.Rows[i], entry.Value)
		}
	}
	return b
}
