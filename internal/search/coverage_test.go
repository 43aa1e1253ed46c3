package search

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var tableSeeds = flag.Int("table", 0, "print the table of docs/capacity.md, from this many searches of each shape")

// A tally sums up searches against their truths.
type tally struct {
	shares  []float64 // each capacity, as a share of its truth
	covered int       // intervals that reach up to the truth
	seconds float64
}

func (t *tally) add(other tally) {
	t.shares = append(t.shares, other.shares...)
	t.covered += other.covered
	t.seconds += other.seconds
}

// safe is the share of the capacities that are at or below the truth.
func (t *tally) safe() float64 {
	above := slices.DeleteFunc(slices.Clone(t.shares), func(share float64) bool { return share <= 1 })
	return 1 - float64(len(above))/float64(len(t.shares))
}

func (t *tally) median() float64 { return slices.Sorted(slices.Values(t.shares))[len(t.shares)/2] }

func (t *tally) coverage() float64 { return float64(t.covered) / float64(len(t.shares)) }

// trySeeds searches a shape with each seed, as we do now and by bisection.
func trySeeds(t *testing.T, s shape, truth float64, seeds int) (now, before tally) {
	for seed := range seeds {
		sim := &simulation{shape: s}
		found, err := Capacity(t.Context(), s.cell(seed), sim)
		if err != nil {
			t.Fatal(err)
		}
		var capacity float64
		if found.Capacity != nil {
			capacity = *found.Capacity
		}
		now.add(tally{shares: []float64{capacity / truth}, seconds: sim.seconds})
		if high := found.Interval.High; high == nil || *high >= truth {
			now.covered++
		}
		sim = &simulation{shape: s, first: true}
		capacity = bisect(s.cell(seed), sim)
		before.add(tally{shares: []float64{capacity / truth}, seconds: sim.seconds})
	}
	return now, before
}

func row(now, before tally) string {
	return fmt.Sprintf("%.0f%% | %.0f%% | %.0f%% | %.2f | %.0f%% | %.0f%% |", 100*now.safe(), 100*now.median(),
		100*now.coverage(), now.seconds/before.seconds, 100*before.safe(), 100*before.median())
}

func wantHolds(t *testing.T, now, before tally) {
	t.Helper()
	if now.safe() < 0.9 || now.median() < 0.85 || now.coverage() < 0.9 || now.seconds > 2*before.seconds {
		t.Errorf("safe, median, covered, time; and safe and median by bisection: %s", row(now, before))
	}
}

func TestCapacityHoldsInSimulatedQueues(t *testing.T) {
	var now, before tally
	for _, s := range []shape{
		{1, 0, "ttft_p90=400ms", 30 * time.Second, "rate"},
		referee,
		{16, 1, "ttft_p99=1s", 8 * time.Second, "rate"},
		{4, 1, "ttft_p90=500ms", 8 * time.Second, "concurrency"},
	} {
		n, b := trySeeds(t, s, s.truth(200_000), 12)
		now.add(n)
		before.add(b)
	}
	wantHolds(t, now, before)
	if before.safe() > 0.7 {
		t.Errorf("bisection is safe in %.0f%% of these searches, so they are too easy", 100*before.safe())
	}
}

// The search's constants were chosen on these three groups of shapes. One slot serves so few requests that its probes
// are longer.
var (
	fixedService = []shape{
		{1, 0, "ttft_p90=400ms", 30 * time.Second, "rate"},
		{1, 0, "ttft_p99=600ms", 30 * time.Second, "rate"},
		{4, 0, "ttft_p90=200ms", 8 * time.Second, "rate"},
		referee,
		{16, 0, "ttft_p90=200ms", 8 * time.Second, "rate"},
		{16, 0, "ttft_p99=200ms", 8 * time.Second, "rate"},
		{64, 0, "ttft_p90=200ms", 8 * time.Second, "rate"},
		{64, 0, "ttft_p99=200ms", 8 * time.Second, "rate"},
	}
	longTailedService = []shape{
		{1, 1, "ttft_p90=1s", 30 * time.Second, "rate"},
		{1, 1, "ttft_p99=2s", 30 * time.Second, "rate"},
		{4, 1, "ttft_p90=400ms", 8 * time.Second, "rate"},
		{4, 1, "ttft_p99=1s", 8 * time.Second, "rate"},
		{16, 1, "ttft_p90=400ms", 8 * time.Second, "rate"},
		{16, 1, "ttft_p99=1s", 8 * time.Second, "rate"},
		{64, 1, "ttft_p90=400ms", 8 * time.Second, "rate"},
		{64, 1, "ttft_p99=1s", 8 * time.Second, "rate"},
	}
	otherSearches = []shape{
		{4, 0, "ttft_mean=150ms", 8 * time.Second, "rate"},
		{8, 0, "ttft_p99=250ms", 8 * time.Second, "concurrency"},
		{4, 1, "ttft_p90=500ms", 8 * time.Second, "concurrency"},
		{16, 1, "ttft_p99=1s", 8 * time.Second, "concurrency"},
	}
)

// heldOut are shapes that were first run once the constants had been fixed.
var heldOut = []shape{
	{1, 0.5, "ttft_p90=500ms", 60 * time.Second, "rate"},
	{2, 0, "ttft_p99=350ms", 30 * time.Second, "rate"},
	{2, 1.2, "ttft_p90=800ms", 30 * time.Second, "rate"},
	{3, 0.7, "ttft_p99=800ms", 15 * time.Second, "rate"},
	{8, 0, "ttft_p99=5s", 10 * time.Second, "rate"},
	{8, 0.5, "ttft_p95=300ms", 10 * time.Second, "rate"},
	{8, 1, "ttft_mean=200ms", 10 * time.Second, "rate"},
	{32, 0, "ttft_p90=130ms", 5 * time.Second, "rate"},
	{32, 1.2, "ttft_p99=1200ms", 10 * time.Second, "rate"},
	{48, 0.7, "ttft_p90=300ms", 5 * time.Second, "rate"},
	{2, 0.7, "ttft_p99=1s", 30 * time.Second, "concurrency"},
	{32, 0.5, "ttft_mean=300ms", 5 * time.Second, "concurrency"},
}

func TestTable(t *testing.T) {
	if *tableSeeds == 0 {
		t.Skip("it takes minutes: lab/capacity.sh runs it")
	}
	t.Run("fixed", func(t *testing.T) { printTable(t, fixedService) })
	t.Run("long-tailed", func(t *testing.T) { printTable(t, longTailedService) })
	t.Run("other", func(t *testing.T) { printTable(t, otherSearches) })
	t.Run("held-out", func(t *testing.T) { printTable(t, heldOut) })
}

func printTable(t *testing.T, shapes []shape) {
	var allNow, allBefore tally
	for _, s := range shapes {
		truth := s.truth(min(4_000_000, 50_000**tableSeeds))
		now, before := trySeeds(t, s, truth, *tableSeeds)
		fmt.Printf("| %s | %d | %v | `%s` | %v | %.4g | %s\n",
			s.key, s.slots, s.sigma, s.limit, s.duration, truth, row(now, before))
		allNow.add(now)
		allBefore.add(before)
	}
	fmt.Printf("| all | | | | | | %s\n", row(allNow, allBefore))
	wantHolds(t, allNow, allBefore)
}
