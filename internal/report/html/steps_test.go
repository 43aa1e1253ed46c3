package html

import (
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/results"
)

func TestAStepSaysWhenHowLargeAndUnderWhichLabel(t *testing.T) {
	runs := nights(1, 9)
	runs[5].Run.Label = "v2"
	for i, rate := range []float64{100, 101, 99, 100, 100, 70, 71, 69, 70} {
		c := &runs[i].Cells[0]
		for j := range c.Repeats {
			c.Repeats[j].Throughput.Requests = &rate
		}
	}
	h := pageOf(runs...).History
	want := results.FindMetric(results.RequestRate).Title +
		" fell by 30%, from 100 to 70.0 req/s, with the run v2 (2026-03-06 02:00 UTC), and stayed there for 4 runs."
	if len(h.Steps) != 1 || h.Steps[0].Text != want || h.Steps[0].At != 5 || h.Steps[0].Key != h.Tracks[0].Key {
		t.Errorf("the steps are %+v, want %q", h.Steps, want)
	}
}

func TestACarriedCellNamesItsRun(t *testing.T) {
	whole := sweep(2, 0)
	cells := pageOf(whole, sweep(1, 1)).Cells
	if cells[0].FromRun != whole.FullTitle() || cells[0].Facts[0][1] != whole.FullTitle() || cells[1].FromRun != "" {
		t.Errorf("the cells are from %q and %q", cells[0].FromRun, cells[1].FromRun)
	}
}

func TestASearchsTrendKeepsItsUnitAndShowsALostCapacity(t *testing.T) {
	runs := nights(0, 2)
	for i, capacity := range []*float64{new(24.0), nil} {
		runs[i].Searches = []results.Search{
			{Key: "rate", Unit: results.ConversationsPerSecond, Capacity: capacity, Above: new(25.0)},
		}
	}
	got := pageOf(runs...).History.Tracks[0].Trends[0]
	if got.Unit != "conversations/s" || got.Points[1] == nil || got.Points[1][0] != 0 {
		t.Errorf("the trend is %+v", got)
	}
}

func TestAStepAtAnUpgradeSaysSo(t *testing.T) {
	runs := nights(0, 8)
	for i, capacity := range []float64{34, 33, 34, 35, 25, 26, 25, 25} {
		runs[i].Searches = []results.Search{{Key: "rate", Capacity: &capacity, Above: new(36.0)}}
		if i >= 4 {
			runs[i].Searches[0].Interval = &results.Interval{Low: capacity}
		}
	}
	steps := pageOf(runs...).History.Steps
	if len(steps) != 1 || !strings.HasSuffix(steps[0].Text, "may come from inferbench.") {
		t.Errorf("the steps are %+v", steps)
	}
}
