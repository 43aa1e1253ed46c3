package compare

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/inferbench/inferbench/internal/archive"
)

// An arrivals value holds, for each repeat, the factor by which its arrivals move the figures of every run.
type arrivals [5]float64

func drawArrivals(rng *rand.Rand, effect float64) (a arrivals) {
	for i := range a {
		a[i] = math.Exp(effect * rng.NormFloat64())
	}
	return a
}

// run makes four open loops. Runs of another seed offer other rates.
func (a arrivals) run(rng *rand.Rand, seed int, noise, slowdown float64) archive.Run {
	r := simulate(rng, 4, len(a), noise, slowdown)
	for _, c := range r.Cells {
		for i := range c.Repeats {
			f := &c.Repeats[i]
			f.Load.OfferedRate = new(float64(10 + i + seed))
			*f.Throughput.Output *= a[i]
			f.TTFT.P50 *= a[i]
			f.TPOT.P50 *= a[i]
		}
	}
	return r
}

func TestArrivalsThatRunsShareHideNoSlowdown(t *testing.T) {
	tables := quickOrFull(100, 1000)
	for _, test := range []struct {
		effect, noise float64
		runs          int
		// least is the percentage of slowdowns of 15% that must be caught.
		least int
	}{{0, 0.03, 1, 93}, {0.2, 0.01, 1, 95}, {0.2, 0.03, 1, 25}, {0.2, 0.03, 5, 95}, {0.05, 0.2, 1, 0}} {
		rng := rand.New(rand.NewPCG(11, 12))
		var found, caught, caughtApart int
		for range tables {
			a := drawArrivals(rng, test.effect)
			var base []archive.Run
			for range test.runs {
				base = append(base, a.run(rng, 0, test.noise, 1))
			}
			if anyFinding(compared(t, usual, a.run(rng, 0, test.noise, 1), base...)) {
				found++
			}
			if firstTTFTIsWorse(compared(t, usual, a.run(rng, 0, test.noise, 1.15), base...)) {
				caught++
			}
			if firstTTFTIsWorse(compared(t, usual, a.run(rng, 1, test.noise, 1.15), base...)) {
				caughtApart++
			}
		}
		t.Logf("%+v: of %d, %d false findings; %d slowdowns caught, and %d if the arrivals are not known to be shared",
			test, tables, found, caught, caughtApart)
		// The second term allows for the luck of the simulation itself.
		mostFound := alpha*float64(tables) + 2*math.Sqrt(alpha*float64(tables))
		if float64(found) > mostFound || 100*caught < test.least*tables {
			t.Fail()
		}
	}
}

func TestSharedArrivalsGiveThePairedTTest(t *testing.T) {
	// The logarithms differ by 0.1, 0.2 and 0.3, so t is 0.2 ÷ (0.1 ÷ √3).
	base := sample{{math.Exp(1), math.Exp(3), math.Exp(2)}}
	next := sample{{math.Exp(1.1), math.Exp(3.2), math.Exp(2.3)}}
	base, next, ok := withoutArrivals(base, next)
	test := newPairedTest(spreadOf(base), spreadOf(next))
	if !ok || test.df != 2 || math.Abs(test.change/test.se-2*math.Sqrt(3)) > 1e-9 {
		t.Errorf("%+v, %v", test, ok)
	}
	if _, _, ok := withoutArrivals(base, sample{{1, 2}}); ok {
		t.Error("runs with unlike numbers of repeats were paired")
	}
}
