package compare

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func stepsIn(points []*Point) map[int]Step {
	steps := map[int]Step{}
	for i, p := range points {
		if p != nil && p.Step != nil {
			steps[i] = *p.Step
		}
	}
	return steps
}

func TestALastingLossIsNotDrawnAsNormal(t *testing.T) {
	points := Trend(observed(100, 102, 98, 101, 99, 70, 71, 69, 70, 70), true)
	want := []string{Worse, Worse, Worse, "", ""}
	if got := verdictsOf(points[5:]); !slices.Equal(got, want) {
		t.Errorf("the verdicts are %q, want %q", got, want)
	}
	if got := stepsIn(points); len(got) != 1 || got[5] != (Step{Before: 100, After: 70, Runs: 5, Verdict: Worse}) {
		t.Errorf("the steps are %+v", got)
	}
	if band := points[9].Band; band.High > 80 {
		t.Errorf("the new level's band is %+v", band)
	}
}

func TestWhereStepsAreFound(t *testing.T) {
	for name, test := range map[string]struct {
		values []float64
		want   []int
	}{
		"one bad night":       {[]float64{100, 101, 99, 100, 50, 100, 101, 99}, nil},
		"only the last night": {[]float64{100, 101, 99, 100, 101, 99, 100, 50}, nil},
		"a second night":      {[]float64{100, 101, 99, 100, 70, 71}, []int{4}},
		"before any band":     {[]float64{100, 101, 70, 71, 69, 70}, []int{2}},
		"after a bad night":   {[]float64{100, 30, 99, 100, 101, 99, 100, 70, 71, 69}, []int{7}},
		"mended":              {[]float64{100, 101, 99, 100, 70, 71, 69, 100, 99, 101, 100}, []int{4, 7}},
		"twice":               {[]float64{100, 101, 99, 100, 70, 71, 69, 70, 50, 51, 50}, []int{4, 8}},
		"from none":           {[]float64{0, 0, 0, 0, 0, 5, 5.5, 5.2}, []int{5}},
		"always none":         {[]float64{0, 0, 0, 0, 0}, nil},
		"whole numbers":       {[]float64{8, 7, 8, 8, 7, 8, 8, 8, 7, 7}, nil},
	} {
		got := slices.Sorted(maps.Keys(stepsIn(Trend(observed(test.values...), true))))
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: the steps are at %v, want %v", name, got, test.want)
		}
	}
}

func TestAStepGoesByValidRunsOnLikeHardware(t *testing.T) {
	runs := observed(100, 101, 99, 100, 5, 0, 70, 71, 69, 200, 201, 199)
	runs[4].Invalid = true
	runs[5].Repeats = nil
	runs[9].Restart = true
	got := stepsIn(Trend(runs, false))
	if len(got) != 1 || got[6] != (Step{Before: 100, After: 70, Runs: 3, Verdict: Better}) {
		t.Errorf("the steps are %+v", got)
	}
}

func TestStepsInNoisyHistories(t *testing.T) {
	histories := quickOrFull(200, 1000)
	rng := rand.New(rand.NewPCG(13, 14))
	// Each history has 20 nights with 3% noise, and then more at that level.
	share := func(level float64, nights int, holds func(map[int]Step) bool) float64 {
		n := 0
		for range histories {
			values := make([]float64, 20+nights)
			for i := range values {
				values[i] = math.Exp(0.03 * rng.NormFloat64())
				if i >= 20 {
					values[i] *= level
				}
			}
			if holds(stepsIn(Trend(observed(values...), true))) {
				n++
			}
		}
		return 100 * float64(n) / float64(histories)
	}
	hasAny := func(steps map[int]Step) bool { return len(steps) > 0 }
	onItsNight := func(steps map[int]Step) bool { return steps[20].Verdict == Worse }
	unchanged, large, small := share(1, 10, hasAny), share(0.7, 2, onItsNight), share(0.9, 10, onItsNight)
	t.Logf("a step in %.1f%% of unchanged histories; a 30%% loss of 2 nights in %.1f%%, a 10%% loss of 10 in %.1f%%",
		unchanged, large, small)
	if unchanged > 1 || large < 99 || small < 80 {
		t.Fail()
	}
}
