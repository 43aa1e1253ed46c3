package html

import (
	"strings"

	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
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
		b := breakdown{Title: table.Title, Rows: make([][]string, len(table.Columns[0].Rows))}
		for _, column := range table.Columns {
			b.Heads = append(b.Heads, strings.TrimSpace(column.Title+" "+column.Unit))
			for i, entry := range column.Rows {
				b.Rows[i] = append(b.Rows[i], entry.Value)
			}
		}
		all = append(all, b)
	}
	return all
}
