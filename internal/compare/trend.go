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
}

// A Band is where a run's mean should fall 19 times in 20, if nothing has changed.
type Band struct{ Low, High float64 }

// Trend holds each run, the oldest first, against the noise of those before it.
// A run that lacks the metric has a nil point.
func Trend(runs []Observation, higherIsBetter bool) []*Point {
	points := make([]*Point, len(runs))
	var earlier []float64 // the means of the valid runs at the current level
	var lastVerdict string
	for i, run := range runs {
		if run.Restart {
			earlier = nil
			lastVerdict = ""
		}
		if len(run.Repeats) == 0 {
			continue
		}
		mean := stat.Mean(run.Repeats, nil)
		p := &Point{
			Mean: term.Round(mean, trendDigits),
			Min:  term.Round(slices.Min(run.Repeats), trendDigits),
			Max:  term.Round(slices.Max(run.Repeats), trendDigits),
			Band: noiseBand(earlier),
		}
		points[i] = p
		if run.Invalid {
			continue
		}
		p.Verdict = p.judge(higherIsBetter)

		// Two runs in a row on one side are a new level. If the step were taken for noise,
		// it would widen the band and hide the next step.
		if p.Verdict != "" && p.Verdict == lastVerdict {
			earlier = earlier[len(earlier)-1:]
		}
		earlier = append(earlier, mean)
		lastVerdict = p.Verdict
	}
	return points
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
	if len(earlier) < minBandRuns {
		return nil
	}
	earlier = earlier[max(0, len(earlier)-maxBandRuns):]
	n := float64(len(earlier))
	mean, sd := stat.MeanStdDev(earlier, nil)
	margin := criticalT(n-1, alpha) * sd * math.Sqrt(1+1/n)
	return &Band{
		Low:  term.Round(max(0, mean-margin), trendDigits),
		High: term.Round(mean+margin, trendDigits),
	}
}
