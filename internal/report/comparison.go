package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/term"
)

var changeStyles = map[string]term.Style{
	compare.Better:       term.Green,
	compare.Worse:        term.Red,
	compare.Inconclusive: term.Dim,
}

var outcomeTitles = map[compare.Outcome]string{
	compare.Pass:       "No regression",
	compare.Undecided:  "Undecided",
	compare.Regression: "Regression",
	compare.Invalid:    "A new cell is invalid",
}

// Comparison prints a comparison for a terminal.
func Comparison(s term.Screen, c *compare.Comparison) {
	if columns := changeColumns(c.Cells); columns[0].Rows != nil {
		s.Table(columns)
		fmt.Fprintln(s)
	}
	for _, line := range slices.Concat(baseNote(c), changeNotes(c.Cells), agreementLines(c.Cells)) {
		fmt.Fprintln(s, term.Clean(line))
	}
	style := term.Red
	if c.Outcome == compare.Pass && c.LostSLOs == 0 {
		style = term.Green
	}
	fmt.Fprintln(s, s.Paint(style, Conclusion(c)))
}

// ComparisonMarkdown writes a comparison for a pull request, with the cells that did not pass first.
func ComparisonMarkdown(w io.Writer, c *compare.Comparison) error {
	cells := slices.Concat(
		filter(c.Cells, func(cell *compare.Cell) bool { return cell.Outcome != compare.Pass }),
		filter(c.Cells, func(cell *compare.Cell) bool { return cell.Outcome == compare.Pass }),
	)
	var m markdown
	m.paragraph(bold, Conclusion(c))
	m.list(append(baseNote(c), changeNotes(cells)...))
	m.lines(agreementLines(cells))
	m.table(changeColumns(cells))
	_, err := m.WriteTo(w)
	return err
}

// Conclusion gives a comparison's outcome in a line.
func Conclusion(c *compare.Comparison) string {
	counts := fmt.Sprintf("%d worse, %d better, %d the same and %d inconclusive",
		c.Count(compare.Worse), c.Count(compare.Better), c.Count(compare.Same), c.Count(compare.Inconclusive))
	title := outcomeTitles[c.Outcome]
	if c.LostSLOs > 0 {
		title += lostSLOText(c)
	}
	if c.IgnoresThreshold() {
		return fmt.Sprintf("%s: %s.", title, counts)
	}
	return fmt.Sprintf("%s: %s, at a threshold of %g%%.", title, counts, 100*c.Threshold)
}

func lostSLOText(c *compare.Comparison) string {
	link := ", and"
	if c.Outcome == compare.Pass {
		link = " in the gated metrics, but"
	}
	cells := "cells"
	if c.LostSLOs == 1 {
		cells = "cell"
	}
	return fmt.Sprintf("%s the SLO is lost in %d %s", link, c.LostSLOs, cells)
}

func changeColumns(cells []*compare.Cell) []term.Column {
	columns := []term.Column{
		{Title: "cell", Left: true}, {Title: "metric", Left: true}, {Title: "base"}, {Title: "new"},
		{Title: "change"}, {Title: "95% interval"}, {Title: "p"}, {Title: "n"}, {Title: "verdict", Left: true},
	}
	for _, cell := range cells {
		name := cell.Name
		for _, m := range cell.Metrics {
			for i, text := range changeRow(name, m) {
				columns[i].Rows = append(columns[i].Rows, text)
			}
			name = "" // Only a cell's first row names it.
		}
	}
	return columns
}

// changeRow is in the order of changeColumns.
func changeRow(cellName string, m *compare.Change) []term.Text {
	name := m.Metric
	if m.Unit == "ms" || m.Unit == "%" {
		name += " " + m.Unit
	}
	change, repeats := "-", "-"
	if m.Change != nil {
		change = fmt.Sprintf("%+.1f%%", 100*(*m.Change))
		repeats = fmt.Sprintf("%d+%d", m.Repeats[0], m.Repeats[1])
	}
	if m.Rows != nil {
		change = fmt.Sprintf("%+.1f points", m.New-m.Base)
		repeats = fmt.Sprintf("%d rows", m.Rows.Paired)
	}
	if m.Paired {
		repeats = fmt.Sprintf("%d pairs", m.Repeats[0])
	}
	if m.Runs[0] > 0 {
		repeats = fmt.Sprintf("%d+%d runs", m.Runs[0], m.Runs[1])
	}
	interval := "-"
	if m.Within != nil {
		interval = fmt.Sprintf("%+.1f to %+.1f%%", 100*m.Within[0], 100*m.Within[1])
	}
	verdict := m.Verdict
	if m.Needed > 0 {
		verdict += fmt.Sprintf(" (needs n=%d)", m.Needed)
	}
	if m.RunsNeeded > 0 {
		verdict += fmt.Sprintf(" (needs %d runs)", m.RunsNeeded)
	}
	style := changeStyles[m.Verdict]
	return []term.Text{
		{Value: cellName},
		{Value: name},
		{Value: term.Number(m.Base)},
		{Value: term.Number(m.New)},
		{Value: change, Style: style},
		{Value: interval},
		{Value: pValueText(m.P)},
		{Value: repeats},
		{Value: verdict, Style: style},
	}
}

func pValueText(p *float64) string {
	switch {
	case p == nil:
		return "-"
	case *p < 0.001:
		return "<0.001"
	}
	return fmt.Sprintf("%.3f", *p)
}

// baseNote names the base of a comparison within one run.
func baseNote(c *compare.Comparison) []string {
	if c.Base == "" {
		return nil
	}
	return []string{"The base is " + c.Base}
}

// changeNotes gives each note once, with the first cell that has it and a count of the others.
func changeNotes(cells []*compare.Cell) []string {
	var notes []string
	cellNames := map[string][]string{}
	for _, cell := range cells {
		for _, note := range cell.Notes {
			if cellNames[note] == nil {
				notes = append(notes, note)
			}
			cellNames[note] = append(cellNames[note], cell.Name)
		}
	}
	var lines []string
	for _, note := range notes {
		subject := cellNames[note][0]
		if others := len(cellNames[note]) - 1; others > 0 {
			subject += fmt.Sprintf(" and %d more", others)
		}
		lines = append(lines, subject+": "+note)
	}
	return lines
}
