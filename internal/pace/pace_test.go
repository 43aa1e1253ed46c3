package pace

import (
	"math"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"
)

func TestGaps(t *testing.T) {
	for _, burstiness := range []float64{0.25, 1, 4, math.Inf(1)} {
		next := Arrivals{Rate: 200, Burstiness: burstiness}.Schedule()
		gaps := make([]float64, 50_000)
		last := next()
		for i := range gaps {
			due := next()
			gaps[i] = (due - last).Seconds()
			last = due
		}
		mean, sd := stat.MeanStdDev(gaps, nil)
		wantVariation := 1 / math.Sqrt(burstiness)
		if math.Abs(mean*200-1) > 0.03 || math.Abs(sd/mean-wantVariation) > 0.05 {
			t.Errorf("burstiness %v: %v a second, variation %v", burstiness, 1/mean, sd/mean)
		}
	}
}

func TestSeedFixesTheSchedule(t *testing.T) {
	second := func(seed uint64) time.Duration {
		next := Arrivals{Rate: 1, Burstiness: 1, Seed: seed}.Schedule()
		next() // the first is always 0
		return next()
	}
	a := second(1)
	again := second(1)
	b := second(2)
	if a != again || a == b {
		t.Errorf("%v, %v, and with another seed %v", a, again, b)
	}
}

func TestRamps(t *testing.T) {
	for _, c := range []struct {
		ramp        Ramp
		half, whole int // arrivals in 5 s and in 10 s, from 10 a second
	}{
		{Ramp{To: 30, Duration: 10 * time.Second}, 75, 200},
		{Ramp{To: 30, Requests: 200}, 75, 200},
		{Ramp{To: 2, Duration: 10 * time.Second}, 40, 60},
		{Ramp{To: 40, Duration: 10 * time.Second, Exponential: true}, 73, 217},
	} {
		next := Arrivals{Rate: 10, Burstiness: math.Inf(1), Ramp: c.ramp}.Schedule()
		half, whole := 0, 0
		for due := next(); due < 10*time.Second; due = next() {
			whole++
			if due < 5*time.Second {
				half++
			}
		}
		if half != c.half || whole != c.whole {
			t.Errorf("%+v: %d and %d arrivals", c.ramp, half, whole)
		}
	}
}
