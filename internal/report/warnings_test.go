package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

func warningsOf(cells ...results.Cell) string {
	return strings.TrimPrefix(printed(func(s term.Screen) { Warnings(s, cells) }), "\n")
}

func TestWarningsAreGroupedByCodeAndVerdict(t *testing.T) {
	got := warningsOf(
		warned(cellAt(1, 2), measure.Suspect, "errors", "1 failed"),
		warned(cellAt(2, 2), measure.Invalid, "errors", "50 failed"),
		warned(cellAt(3, 2), measure.Suspect, "errors", "2 failed"),
		warned(cellAt(4, 2), measure.Valid, "few_samples", "the server said \x1b[2J"),
	)
	checkText(t, got, `
suspect: errors
  c1: 1 failed
  c3: 2 failed
  Fix errors.

invalid: errors
  c2: 50 failed
  Fix errors.

note: few_samples
  c4: the server said  [2J
  Fix few_samples.
`)
	checkText(t, warningsOf(cellAt(1, 2)), "")
}

func TestAWarningListsAtMostFourLinesOfCells(t *testing.T) {
	var cells []results.Cell
	for i := 1; i <= 5; i++ {
		cells = append(cells, warned(cellAt(i, 2), measure.Suspect, "errors", fmt.Sprint(i, " failed")))
	}
	const firstThree = "suspect: errors\n  c1: 1 failed\n  c2: 2 failed\n  c3: 3 failed\n"
	checkText(t, warningsOf(cells[:4]...), firstThree+"  c4: 4 failed\n  Fix errors.\n")
	checkText(t, warningsOf(cells...), firstThree+"  and 2 more cells\n  Fix errors.\n")
}
