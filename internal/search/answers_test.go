package search

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// referee has a true capacity of 28.4 a second, and completes at most 40. The real one is held to 200 ms, but its
// first token comes halfway through its 100 ms, and a simulated one comes at the end.
var referee = shape{4, 0, "ttft_p99=250ms", 8 * time.Second, "rate"}

func TestOneShortProbeDismissesAFarWorseSetting(t *testing.T) {
	sim := &simulation{shape: referee}
	s := New(referee.cell(0))
	if est := s.Estimate(); est.Low != 0 || !math.IsInf(est.High, 1) {
		t.Errorf("with no probe, the estimate is %+v", est)
	}
	met, err := s.Try(t.Context(), sim, 60)
	if est := s.Estimate(); err != nil || met || est.High >= 60 || est.High < 28.4 {
		t.Fatalf("met is %v, with %+v and %v", met, est, err)
	}
	outcome := Outcome(&sim.probes[0])
	named := strings.HasPrefix(outcome, "missed the SLO: ttft_p99 is ") && strings.HasSuffix(outcome, "ended early")
	if !named || sim.seconds > 8 { // To its end, it would take 12 s to drain.
		t.Errorf("after %.1f s the probe %s", sim.seconds, outcome)
	}

	found, err := s.Finish(t.Context(), sim)
	if err != nil || found.Probes[0] != sim.probes[0].ID || *found.Capacity > 28.4 || *found.Interval.High < 28.4 {
		t.Errorf("%+v, %+v, %v", found, found.Interval, err)
	}
}

func TestStoredProbesGiveTheSameInterval(t *testing.T) {
	sim := &simulation{shape: referee}
	found, err := Capacity(t.Context(), referee.cell(1), sim)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(sim.probes,
		func(c results.Cell) bool { return strings.Contains(c.Name, "times as long") }) {
		t.Error("no probe was lengthened")
	}
	implied, err := Implied(found, sim.probes)
	if err != nil || *implied.Interval.High != *found.Interval.High || *implied.Capacity < *found.Capacity {
		t.Errorf("%+v became %+v, %v", found.Interval, implied.Interval, err)
	}
}

func TestThinEvidenceSaysWhatItWouldTake(t *testing.T) {
	for want, s := range map[string]shape{
		"too short to tell more: try --duration ": {1, 1, "ttft_p99=2s", 2 * time.Second, "rate"},
		"a limit on a maximum":                    {4, 0, "ttft_max=200ms", 8 * time.Second, "rate"},
	} {
		found, err := Capacity(t.Context(), s.cell(0), &simulation{shape: s})
		if err != nil || !strings.Contains(found.Advice, want) {
			t.Errorf("%s: %+v, %v", s.limit, found, err)
		}
	}
}

// A chatty is the referee, with its requests grouped into conversations of four turns.
type chatty struct{ simulation }

func (c *chatty) Probe(ctx context.Context, cell plan.Cell) (results.Cell, error) {
	cell.Load.Rate *= 4
	probe, err := c.simulation.Probe(ctx, cell)
	probe.Turns = make([]measure.Turn, 4)
	probe.Turns[0].OK = int64(probe.Requests.OK / 4)
	return probe, err
}

func TestASearchOfConversationsKeepsItsUnit(t *testing.T) {
	loose := shape{4, 0, "ttft_p99=1m", 8 * time.Second, "rate"} // Only what the server completes can bound it.
	cell := loose.cell(0)
	cell.Workload.Turns = plan.FixedTurns(4)
	found, err := Capacity(t.Context(), cell, &chatty{simulation{shape: loose}})
	if err != nil || found.Unit != results.ConversationsPerSecond || !found.Saturated {
		t.Fatalf("%+v, %v", found, err)
	}
	if c, above := *found.Capacity, *found.Above; c < 8 || c >= 10 || above > 10.5 {
		t.Errorf("%v to %v, where it completes 10 conversations a second", c, above)
	}
	if each := *found.RequestsPerS / *found.Capacity; each < 3.9 || each > 4.5 {
		t.Errorf("a conversation counts as %v requests", each)
	}
}

func TestAConcurrencyOfConversationsKeepsItsUnit(t *testing.T) {
	closed := shape{4, 0, "ttft_p99=250ms", 2 * time.Second, "concurrency"}
	found, err := Capacity(t.Context(), closed.cell(0), &chatty{simulation{shape: closed}})
	if err != nil || found.Unit != results.ConcurrentSessions || found.RequestsPerS != nil {
		t.Errorf("%+v, %v", found, err)
	}
}

func TestTheRefereesTruthIsThatOfItsSimulation(t *testing.T) {
	if truth := referee.truth(400_000); math.Abs(truth-28.4) > 0.4 {
		t.Errorf("the simulated referee holds %.1f a second, and lab/capacity.sh goes by 28.4", truth)
	}
}

// A withRareClass is a server whose mix also has a class that is seldom sent, and never fails.
type withRareClass struct{ simulation }

func (w *withRareClass) Probe(ctx context.Context, cell plan.Cell) (results.Cell, error) {
	probe, err := w.simulation.Probe(ctx, cell)
	name := metric.InClass("rare", metric.ErrorRate)
	probe.SLO.Limits = append(probe.SLO.Limits, measure.LimitResult{Name: name, Limit: 0.01, Met: true})
	probe.Blocks = append(probe.Blocks, measure.LimitBlocks{Name: name, Samples: []int64{2}, Totals: []float64{0}})
	return probe, err
}

func TestAClassThatNeverFailsDoesNotLowerTheCapacity(t *testing.T) {
	alone, err := Capacity(t.Context(), referee.cell(0), &simulation{shape: referee})
	if err != nil {
		t.Fatal(err)
	}
	mixed, err := Capacity(t.Context(), referee.cell(0), &withRareClass{simulation{shape: referee}})
	if err != nil || mixed.Interval.Low != alone.Interval.Low {
		t.Errorf("%+v became %+v, %v", alone.Interval, mixed.Interval, err)
	}
}
