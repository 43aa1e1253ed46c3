package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/inferbench/inferbench/internal/term"
)

// The noise band is drawn from at least minBandRuns and at most maxBandRuns earlier runs.
const (
	minBandRuns = 3
	maxBandRuns = 10
)

// farShare is how far from the middle of its band a run is far from it.
const farShare = 0.1

// trendDigits is the precision of a trend's points. They are judged after rounding, so that a point is outside its
// band only if the numbers that a reader sees say so.
const trendDigits = 5

// An Observation is what one run measured of one metric.
type Observation struct {
	// Repeats has a value for each repeat. It is empty if the run lacks the metric.
	Repeats []float64
	// Invalid keeps the run from being judged, and out of the bands of later runs.
	Invalid bool
	// Restart says that earlier runs tell nothing about this one, as when the hardware has changed.
	Restart bool
}

// A Point is one run in a metric's trend.
type Point struct {
	// Mean, Min and Max are those of the run's repeats.
	Mean, Min, Max float64
	// Band is nil until there are enough earlier runs.
	Band *Band
	// Verdict is Better or Worse for a valid run outside its band, and otherwise empty.
	Verdict string
	// Step is set for the first run of a new level.
	Step *Step
}

// A Band is where a run's mean should fall 19 times in 20, if nothing has changed.
type Band struct{ Low, High float64 }

// Trend holds each run, the oldest first, against the noise of those before it, and finds the steps that lasted.
// A run that lacks the metric has a nil point.
func Trend(runs []Observation, higherIsBetter bool) []*Point {
	var points []*Point
	from := 0
	for to := 1; to <= len(runs); to++ {
		if to == len(runs) || runs[to].Restart {
			points = append(points, trendOfLikeRuns(runs[from:to], higherIsBetter)...)
			from = to
		}
	}
	return points
}

func trendOfLikeRuns(runs []Observation, higherIsBetter bool) []*Point {
	var means []float64 // of the valid runs
	for _, run := range runs {
		if len(run.Repeats) > 0 && !run.Invalid {
			means = append(means, stat.Mean(run.Repeats, nil))
		}
	}
	steps := stepsOf(means, higherIsBetter)

	points := make([]*Point, len(runs))
	var band *Band
	var levelStart, seen, outside int // places in means, and how many runs in a row lay far outside their band
	for i, run := range runs {
		if len(run.Repeats) == 0 {
			continue
		}
		p := &Point{
			Mean: term.Round(stat.Mean(run.Repeats, nil), trendDigits),
			Min:  term.Round(slices.Min(run.Repeats), trendDigits),
			Max:  term.Round(slices.Max(run.Repeats), trendDigits),
			Band: band,
		}
		points[i] = p
		if run.Invalid {
			continue
		}
		p.Verdict = p.judge(higherIsBetter)
		p.Step = steps[seen]
		if p.isFarOutside() {
			outside++
		} else {
			outside = 0
		}
		if p.Step != nil {
			levelStart = seen
		}
		seen++

		// A run far outside the band may be the first of a new level. Taken for noise, it would hide the next.
		// So the band stays until a run is back near it, or there are enough runs for a new one.
		waiting := outside > 0 && outside < minBandRuns
		if !waiting && seen-levelStart >= minBandRuns {
			band = noiseBand(means[levelStart:seen])
		}
	}
	return points
}

// isFarOutside is false for a near miss. Leaving those out would keep a band that is narrow by luck.
func (p *Point) isFarOutside() bool {
	if p.Verdict == "" {
		return false
	}
	middle := (p.Band.Low + p.Band.High) / 2
	return math.Abs(p.Mean-middle) > farShare*middle
}

func (p *Point) judge(higherIsBetter bool) string {
	if p.Band == nil {
		return ""
	}
	above := p.Mean > p.Band.High
	below := p.Mean < p.Band.Low
	switch {
	case !above && !below:
		return ""
	case above == higherIsBetter:
		return Better
	}
	return Worse
}

// noiseBand returns the 95% prediction interval of the next run. It rests on whole runs, since the repeats
// of one run share a server and an hour, and so understate the noise from one night to the next.
func noiseBand(earlier []float64) *Band {
	earlier = earlier[max(0, len(earlier)-maxBandRuns):]
	n := float64(len(earlier))
	mean, sd := stat.MeanStdDev(earlier, nil)
	margin := criticalT(n-1, alpha) * sd * math.Sqrt(1+1/n)
	return &Band{
		Low:  term.Round(max(0, mean-margin), trendDigits),
		High: term.Round(mean+margin, trendDigits),
	}
}
