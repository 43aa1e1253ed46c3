// Package report shows results. It knows nothing of running them.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

var verdictStyles = map[measure.Verdict]term.Style{measure.Valid: term.Green, measure.Suspect: term.Yellow, measure.Invalid: term.Red}

// Table prints one row a cell, with only the parameters that vary and the figures that apply, then the warnings.
func Table(s term.Screen, r *results.Results) {
	if len(r.Cells) == 0 {
		return
	}
	varying := varyingParams(r.Cells)
	fmt.Fprintln(s, s.Paint(term.Dim, term.Clean(heading(r, varying))))
	s.Table(fittedColumns(r.Cells, varying, s.Width()))
	for _, c := range r.Cells {
		turnTable(s, c)
	}
	Warnings(s, telling(r))
	for _, search := range r.Searches {
		fmt.Fprintf(s, "\n%s\n", s.Paint(term.Bold, term.Clean(SearchAnswer(search, len(r.Searches) > 1))))
	}
	// With no price and no SLO, the table has said it all.
	if slices.ContainsFunc(r.Cells, func(c results.Cell) bool {
		return c.Cost.Thousand != nil || c.Cost.TargetRate > 0 || c.SLO != nil && !c.IsProbe()
	}) {
		for _, a := range Answers(r) {
			fmt.Fprintf(s, "\n%s\n", term.Clean(strings.Join(append([]string{a.String()}, a.Caveats...), "\n  ")))
		}
	}
}

// varyingParams names the parameters that tell the cells apart, or else the load's.
func varyingParams(cells []results.Cell) []string {
	params := make([]plan.Params, len(cells))
	for i, c := range cells {
		params[i] = c.Params
	}
	return plan.Telling(params)
}

// heading gives the parameters that all cells share.
func heading(r *results.Results, varying []string) string {
	var parts []string
	if r.Run.Simulated {
		parts = append(parts, "SIMULATED")
	}
	params := r.Cells[0].Params
	for _, name := range params.Names() {
		if !slices.Contains(varying, name) {
			parts = append(parts, name+"="+params.Text(name))
		}
	}
	if first := r.Cells[0]; first.Tokens.Overhead != nil && !slices.ContainsFunc(r.Cells, func(c results.Cell) bool {
		return c.Tokens.Overhead == nil || math.Round(*c.Tokens.Overhead) != math.Round(*first.Tokens.Overhead)
	}) {
		parts = append(parts, fmt.Sprintf("(the server adds %.0f tokens a prompt)", *first.Tokens.Overhead))
	}
	return strings.Join(parts, " ")
}

// fittedColumns drops figures, by their priority, until the table fits in the room. A room of 0 is unlimited.
func fittedColumns(cells []results.Cell, varying []string, room int) []term.Column {
	for priority := lowestPriority; ; priority-- {
		columns := tableColumns(cells, varying, priority)
		if room <= 0 || width(columns) <= room || priority == alwaysShown {
			return columns
		}
	}
}

func width(columns []term.Column) (total int) {
	for _, c := range columns {
		total += c.Width() + term.Gap
	}
	return total - term.Gap
}

func tableColumns(cells []results.Cell, varying []string, priority int) (columns []term.Column) {
	add := func(title, unit string, left bool, text func(*results.Cell) term.Text) {
		column, used := term.Column{Title: title, Unit: unit, Left: left}, false
		for i := range cells {
			entry := text(&cells[i])
			if entry.Value == "" {
				entry.Value = "-"
			} else {
				used = true
			}
			column.Rows = append(column.Rows, entry)
		}
		if used {
			columns = append(columns, column)
		}
	}
	titles := map[string]bool{}
	for _, c := range cells {
		titles[c.Params.Text("title")] = true
	}
	if len(titles) == len(cells) && !titles[""] {
		varying = []string{"title"}
	}
	for _, name := range varying {
		group, rest, _ := strings.Cut(name, ".") // on two lines it is narrower
		add(group, rest, true, func(c *results.Cell) term.Text { return term.Text{Value: c.Params.Text(name)} })
	}
	add("ok", "", false, func(c *results.Cell) term.Text { return term.Text{Value: strconv.Itoa(c.Requests.OK)} })
	if slices.ContainsFunc(cells, func(c results.Cell) bool { return c.Requests.Failed > 0 }) {
		add("failed", "", false, func(c *results.Cell) term.Text {
			if c.Requests.Failed == 0 {
				return term.Text{Value: "0"}
			}
			return term.Text{Value: strconv.Itoa(c.Requests.Failed), Style: term.Red}
		})
	}
	for _, f := range figuresFor(cells) {
		if f.priority <= priority {
			add(f.title, f.unit, false, f.text)
		}
	}
	if slices.ContainsFunc(cells, func(c results.Cell) bool { return c.Cost.Thousand != nil }) {
		byTokens := slices.ContainsFunc(cells, func(c results.Cell) bool { return c.Cost.MillionOutput != nil })
		add("$", pick(byTokens, "/M out", "/k req"), false, func(c *results.Cell) term.Text {
			return term.Text{Value: pick(c.Cost.Price == cost.Price{}, "unknown", number(pick(byTokens, c.Cost.MillionOutput, c.Cost.Thousand)))}
		})
	}
	add("SLO", "", true, sloText)
	add("verdict", "", true, func(c *results.Cell) term.Text {
		return term.Text{Value: string(c.Verdict), Style: verdictStyles[c.Verdict]}
	})
	return columns
}

func sloText(c *results.Cell) term.Text {
	switch {
	case c.SLO == nil:
		return term.Text{}
	case c.SLO.Met:
		return term.Text{Value: "met", Style: term.Green}
	}
	return term.Text{Value: "missed", Style: term.Red}
}

// Warnings prints each kind of warning once, with the evidence of the first few cells that have it.
func Warnings(s term.Screen, cells []results.Cell) {
	const shown = 3
	var kinds []measure.Warning
	evidence := map[measure.Warning][]string{}
	for _, c := range cells {
		for _, w := range c.Warnings {
			line := c.Name + ": " + w.Message
			if w.Message = ""; evidence[w] == nil {
				kinds = append(kinds, w)
			}
			evidence[w] = append(evidence[w], line)
		}
	}
	for _, w := range kinds {
		label, style, lines := string(w.Verdict), verdictStyles[w.Verdict], evidence[w]
		if w.Verdict == measure.Valid {
			label, style = "note", term.Dim
		}
		if len(lines) > shown+1 {
			lines = append(lines[:shown], fmt.Sprintf("and %d more cells", len(lines)-shown))
		}
		fmt.Fprintf(s, "\n%s %s\n  %s\n", s.Paint(style, label+":"), w.Code, term.Clean(strings.Join(append(lines, w.Fix), "\n  ")))
	}
}
