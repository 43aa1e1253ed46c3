package compare

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// observed makes a run of one repeat from each value.
func observed(values ...float64) []Observation {
	runs := make([]Observation, len(values))
	for i, v := range values {
		runs[i].Repeats = []float64{v}
	}
	return runs
}

func verdictsOf(points []*Point) []string {
	verdicts := make([]string, len(points))
	for i, p := range points {
		verdicts[i] = p.Verdict
	}
	return verdicts
}

// bandOf9To11 follows runs of 9, 10 and 11. Their deviation is 1, and t for two degrees of freedom is 4.30265,
// so the margin is 4.30265 × √(1 + 1/3) = 4.9683.
var bandOf9To11 = Band{Low: 5.0317, High: 14.968}

func TestTrendAgainstKnownValues(t *testing.T) {
	runs := observed(9, 10, 11)
	runs = append(runs, Observation{Repeats: []float64{19, 19, 22}})
	for higherIsBetter, verdict := range map[bool]string{true: Better, false: Worse} {
		want := []*Point{
			{Mean: 9, Min: 9, Max: 9},
			{Mean: 10, Min: 10, Max: 10},
			{Mean: 11, Min: 11, Max: 11},
			{Mean: 20, Min: 19, Max: 22, Band: &bandOf9To11, Verdict: verdict},
		}
		if got := Trend(runs, higherIsBetter); !reflect.DeepEqual(got, want) {
			t.Errorf("the last point is %+v in %+v, want %+v", got[3], got[3].Band, want[3])
		}
	}
}

func TestTheEdgesOfABandAreInsideIt(t *testing.T) {
	for value, want := range map[float64]string{5.0316: Worse, 5.0317: "", 14.968: "", 14.9684: "", 14.969: Better} {
		if got := Trend(observed(9, 10, 11, value), true)[3].Verdict; got != want {
			t.Errorf("%v is %q, want %q", value, got, want)
		}
	}
}

func TestABandIsNeverNegative(t *testing.T) {
	want := Band{Low: 0, High: 6.9683}
	if got := Trend(observed(1, 2, 3, 2), true)[3].Band; *got != want {
		t.Errorf("got %v, want %v", *got, want)
	}
}

func TestInvalidAndMissingRunsStayOutOfTheBand(t *testing.T) {
	runs := observed(9, 500, 10, 0, 11, 500, 10)
	runs[1].Invalid = true
	runs[3].Repeats = nil
	runs[5].Invalid = true
	points := Trend(runs, true)
	if points[3] != nil || points[4].Band != nil {
		t.Errorf("the missing run is %+v, and the third valid one is %+v", points[3], points[4])
	}
	if points[5].Verdict != "" {
		t.Errorf("an invalid run is %s", points[5].Verdict)
	}
	if got := *points[6].Band; got != bandOf9To11 {
		t.Errorf("the band is %v, want %v", got, bandOf9To11)
	}
}

func TestARestartForgetsEarlierRuns(t *testing.T) {
	runs := observed(100, 101, 102, 9, 10, 11, 10)
	runs[3].Restart = true
	points := Trend(runs, true)
	if points[3].Band != nil || points[5].Band != nil || *points[6].Band != bandOf9To11 {
		t.Errorf("the bands are %v, %v and %v", points[3].Band, points[5].Band, points[6].Band)
	}
}

func TestABandGoesByTheLastTenRuns(t *testing.T) {
	points := Trend(observed(50, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10), true)
	if got := *points[10].Band; got.High <= 10 {
		t.Errorf("the first run is not in the eleventh's band, %v", got)
	}
	if got := *points[11].Band; got != (Band{Low: 10, High: 10}) {
		t.Errorf("the first run is still in the twelfth's band, %v", got)
	}
}

func TestABandStartsAfreshAtAStep(t *testing.T) {
	// Without a fresh start, the step down from 100 would leave a band wide enough to hide the step down to 2.
	runs := observed(100, 100, 100, 100, 100, 100, 100, 100, 100, 100, 9, 10, 11, 2)
	points := Trend(runs, true)[10:]
	want := []string{Worse, Worse, Worse, Worse}
	if got := verdictsOf(points); !slices.Equal(got, want) {
		t.Errorf("the verdicts are %q, want %q", got, want)
	}
	if got := *points[3].Band; got != bandOf9To11 {
		t.Errorf("the band is %v, want %v", got, bandOf9To11)
	}
}

func TestOneUnchangedRunInTwentyIsOutsideItsBand(t *testing.T) {
	const histories = 4000
	rng := rand.New(rand.NewPCG(7, 8))
	outside := 0
	for range histories {
		values := make([]float64, 5)
		for i := range values {
			values[i] = 100 + 3*rng.NormFloat64()
		}
		if Trend(observed(values...), true)[4].Verdict != "" {
			outside++
		}
	}
	if outside < histories*4/100 || outside > histories*6/100 {
		t.Errorf("%d of %d unchanged runs are outside their band, want about 5%%", outside, histories)
	}
}
