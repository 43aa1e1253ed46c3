package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/term"
)

// incidentsShown is how many of a run's incidents a terminal or a comment lists.
const incidentsShown = 10

// IncidentText says what happened and when, and what the server and the host showed then.
func IncidentText(c *results.Cell, i measure.Incident) string {
	text := fmt.Sprintf("%s at %.1f s", strings.ReplaceAll(i.Kind, "_", " "), i.StartS)
	if len(c.Repeats) > 1 {
		text += fmt.Sprint(" of repeat ", i.Repeat+1)
	}
	if !i.Started.IsZero() {
		text += i.Started.UTC().Format(" (15:04:05 UTC)")
	}
	if i.Unit == "times" {
		text += fmt.Sprintf(", for %.1f s", i.DurationS)
	}
	text += ": " + i.Message + "."
	if readings := telemetry.InWords(i.Telemetry); readings != "" {
		text += " At the time: " + readings + "."
	}
	return text
}

// incidentLines leaves out a search's intermediate probes, which overload the server on purpose.
func incidentLines(r *results.Results) []string {
	var lines []string
	for _, c := range r.Cells {
		for _, i := range c.Incidents {
			if !isIntermediateProbe(r, &c) {
				lines = append(lines, c.Name+": "+IncidentText(&c, i))
			}
		}
	}
	if rest := len(lines) - incidentsShown; rest > 1 {
		lines = append(lines[:incidentsShown], fmt.Sprintf("and %d more, which the report and results.json list", rest))
	}
	return lines
}

// printIncidents also lists the slowest requests of the first cell that has an incident.
func printIncidents(s term.Screen, r *results.Results) {
	lines := incidentLines(r)
	if lines == nil {
		return
	}
	fmt.Fprintf(s, "\n%s\n  %s\n", s.Paint(term.Yellow, "incidents:"), term.Clean(strings.Join(lines, "\n  ")))
	first := slices.IndexFunc(r.Cells, func(c results.Cell) bool {
		return c.Incidents != nil && !isIntermediateProbe(r, &c)
	})
	if c := &r.Cells[first]; c.Slowest != nil {
		fmt.Fprintf(s, "\n%s\n", s.Paint(term.Dim, "The slowest requests of "+term.Clean(c.Name)))
		s.Table(slowestColumns(c))
	}
}

// slowestColumns leaves out a column that is empty for every request.
func slowestColumns(c *results.Cell) []term.Column {
	var columns []term.Column
	add := func(column term.Column, text func(measure.SlowRequest) string) {
		for _, r := range c.Slowest {
			column.Rows = append(column.Rows, term.Text{Value: term.Clean(text(r))})
		}
		if slices.ContainsFunc(column.Rows, func(t term.Text) bool { return t.Value != "" && t.Value != "-" }) {
			columns = append(columns, column)
		}
	}
	if len(c.Repeats) > 1 {
		add(term.Column{Title: "repeat"}, func(r measure.SlowRequest) string { return fmt.Sprint(r.Repeat + 1) })
	}
	add(term.Column{Title: "index"}, func(r measure.SlowRequest) string { return fmt.Sprint(r.Index) })
	add(term.Column{Title: "class", Left: true}, func(r measure.SlowRequest) string { return r.Class })
	add(term.Column{Title: "sent", Unit: "s"},
		func(r measure.SlowRequest) string { return fmt.Sprintf("%.1f", r.SentS) })
	add(term.Column{Title: "TTFT", Unit: "ms"}, func(r measure.SlowRequest) string { return number(r.TTFT) })
	add(term.Column{Title: "E2E", Unit: "ms"}, func(r measure.SlowRequest) string { return number(&r.E2E) })
	if c.Tokens.Input > 0 {
		add(term.Column{Title: "input"}, func(r measure.SlowRequest) string { return fmt.Sprint(r.Input) })
	}
	if c.Tokens.Output > 0 {
		add(term.Column{Title: "output"}, func(r measure.SlowRequest) string { return fmt.Sprint(r.Output) })
	}
	add(term.Column{Title: "request id", Left: true}, func(r measure.SlowRequest) string { return r.RequestID })
	return columns
}
