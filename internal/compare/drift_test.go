package compare

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
)

var full = flag.Bool("full", false, "run the simulations at the size that the docs report, which takes minutes")

// quickOrFull picks a simulation's size.
func quickOrFull[T any](quick, whole T) T {
	if *full {
		return whole
	}
	return quick
}

// withSLO holds each cell against two limits, whose figures have noise of their own.
func withSLO(rng *rand.Rand, r archive.Run, noise float64) archive.Run {
	for i := range r.Cells {
		c := &r.Cells[i]
		for j := range c.Repeats {
			slo := &measure.SLOResult{Met: true}
			for _, name := range []string{"ttft_p99", "tpot_p99.9"} {
				value := 18 * math.Exp(noise*rng.NormFloat64())
				slo.Limits = append(slo.Limits, measure.LimitResult{Name: name, Limit: 200, Value: &value, Met: true})
			}
			c.Repeats[j].SLO = slo
		}
		c.SLO = c.Repeats[0].SLO
	}
	return r
}

// A world makes nightly runs of five repeats with 3% noise, and an SLO.
type world struct {
	cells int
	drift float64
	// shared says that one draw moves all of a night's figures. Otherwise each figure of each cell has its own.
	shared bool
	// tables is how many comparisons a share rests on.
	tables int
}

func (w world) night(rng *rand.Rand, slowdown float64) archive.Run {
	r := withSLO(rng, simulate(rng, w.cells, 5, 0.03, slowdown), 0.03)
	var slow [5]float64
	for i, c := range r.Cells {
		for j := range slow {
			if w.shared && i+j > 0 {
				slow[j] = slow[0]
			} else {
				slow[j] = math.Exp(w.drift * rng.NormFloat64())
			}
		}
		for _, f := range c.Repeats {
			*f.Throughput.Output /= slow[0]
			f.TTFT.P50 *= slow[1]
			f.TPOT.P50 *= slow[2]
			*f.SLO.Limits[0].Value *= slow[3]
			*f.SLO.Limits[1].Value *= slow[4]
		}
	}
	return r
}

// share returns the percentage of comparisons with that many base runs for which the condition holds.
func (w world) share(t *testing.T, runs int, slowdown float64, holds func(*Comparison) bool) float64 {
	rng := rand.New(rand.NewPCG(uint64(w.cells), uint64(runs)))
	var nights []archive.Run
	for range runs {
		nights = append(nights, w.night(rng, 1))
	}
	n := 0
	for range w.tables {
		if holds(compared(t, usual, w.night(rng, slowdown), nights...)) {
			n++
		}
		// Making runs is the slow part, so a long history is renewed five nights at a time.
		for range min(runs, 5) {
			nights = append(nights[1:], w.night(rng, 1))
		}
	}
	return 100 * float64(n) / float64(w.tables)
}

func anyFinding(c *Comparison) bool { return c.Count(Worse)+c.Count(Better) > 0 }

func firstTTFTIsWorse(c *Comparison) bool { return c.Cells[0].Metrics[1].Verdict == Worse }

func TestDriftRaisesFewFalseFindings(t *testing.T) {
	tables := quickOrFull(200, 1000)
	for _, shared := range []bool{true, false} {
		for _, cells := range quickOrFull([]int{2}, []int{1, 10}) {
			row := fmt.Sprintf("shared %v, %d cells, found (undecided):", shared, cells)
			for _, runs := range []int{2, 3, 5, 20} {
				undecided := 0
				found := world{cells, 0.05, shared, tables}.share(t, runs, 1, func(c *Comparison) bool {
					if c.Outcome == Undecided {
						undecided++
					}
					return anyFinding(c)
				})
				row += fmt.Sprintf(" %.1f%% (%d%%)", found, 100*undecided/tables)
				if found > 5 {
					t.Errorf("%s with %d runs", row, runs)
				}
			}
			t.Log(row)
		}
	}
}

func TestDriftLeavesLargeLossesInSight(t *testing.T) {
	for _, test := range []struct {
		drift, slowdown float64
		// from is the fewest base runs with which nine in ten must be caught.
		from int
	}{{0, 1.15, 5}, {0, 1.5, 2}, {0.05, 1.5, 5}, {0.05, 2, 2}} {
		row := fmt.Sprintf("drift %v, slowdown %v, caught:", test.drift, test.slowdown)
		for _, runs := range []int{2, 3, 5, 20} {
			w := world{cells: quickOrFull(2, 10), drift: test.drift, tables: quickOrFull(30, 200)}
			caught := w.share(t, runs, test.slowdown, firstTTFTIsWorse)
			row += fmt.Sprintf(" %.0f%%", caught)
			if runs >= test.from && caught < 90 {
				t.Errorf("%s with %d runs", row, runs)
			}
		}
		t.Log(row)
	}
}

func TestAnSLOCostsTheOtherMetricsNoPower(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	tables := quickOrFull(100, 1000)
	var without, with, alarms int
	for range tables {
		base, next := simulate(rng, 20, 5, 0.03, 1), simulate(rng, 20, 5, 0.03, 1.15)
		if firstTTFTIsWorse(compared(t, usual, next, base)) {
			without++
		}
		base, next = withSLO(rng, base, 0.03), withSLO(rng, next, 0.03)
		if firstTTFTIsWorse(compared(t, usual, next, base)) {
			with++
		}
		if anyFinding(compared(t, usual, world{cells: 20}.night(rng, 1), base)) {
			alarms++
		}
	}
	t.Logf("of %d, %d caught without an SLO and %d with one; %d false findings", tables, without, with, alarms)
	if with < without || with < tables*88/100 || alarms > tables*5/100 {
		t.Fail()
	}
}
