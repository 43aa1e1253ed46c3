package report

import (
	"fmt"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// maxTurnRows is how many turns a table shows. The results have them all.
const maxTurnRows = 12

// turnTable prints the figures of each turn, for a cell of conversations.
func turnTable(s term.Screen, c results.Cell) {
	if len(c.Turns) > 0 {
		fmt.Fprintf(s, "\n%s\n", s.Paint(term.Dim, "By turn: "+term.Clean(c.Name)))
		s.Table(turnColumns(c.Turns))
	}
}

// shownTurns returns the first two turns, the last, and some at even steps between them.
func shownTurns(all []measure.Turn) []measure.Turn {
	if len(all) <= maxTurnRows {
		return all
	}
	shown := []measure.Turn{all[0]}
	for i := range maxTurnRows - 1 {
		shown = append(shown, all[1+i*(len(all)-2)/(maxTurnRows-2)])
	}
	return shown
}

func turnColumns(turns []measure.Turn) []term.Column {
	column := func(title, unit string, text func(measure.Turn) string) term.Column {
		made := term.Column{Title: title, Unit: unit}
		for _, t := range shownTurns(turns) {
			made.Rows = append(made.Rows, term.Text{Value: text(t)})
		}
		return made
	}
	latency := func(l metric.Latency, stat results.Statistic) term.Column {
		return column(l.Short(), stat.Name+" ms", func(t measure.Turn) string {
			figures := measure.Figures{TTFT: t.TTFT, TPOT: t.TPOT, E2E: t.E2E}
			return number(statistic(figures.Latency(l), stat))
		})
	}
	return []term.Column{
		column("turn", "", turnName),
		column("ok", "", func(t measure.Turn) string { return fmt.Sprint(t.OK) }),
		column("input", "tokens", func(t measure.Turn) string { return number(t.Input) }),
		column("cached", "tokens", func(t measure.Turn) string { return number(t.Cached) }),
		latency(metric.TTFT, results.P50),
		latency(metric.TTFT, results.P99),
		latency(metric.TPOT, results.P50),
		latency(metric.E2E, results.P50),
	}
}

func turnName(t measure.Turn) string {
	if t.Turn == measure.LastTurn {
		return fmt.Sprint(t.Turn, "+")
	}
	return fmt.Sprint(t.Turn)
}

func number(v *float64) string {
	if v == nil {
		return "-"
	}
	return term.Number(*v)
}
