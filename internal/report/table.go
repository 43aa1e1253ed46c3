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
	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/term"
)

var verdictStyles = map[measure.Verdict]term.Style{
	measure.Valid:   term.Green,
	measure.Suspect: term.Yellow,
	measure.Invalid: term.Red,
}

// Table prints one row a cell, with only the parameters that vary and the figures that apply, then the warnings.
func Table(s term.Screen, r *results.Results) {
	if len(r.Cells) == 0 {
		return
	}
	if r.Tuning != nil {
		tuningTable(s, r)
		return
	}
	varying := VaryingParams(r.Cells)
	fmt.Fprintln(s, s.Paint(term.Dim, term.Clean(heading(r, varying))))
	s.Table(fittedColumns(r.Cells, varying, s.Width()))
	printMisses(s, r)
	printIncidents(s, r)
	fitted := func(parts []results.Cell, names []string) []term.Column {
		return fittedColumns(parts, names, s.Width())
	}
	for _, b := range breakdowns(r.Cells, varying, fitted) {
		fmt.Fprintf(s, "\n%s\n", s.Paint(term.Dim, b.Title))
		s.Table(b.Columns)
	}
	printQuality(s, r, varying)
	if heading, columns := accountTable(r.Cells, varying); columns != nil {
		fmt.Fprintf(s, "\n%s\n", s.Paint(term.Dim, heading))
		s.Table(columns)
	}
	for _, c := range r.Cells {
		if !isIntermediateProbe(r, &c) {
			turnTable(s, c)
		}
	}
	Warnings(s, withRelevantWarnings(r))
	if spent := Spent(r); spent != "" {
		fmt.Fprintf(s, "\n%s\n", spent)
	}
	for _, sentence := range SearchAnswers(r) {
		fmt.Fprintf(s, "\n%s\n", s.Paint(term.Bold, term.Clean(sentence)))
	}
	if slices.ContainsFunc(r.Cells, needsAnswer) {
		for _, a := range Answers(r) {
			lines := append([]string{a.String()}, a.Caveats...)
			if a.Command != "" {
				lines = append(lines, "  "+a.Command)
			}
			fmt.Fprintf(s, "\n%s\n", term.Clean(strings.Join(lines, "\n  ")))
		}
	}
}

// needsAnswer reports whether a cell has a price, a target rate or an SLO. Without those, the table says it all.
func needsAnswer(c results.Cell) bool {
	judged := c.SLO != nil && !c.IsProbe()
	return c.Cost.Thousand != nil || c.Cost.TargetRate > 0 || judged
}

// idColumn tells cells apart whose parameters differ only in a masked secret.
const idColumn = "id"

// VaryingParams names the parameters that tell the cells apart, or else the load's. ParamText gives their values.
func VaryingParams(cells []results.Cell) []string {
	params := make([]plan.Params, len(cells))
	for i, c := range cells {
		params[i] = c.Params
	}
	varying := plan.Varying(params)
	if differOnlyInSecrets(cells) {
		varying = append(varying, idColumn)
	}
	return varying
}

func differOnlyInSecrets(cells []results.Cell) bool {
	ids := map[string]string{}
	for _, c := range cells {
		shown := plan.Format(c.Params)
		if id, seen := ids[shown]; seen && id != c.ID && strings.Contains(shown, secret.Masked) {
			return true
		}
		ids[shown] = c.ID
	}
	return false
}

// ParamText returns a cell's value for one of the names that VaryingParams gives.
func ParamText(c *results.Cell, name string) string {
	if name == idColumn {
		return c.ID
	}
	return c.Params.Text(name)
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
	if tokens, ok := sharedOverhead(r.Cells); ok {
		parts = append(parts, fmt.Sprintf("(the server adds %.0f tokens a prompt)", tokens))
	}
	return strings.Join(parts, " ")
}

// sharedOverhead returns the tokens that the server added to each prompt, if all cells agree to the nearest token.
func sharedOverhead(cells []results.Cell) (tokens float64, ok bool) {
	first := cells[0].Tokens.Overhead
	for _, c := range cells {
		if c.Tokens.Overhead == nil || math.Round(*c.Tokens.Overhead) != math.Round(*first) {
			return 0, false
		}
	}
	return *first, true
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

func width(columns []term.Column) int {
	total := 0
	for _, c := range columns {
		total += c.Width() + term.Gap
	}
	return total - term.Gap
}

// tableColumns leaves out the figures whose priority is lower than the one given.
func tableColumns(cells []results.Cell, varying []string, priority int) []term.Column {
	t := cellTable{cells: cells}
	t.addParams(varying)
	t.add(term.Column{Title: "ok"}, okText)
	if slices.ContainsFunc(cells, func(c results.Cell) bool { return c.Requests.Failed > 0 }) {
		t.add(term.Column{Title: "failed"}, failedText)
	}
	if slices.ContainsFunc(cells, func(c results.Cell) bool { return c.Requests.OnPurpose > 0 }) {
		t.add(term.Column{Title: "cancelled"}, func(c *results.Cell) term.Text {
			return term.Text{Value: strconv.Itoa(c.Requests.OnPurpose)}
		})
	}
	for _, f := range figuresFor(cells) {
		if f.priority <= priority {
			t.add(term.Column{Title: f.title, Unit: f.unit}, f.text)
		}
	}
	t.addCost(priority)
	t.add(term.Column{Title: "SLO", Left: true}, sloText)
	t.add(term.Column{Title: "verdict", Left: true}, verdictText)
	t.add(term.Column{Title: "earlier run", Left: true}, func(c *results.Cell) term.Text {
		return term.Text{Value: c.FromRun}
	})
	return t.columns
}

// A cellTable collects columns that have a row for each cell.
type cellTable struct {
	cells   []results.Cell
	columns []term.Column
}

// add fills the column, and keeps it unless it is empty for every cell.
func (t *cellTable) add(column term.Column, text func(*results.Cell) term.Text) {
	used := false
	for i := range t.cells {
		entry := text(&t.cells[i])
		if entry.Value == "" {
			entry.Value = "-"
		} else {
			used = true
		}
		column.Rows = append(column.Rows, entry)
	}
	if used {
		t.columns = append(t.columns, column)
	}
}

// addParams shows only the cells' titles, if each cell has one of its own.
func (t *cellTable) addParams(varying []string) {
	titles := map[string]bool{}
	for _, c := range t.cells {
		titles[c.Params.Text("title")] = true
	}
	if len(titles) == len(t.cells) && !titles[""] {
		varying = []string{"title"}
	}
	for _, name := range varying {
		// A name such as args.max-num-seqs is narrower on the heading's two lines.
		group, rest, _ := strings.Cut(name, ".")
		t.add(term.Column{Title: group, Unit: rest, Left: true}, func(c *results.Cell) term.Text {
			return term.Text{Value: ParamText(c, name)}
		})
	}
}

// addCost always shows the cost of requests, which cells are ranked by.
func (t *cellTable) addCost(priority int) {
	if !slices.ContainsFunc(t.cells, func(c results.Cell) bool { return c.Cost.Thousand != nil }) {
		return
	}
	for _, f := range tokenCostFigures(t.cells) {
		if f.priority <= priority {
			t.add(term.Column{Title: f.title, Unit: f.unit}, f.text)
		}
	}
	t.add(term.Column{Title: "$", Unit: "/k req"}, func(c *results.Cell) term.Text {
		if c.Cost.Price == (cost.Price{}) {
			return term.Text{Value: "unknown"}
		}
		thousand := figure{tokens: c.Cost.Price.ByToken(), of: func(*results.Cell) *float64 { return c.Cost.Thousand }}
		return thousand.text(c)
	})
}

func okText(c *results.Cell) term.Text { return term.Text{Value: strconv.Itoa(c.Requests.OK)} }

func failedText(c *results.Cell) term.Text {
	if c.Requests.Failed == 0 {
		return term.Text{Value: "0"}
	}
	return term.Text{Value: strconv.Itoa(c.Requests.Failed), Style: term.Red}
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

func verdictText(c *results.Cell) term.Text {
	return term.Text{Value: string(c.Verdict), Style: verdictStyles[c.Verdict]}
}
