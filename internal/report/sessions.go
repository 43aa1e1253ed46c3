package report

import (
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// A sessionFigure is a column of the table of sessions, with its name in a CSV file.
type sessionFigure struct {
	title, unit, name string
	value             func(*measure.Sessions) *float64
}

var sessionFigures = []sessionFigure{
	{"started", "", "sessions_started", func(s *measure.Sessions) *float64 { return new(float64(s.Started)) }},
	{"completed", "", "sessions_completed", func(s *measure.Sessions) *float64 { return new(float64(s.Completed)) }},
	{"requests", "mean", "session_mean_requests", func(s *measure.Sessions) *float64 { return &s.MeanRequests }},
	{"duration", "p50 ms", "session_p50_ms", sessionDuration(results.P50)},
	{"duration", "p99 ms", "session_p99_ms", sessionDuration(results.P99)},
}

func sessionDuration(stat results.Statistic) func(*measure.Sessions) *float64 {
	return func(s *measure.Sessions) *float64 { return statistic(s.Duration, stat) }
}

func (f sessionFigure) of(c *results.Cell) *float64 {
	if c.Sessions == nil {
		return nil
	}
	return f.value(c.Sessions)
}

func (f sessionFigure) text(c *results.Cell) term.Text {
	value := f.of(c)
	if value != nil && f.unit == "" { // It is a count.
		return term.Text{Value: plan.Format(*value)}
	}
	return term.Text{Value: number(value)}
}

func hasSessions(c results.Cell) bool { return c.Sessions != nil }

// sessionColumns has a row for each cell that has sessions, or in a mix for each class that has. It may return nil.
func sessionColumns(cells []results.Cell, varying []string) []term.Column {
	var t cellTable
	for _, c := range cells {
		parts := classesOf(&c)
		if parts == nil {
			parts = []results.Cell{c}
		}
		t.cells = append(t.cells, slices.DeleteFunc(parts, func(c results.Cell) bool { return !hasSessions(c) })...)
	}
	if len(t.cells) == 0 {
		return nil
	}
	t.addParams(slices.Concat(varying, []string{"class"}))
	for _, f := range sessionFigures {
		t.add(term.Column{Title: f.title, Unit: f.unit}, f.text)
	}
	return t.columns
}
