package measure

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

const (
	minLevels     = 12 // to look for a change in
	minStepLevels = 3  // on each side of a step
	minLevelCount = 3  // requests
	// A step is by at least this factor, and drift by that one.
	minStepFactor  = 1.5
	minDriftFactor = 1.2
	minDriftTime   = 30_000 * ms
	// changeEvidence is how many standard errors a change must come to.
	changeEvidence = 8
)

// A level is the median of a latency over one window.
type level struct {
	timeRange
	log float64
}

// A change is a step or a drift that fits the levels.
type change struct {
	kind          string
	when          timeRange
	before, after float64 // logarithms
	residuals     []float64
	// spread is the standard error of after - before, for independent levels whose deviation is 1.
	spread float64
}

// latencyChanges returns a step or a drift of each latency that has one. A stall's backlog is no change of its own.
func (q *inquiry) latencyChanges(stalls []Incident) []Incident {
	var found []Incident
	for i, latency := range timedLatencies {
		if latency == metric.E2E && q.repeat.chunks > 0 { // It is only the sum of the other two.
			continue
		}
		levels := q.levels(i)
		if len(levels) < minLevels {
			continue
		}
		c := bestStep(levels)
		if drift := fitDrift(levels); misfit(drift) < misfit(c) {
			c = drift
		}
		backlog := c.kind == LatencyStep && c.when.last < levels[len(levels)-1].last && q.follows(c.when, stalls)
		if c.matters(latency) && c.clear() && !backlog {
			found = append(found, c.incident(latency))
		}
	}
	return found
}

// levels leaves out the load's start and its end, when the server is not full.
func (q *inquiry) levels(latency int) []level {
	var levels []level
	var gathered sketch
	var from record.Micros
	for i := range q.latencies.all {
		start, end := q.latencies.start(i), q.latencies.start(i+1)
		if start < q.settled.first+q.typical || end > q.lastSent-q.typical {
			from = end
			continue
		}
		gathered.merge(&q.latencies.all[i][latency])
		if gathered.count >= minLevelCount && end-from >= q.typical {
			levels = append(levels, level{timeRange{from, end}, math.Log(max(1, gathered.percentile(50)))})
			gathered, from = sketch{}, end
		}
	}
	return levels
}

func (q *inquiry) follows(when timeRange, stalls []Incident) bool {
	slack := q.typical + 2*q.latencies.step
	return slices.ContainsFunc(stalls, func(stall Incident) bool {
		from, to := stall.Span()
		return when.first > from-slack && when.first < to+slack
	})
}

// bestStep returns the run of levels that differs most clearly from the others.
func bestStep(levels []level) change {
	var best change
	for from := minStepLevels; from < len(levels); from++ {
		for to := from + minStepLevels; to <= len(levels); to++ {
			if step := fitStep(levels, from, to); best.kind == "" || misfit(step) < misfit(best) {
				best = step
			}
		}
	}
	return best
}

func fitStep(levels []level, from, to int) change {
	c := change{kind: LatencyStep, when: timeRange{levels[from].first, levels[to-1].last}}
	inside, outside := float64(to-from), float64(len(levels)-to+from)
	c.spread = math.Sqrt(1/inside + 1/outside)
	within := func(i int) bool { return from <= i && i < to }
	for i, l := range levels {
		if within(i) {
			c.after += l.log / inside
		} else {
			c.before += l.log / outside
		}
	}
	for i, l := range levels {
		if within(i) {
			c.residuals = append(c.residuals, l.log-c.after)
		} else {
			c.residuals = append(c.residuals, l.log-c.before)
		}
	}
	return c
}

func fitDrift(levels []level) change {
	c := change{kind: Drift, when: timeRange{levels[0].first, levels[len(levels)-1].last}}
	var places, logs []float64
	for _, l := range levels {
		places = append(places, float64((l.first+l.last)/2-c.when.first)/float64(c.when.length()))
		logs = append(logs, l.log)
	}
	start, rise := stat.LinearRegression(places, logs, nil, false)
	c.before, c.after = start, start+rise
	c.spread = 1 / (stat.PopStdDev(places, nil) * math.Sqrt(float64(len(levels))))
	for i := range levels {
		c.residuals = append(c.residuals, logs[i]-start-rise*places[i])
	}
	return c
}

func misfit(c change) float64 { return stat.StdDev(c.residuals, nil) }

// matters reports whether the change is large enough to be worth telling.
func (c change) matters(latency metric.Latency) bool {
	factor := math.Exp(math.Abs(c.after - c.before))
	least := 5.0 * ms
	if latency == metric.TPOT {
		least = 1 * ms
	}
	if math.Abs(math.Exp(c.after)-math.Exp(c.before)) < least {
		return false
	}
	if c.kind == Drift {
		return factor >= minDriftFactor && c.when.length() >= minDriftTime
	}
	return factor >= minStepFactor
}

// clear reports whether the change is beyond the levels' own wandering. A busy queue makes neighbouring levels alike,
// so that they count as fewer.
func (c change) clear() bool {
	last := len(c.residuals) - 1
	alike := stat.Correlation(c.residuals[:last], c.residuals[1:], nil)
	if !(alike > 0) { // It is NaN for a perfect fit.
		alike = 0
	}
	alike = min(alike, 0.8)
	return math.Abs(c.after-c.before) >= changeEvidence*misfit(c)*c.spread*math.Sqrt((1+alike)/(1-alike))
}

func (c change) incident(latency metric.Latency) Incident {
	verb := "stepped"
	if c.kind == Drift {
		verb = "drifted"
	}
	message := fmt.Sprintf("the median of %s %s from %.1f to %.1f ms",
		latency.Short(), verb, math.Exp(c.before)/ms, math.Exp(c.after)/ms)
	return newIncident(c.kind, c.when, math.Exp(c.after-c.before), "times", message)
}
