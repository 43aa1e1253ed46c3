package html

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// A step is a lasting change in a trend.
type step struct {
	// At is the index of the first point at the new level.
	At      int    `json:"at"`
	Verdict string `json:"verdict"`
	// Text says how large it is, when it came and under which label.
	Text string `json:"text"`

	size compare.Step
}

// A trackStep is a step in the list of every track's.
type trackStep struct {
	step
	// Key and Name are the track's.
	Key  string `json:"key"`
	Name string `json:"name"`

	run int
}

// describeSteps gives every step its text, and lists those of the main trends.
func (h *history) describeSteps(runs []archive.Run) {
	for _, t := range h.Tracks {
		for _, trend := range t.Trends {
			for i := range trend.Steps {
				s := &trend.Steps[i]
				run := t.Measurements[s.At].Run
				s.Text = stepText(trend, s.size, runs[run])
				if t.Measurements[s.At].method() != t.Measurements[s.At-1].method() {
					s.Text += " That run also measured by another method, so the step may come from inferbench."
				}
				// A cost comes last, and mostly steps only because the throughput has.
				listed := func(other trackStep) bool { return other.Key == t.Key && other.run == run }
				if trend.Main && (trend.Name != requestCost || !slices.ContainsFunc(h.Steps, listed)) {
					h.Steps = append(h.Steps, trackStep{step: *s, Key: t.Key, Name: t.Name, run: run})
				}
			}
		}
	}
	slices.SortStableFunc(h.Steps, func(a, b trackStep) int { return cmp.Compare(b.run, a.run) })
}

// method is the version of the method. The first one's searches have no interval.
func (m measurement) method() int {
	switch {
	case m.cell != nil:
		return m.cell.MethodVersion()
	case m.search.Interval == nil:
		return 1
	}
	return results.Method
}

func stepText(t trend, s compare.Step, first archive.Run) string {
	change := "fell"
	if s.After > s.Before {
		change = "rose"
	}
	if s.Before > 0 {
		change += fmt.Sprintf(" by %.0f%%", 100*math.Abs(s.After/s.Before-1))
	}
	return fmt.Sprintf("%s %s, from %s to %s %s, with the run %s, and stayed there for %d runs.",
		t.Title, change, term.Number(s.Before), term.Number(s.After), t.Unit, first.FullTitle(), s.Runs)
}
