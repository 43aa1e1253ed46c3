package archive

import (
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// runsOn makes a run of each word, with a cell and a search for each of its files, which are written as name:digest.
func runsOn(history string) []Run {
	var runs []Run
	for files := range strings.FieldsSeq(history) {
		r := results.New(results.Run{})
		for file := range strings.SplitSeq(files, ",") {
			name, digest, _ := strings.Cut(file, ":")
			params := plan.Params{"dataset": name}
			inputs := map[string]string{"dataset": digest}
			r.Cells = append(r.Cells, results.Cell{ID: params.ID(), Params: params, Inputs: inputs})
			r.Searches = append(r.Searches, results.Search{ID: params.ID(), Params: params, Inputs: inputs})
		}
		runs = append(runs, Run{Results: r})
	}
	return runs
}

func datasetsOf(runs []Run) string {
	var names []string
	for _, r := range runs {
		for _, c := range r.Cells {
			names = append(names, c.Params.Text("dataset"))
		}
	}
	return strings.Join(names, "|")
}

func TestAlign(t *testing.T) {
	for history, want := range map[string]string{
		"a:1 b:1":         "b|b",
		"a:1 a:2":         "a (other contents, 1)|a",
		"a:1 a:2 a:1":     "a|a (other contents, 2)|a",
		"a:1,b:2 a:2,b:1": "b|a|a|b",
		"a:1,b:1 a:1,b:1": "a|b|a|b",
		// These have runs of the first release.
		"a a":       "a|a",
		"a b":       "a|b",
		"a a:1":     "a|a",
		"a:1 a":     "a|a",
		"a b:1":     "a|b",
		"a a:1 b:1": "b|b|b",
		"a:1 b:1 a": "a|a|a",
		"a a:1 a:2": "a (other contents, 1)|a (other contents, 1)|a",
	} {
		runs := runsOn(history)
		aligned := Align(runs)
		if got := datasetsOf(aligned); got != want {
			t.Errorf("%q gave %q, want %q", history, got, want)
		}
		if again := datasetsOf(Align(aligned)); again != want {
			t.Errorf("%q gave %q when it was aligned twice", history, again)
		}
		if datasetsOf(runs) != datasetsOf(runsOn(history)) {
			t.Errorf("%q: the stored runs were changed", history)
		}
		for i, r := range aligned {
			for j, c := range r.Cells {
				matches := c.MatchID() == c.Params.ID() && c.MatchID() == r.Searches[j].MatchID()
				if !matches || c.ID != runs[i].Cells[j].ID {
					t.Errorf("%q: run %d has the cell %+v and the search %+v", history, i, c, r.Searches[j])
				}
			}
		}
	}
}

func TestARunOnACopyOrAnEditedFileReplacesTheOneBefore(t *testing.T) {
	for history, want := range map[string]string{"a:1 b:1": "b", "a:1 a:2": "a", "a:1 b:2": "a|b"} {
		if got := datasetsOf(Current(runsOn(history))); got != want {
			t.Errorf("%q gave %q, want %q", history, got, want)
		}
	}
}
