package measure

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/inferbench/inferbench/internal/metric"
)

func TestARowThatIsSentAgainDoesNotNarrowTheInterval(t *testing.T) {
	var s rowShare
	for range 3 {
		for row := range 100 {
			s.add(fmt.Sprint(row), min(1, row%10), 1)
		}
		// This is Wilson's interval for 90 of 100.
		if got := fmt.Sprintf("%.4f", s.evidence(metric.Accuracy).Interval); got != "[0.8256 0.9448]" {
			t.Errorf("after %d replies the interval is %s", s.total, got)
		}
	}
}

func TestTheWordErrorRatesIntervalCoversTheTruth(t *testing.T) {
	const trials, truth = 1000, 0.1
	rng := rand.New(rand.NewPCG(19, 3))
	var covered int
	for range trials {
		var s rowShare
		for row := range 50 {
			// Some clips are harder than others.
			words, chance, wrong := 5+rng.IntN(30), 2*truth*rng.Float64(), 0
			for range words {
				if rng.Float64() < chance {
					wrong++
				}
			}
			s.add(fmt.Sprint(row), wrong, words)
		}
		if interval := s.evidence(metric.WordErrorRate).Interval; interval[0] <= truth && truth <= interval[1] {
			covered++
		}
	}
	if covered < 930 || covered > 980 {
		t.Errorf("%d of %d intervals cover the truth", covered, trials)
	}
}
