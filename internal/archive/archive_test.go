package archive

import (
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/results"
)

func TestCurrent(t *testing.T) {
	// A word is a run, the oldest first, and its letters are its cells.
	for history, want := range map[string]string{
		"ab ab":  "ab",
		"ab c":   "ab c",
		"ab a":   "b a",
		"ab a a": "a",
		"ab c a": "b c a",
	} {
		var runs []Run
		for cells := range strings.FieldsSeq(history) {
			r := results.New(results.Run{})
			for _, id := range cells {
				r.Cells = append(r.Cells, results.Cell{ID: string(id)})
			}
			runs = append(runs, Run{Results: r})
		}
		var got string
		for _, r := range Current(runs) {
			for _, c := range r.Cells {
				got += c.ID
			}
			got += " "
		}
		if got != want+" " {
			t.Errorf("%q gave %q, want %q", history, got, want)
		}
	}
}
