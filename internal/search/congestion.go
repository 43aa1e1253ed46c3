package search

import (
	"math"

	"github.com/inferbench/inferbench/internal/results"
)

// Until the probes show otherwise, a burst is taken to be one of these factors times the crowding.
// Simulations set them: see docs/capacity.md.
const (
	closedLoopBurst = 4
	evenBurst       = 0.6
	// An open loop's bursts are larger where a few requests are far longer than the rest, and hold up many others.
	burstPerVariability = 2
)

const (
	// leastSpare is the share of the server's full rate that is too small to tell from none.
	leastSpare = 0.1
	// Until a probe overloads the server, it is taken to be full at this factor above the highest load tried.
	guessedFull = 1.25
	// A load this factor above what the server completes is surely an overload.
	sureOverload = 1.15
)

// congestion says how many requests can be expected to break a limit together, before a probe has shown it.
// The zero value is that of a closed loop, which has no queue of arrivals.
type congestion struct {
	// full is the rate that fills the server, or a guess at it.
	full float64
	// overloaded is a rate that the server surely cannot keep up, or 0 if none is known.
	overloaded float64
	// variability is the variance of the requests' times, over the square of their mean.
	variability float64
}

// newCongestion takes the estimate of the rate that the server can keep up, and the highest load that was tried.
func newCongestion(completes Estimate, highest float64, v variability) congestion {
	c := congestion{full: guessedFull * highest, variability: v.sum / max(1, v.requests)}
	if !math.IsInf(completes.Middle, 1) {
		c.full = completes.Middle
		c.overloaded = max(sureOverload*completes.Middle, completes.High)
	}
	return c
}

func (c congestion) usualBurst() float64 {
	if c.full == 0 {
		return closedLoopBurst
	}
	return evenBurst + burstPerVariability*c.variability
}

// crowding is how a burst grows with the load: a queue at utilisation ρ takes about 1/(1 − ρ)² requests to drain.
// The long bursts of a probe near saturation therefore do not discredit the probes well below it.
func (c congestion) crowding(load float64) float64 {
	if c.full == 0 {
		return 1
	}
	spare := max(0, 1-load/c.full)
	return 1 / (spare*spare + leastSpare*leastSpare)
}

// effective returns the least load that is as bad as the one given. In the long run, all overloads are alike.
func (c congestion) effective(load float64) float64 {
	if c.overloaded == 0 {
		return load
	}
	return min(load, c.overloaded)
}

// variability pools the probes that met the SLO, in which little of a request's time is spent in a queue.
type variability struct{ sum, requests float64 }

func (v *variability) add(probe *results.Cell) {
	if probe.E2E == nil || probe.E2E.Mean <= 0 {
		return
	}
	requests := float64(probe.Requests.OK)
	spread := probe.E2E.SD / probe.E2E.Mean
	v.sum += requests * spread * spread
	v.requests += requests
}
