package clitest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// WantSame reports the first line in which the JSON of two values differs.
func WantSame(t testing.TB, what string, got, want any) {
	t.Helper()
	lines := func(v any) []string {
		text, err := json.MarshalIndent(v, "", " ")
		if err != nil {
			t.Fatal(err)
		}
		return append(strings.Split(string(text), "\n"), "(the end)")
	}
	gotLines, wantLines := lines(got), lines(want)
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			before := strings.Join(wantLines[max(0, i-8):i], "\n")
			t.Errorf("%s differs after\n%s\n got %s\nwant %s", what, before, gotLines[i], wantLines[i])
			return
		}
	}
}

// WantReplayable checks that the folder of each of a run's cells gives its stored result again, in full.
func WantReplayable(t testing.TB, runDir string) {
	t.Helper()
	r, err := store.ReadResults(runDir)
	if err != nil || len(r.Cells) == 0 {
		t.Fatalf("%s has no cells: %v", runDir, err)
	}
	for _, stored := range r.Cells {
		if len(stored.Repeats) == 0 {
			continue // It was never run.
		}
		again, err := replay.Cell(runDir, unmeasured(stored), replay.Options{})
		if err != nil || again.Partial {
			t.Fatalf("%s cannot be replayed in full: %v", stored.Name, err)
		}
		WantSame(t, "the replay of "+stored.Name, again.Cell, stored)
	}
}

// unmeasured blanks all that a replay is to work out, but for the counts that it checks the records against.
func unmeasured(c results.Cell) results.Cell {
	c.Result = measure.Result{
		Figures: measure.Figures{Requests: c.Requests},
		Repeats: make([]measure.Figures, len(c.Repeats)),
	}
	c.Finished = !c.Finished
	c.Shards = nil
	c.Telemetry = nil
	c.Account = nil
	c.JoulesPerOutputToken = nil
	return c
}
