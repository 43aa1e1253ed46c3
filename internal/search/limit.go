package search

import (
	"math"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
)

// A series is what one probe's blocks hold of one limit.
type series struct {
	load           float64
	samples, total float64
	// scatter is the variance of total, as the differences between the blocks show it.
	scatter float64
	blocks  int
}

// newSeries leaves out the first block of an open loop if that did better than the rest, since its queue began empty.
func newSeries(load float64, b measure.LimitBlocks, openLoop bool) series {
	s := sumBlocks(load, b.Samples, b.Totals)
	if openLoop && s.blocks >= 4 && b.Totals[0] < s.mean()*float64(b.Samples[0]) {
		return sumBlocks(load, b.Samples[1:], b.Totals[1:])
	}
	return s
}

func sumBlocks(load float64, samples []int64, totals []float64) series {
	s := series{load: load, blocks: len(samples)}
	for i := range samples {
		s.samples += float64(samples[i])
		s.total += totals[i]
	}
	// A busy period may span two blocks, so neighbours that err the same way add to the scatter.
	var squares, neighbours, previous float64
	for i := range samples {
		residual := totals[i] - s.mean()*float64(samples[i])
		squares += residual * residual
		neighbours += residual * previous
		previous = residual
	}
	if s.blocks > 1 {
		s.scatter = (squares + 2*max(0, neighbours)) * float64(s.blocks) / float64(s.blocks-1)
	}
	return s
}

func (s series) mean() float64 { return s.total / s.samples }

// A limit gathers what the probes showed of one limit of the SLO.
type limit struct {
	name   string // with its class, in a mix
	errors bool   // it is on the error rate
	// allowed is the share of samples that may break it or, for a limit on a mean, that mean.
	allowed float64
	mean    bool
	series  []series
}

func newLimit(judged measure.LimitResult) limit {
	l := limit{name: judged.Name, allowed: judged.Limit}
	latency, err := metric.NewLimit(judged.Kind(), 0)
	if err != nil {
		l.errors = true
		return l
	}
	l.mean = latency.Mean
	if !l.mean {
		l.allowed = 1 - latency.Percentile/100
	}
	return l
}

// absolute reports whether one sample can break the limit, so that there is no share to estimate.
func (l *limit) absolute() bool { return l.allowed == 0 }

func (l *limit) everBroken() bool {
	for _, s := range l.series {
		if s.total > 0 {
			return true
		}
	}
	return false
}

// estimate returns the load at which the limit is just met.
func (l *limit) estimate(c congestion) Estimate {
	points := l.points(c)
	if points == nil {
		return unbounded
	}
	return fit(points)
}

// points returns nil for a limit that does not bound the load.
func (l *limit) points(c congestion) []point {
	// Every SLO limits the error rate, but it takes a failure to make that the limit that counts.
	idle := l.errors && !l.everBroken()
	if idle || len(l.series) == 0 || !l.mean && l.allowed >= 1 {
		return nil
	}
	points := make([]point, len(l.series))
	burst := l.burst(c)
	for i, s := range l.series {
		s.load = c.effective(s.load)
		if l.mean {
			points[i] = l.meanPoint(s)
		} else {
			points[i] = l.sharePoint(s, max(1, burst*c.crowding(s.load)))
		}
	}
	return points
}

// burst estimates how many samples break the limit together, for each unit of crowding. That many count as one piece
// of evidence. The usual burst weighs as much as one that was seen.
func (l *limit) burst(c congestion) float64 {
	if !l.everBroken() {
		return 0
	}
	usual := c.usualBurst()
	scatter, independent := usual*usual, usual
	for _, s := range l.series {
		if l.near(s) {
			crowding := c.crowding(s.load)
			scatter += s.scatter / (crowding * crowding)
			independent += s.total * (1 - s.mean()) / crowding
		}
	}
	return scatter / independent
}

// near reports whether the limit was broken at most a few times as often as it may be.
func (l *limit) near(s series) bool { return odds(s.mean()) < 8*odds(l.allowed) }

func odds(share float64) float64 { return share / (1 - share) }

// misfit is the error of the curve, as a share of how far from the limit it is used. A probe that was far beyond
// the limit therefore counts for little, however long it was.
const misfit = 0.15

// sharePoint scores the odds that a sample breaks the limit, as so many independent trials.
func (l *limit) sharePoint(s series, burst float64) point {
	share, allowed := s.mean(), odds(l.allowed)
	trials := s.samples / burst
	if share > l.allowed {
		smoothed := (s.total + 0.5) / (s.samples + 1)
		variance := smoothed * (1 - smoothed)
		if !l.near(s) {
			trials = min(trials, s.samples*s.samples*variance/s.scatter)
		}
		curveError := misfit * math.Log(odds(smoothed)/allowed)
		trials = 1 / (1/trials + curveError*curveError*max(variance, 0.1*smoothed))
	}
	return point{s.load, func(strain float64) float64 {
		expected := allowed * strain
		if share == 0 {
			return -trials * math.Log1p(expected)
		}
		return trials * (share*math.Log(expected) - math.Log1p(expected))
	}}
}

// overrun is the strain on a mean beyond which it no longer matters how far the limit was missed.
const overrun = 3

// meanPoint scores the logarithm of a mean, with the long tails of Student's t.
func (l *limit) meanPoint(s series) point {
	seen := math.Log(min(max(s.mean()/l.allowed, 0.01), overrun))
	curveError := 0.005 + 2*misfit*math.Abs(seen)
	variance := curveError * curveError
	if s.total > 0 {
		variance += s.scatter / (s.total * s.total)
	}
	freedom := max(1, float64(s.blocks)/2)
	return point{s.load, func(strain float64) float64 {
		residual := math.Log(min(max(strain, 0.01), overrun)) - seen
		return -(freedom + 1) / 2 * math.Log1p(residual*residual/variance/freedom)
	}}
}
