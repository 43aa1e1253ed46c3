package pace

import (
	"math"
	"slices"
	"testing"
	"time"
)

func TestStagesGetTheirOwnArrivals(t *testing.T) {
	const s = time.Second
	stages := []Stage{{0, 0, 2 * s}, {100, 100, 30 * s}, {0, 0, 10 * s}, {0, 200, 20 * s}, {200, 0, 20 * s}}
	// The integral of the rate, in each ten seconds after the idle start.
	want := []float64{1000, 1000, 1000, 0, 500, 1500, 1500, 500}
	for _, burstiness := range []float64{math.Inf(1), 1} {
		next := Arrivals{Stages: stages, Burstiness: burstiness}.Schedule()
		got := make([]float64, len(want))
		for due := next(); due < never; due = next() {
			if due < 2*s {
				t.Fatalf("an arrival at %v, before there is a rate", due)
			}
			got[(due-2*s)/(10*s)]++
		}
		near := func(a, b float64) bool { return math.Abs(a-b) <= 4*math.Sqrt(b/burstiness) }
		if !slices.EqualFunc(got, want, near) {
			t.Errorf("burstiness %v: %v, want %v", burstiness, got, want)
		}
	}
}
