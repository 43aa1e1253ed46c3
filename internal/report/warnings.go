package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// Warnings prints each kind of warning once, with the evidence of the first few cells that have it.
func Warnings(s term.Screen, cells []results.Cell) {
	var kinds []measure.Warning // without their messages
	evidence := map[measure.Warning][]string{}
	for _, c := range cells {
		for _, w := range c.Warnings {
			kind := w
			kind.Message = ""
			if evidence[kind] == nil {
				kinds = append(kinds, kind)
			}
			evidence[kind] = append(evidence[kind], c.Name+": "+w.Message)
		}
	}
	for _, kind := range kinds {
		printWarning(s, kind, evidence[kind])
	}
}

func printWarning(s term.Screen, w measure.Warning, evidence []string) {
	const cellsShown = 3
	label := s.Paint(verdictStyles[w.Verdict], string(w.Verdict)+":")
	if w.Verdict == measure.Valid {
		label = s.Paint(term.Dim, "note:")
	}
	lines := evidence
	if rest := len(evidence) - cellsShown; rest > 1 {
		lines = append(lines[:cellsShown], fmt.Sprintf("and %d more cells", rest))
	}
	lines = append(lines, w.Fix)
	fmt.Fprintf(s, "\n%s %s\n  %s\n", label, w.Code, term.Clean(strings.Join(lines, "\n  ")))
}

// withRelevantWarnings returns the cells with only the warnings that bear on an answer.
// A search overloads the server on purpose, so most warnings of its intermediate probes are no news.
func withRelevantWarnings(r *results.Results) []results.Cell {
	cells := slices.Clone(r.Cells)
	for i := range cells {
		c := &cells[i]
		if isIntermediateProbe(r, c) {
			c.Warnings = filter(c.Warnings, func(w measure.Warning) bool {
				return w.Verdict == measure.Invalid || w.Code == "client_lag"
			})
		}
	}
	return cells
}
