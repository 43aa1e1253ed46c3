// Package pace says when each request of an open loop is due. It reads no clock.
package pace

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Schedule returns the next due time, counted from its start, so that one
// late send does not shift the rest.
type Schedule func() time.Duration

// Arrivals describes a random arrival process.
type Arrivals struct {
	// Rate is in requests a second. Infinity sends all at once.
	Rate float64
	// Burstiness is the shape of the gamma-distributed gaps: 1 is Poisson, less is burstier, infinity is even.
	Burstiness float64
	Ramp       Ramp
	// Stages, if there are any, take the place of Rate and Ramp. Nothing is due after the last.
	Stages []Stage
	Seed   uint64
}

// A Ramp moves the rate to To over a time or a number of requests, whichever ends first. The zero Ramp is none.
type Ramp struct {
	To          float64
	Exponential bool
	Duration    time.Duration
	Requests    int
}

// Seed returns the seed of one stream of arrivals. Each probe of a search, each repeat and each warm-up has its own,
// since a second pass over the same bursts would be no new evidence. A cell that is no probe has the number 0.
func Seed(planSeed, probe, repeat int, warmup bool) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %d %t", planSeed, probe, repeat, warmup))
	return binary.LittleEndian.Uint64(sum[:])
}

// never caps a due time. It is beyond the end of any run, and small enough that adding to it does not overflow.
const never = 100 * 365 * 24 * time.Hour

// Schedule returns the arrivals. The first is at 0, or where stages begin to have a rate.
func (a Arrivals) Schedule() Schedule {
	gaps := distuv.Gamma{Alpha: a.Burstiness, Beta: a.Burstiness, Src: rand.NewPCG(a.Seed, 0)}
	span := a.rampSpan()
	timeOf := func(expected float64) float64 { return a.timeOf(expected, span) }
	if a.Stages != nil {
		timeOf = inverseOf(a.Stages)
	}
	var expected float64 // the integral of the rate, up to the next due time
	return func() time.Duration {
		due := timeOf(expected)
		if math.IsInf(a.Burstiness, 1) {
			expected++
		} else {
			expected += gaps.Rand()
		}
		return time.Duration(math.Round(min(due, never.Seconds()) * 1e9))
	}
}

// MeanRate is the rate averaged over the ramp's time.
func (a Arrivals) MeanRate() float64 {
	to := a.Ramp.To
	switch {
	case to == 0 || to == a.Rate:
		return a.Rate
	case a.Ramp.Exponential:
		return (to - a.Rate) / math.Log(to/a.Rate)
	default:
		return (a.Rate + to) / 2
	}
}

// rampSpan is the ramp's length in seconds, or 0.
func (a Arrivals) rampSpan() float64 {
	if a.Ramp.To == 0 || a.Ramp.To == a.Rate {
		return 0
	}
	span := a.Ramp.Duration.Seconds()
	byCount := float64(a.Ramp.Requests) / a.MeanRate()
	if byCount > 0 && (span == 0 || byCount < span) {
		return byCount
	}
	return span
}

// timeOf inverts the integral of the rate: it finds the second by which that many arrivals are expected.
func (a Arrivals) timeOf(expected, span float64) float64 {
	if span == 0 {
		return expected / a.Rate
	}
	if past := expected - span*a.MeanRate(); past >= 0 {
		return span + past/a.Ramp.To
	}
	if a.Ramp.Exponential { // expected = rate·(e^(kt) − 1)/k
		k := math.Log(a.Ramp.To/a.Rate) / span
		return math.Log1p(expected*k/a.Rate) / k
	}
	return timeOnLine(expected, a.Rate, (a.Ramp.To-a.Rate)/span)
}

// timeOnLine solves expected = rate·t + slope·t²/2.
func timeOnLine(expected, rate, slope float64) float64 {
	if expected <= 0 {
		return 0
	}
	return 2 * expected / (rate + math.Sqrt(max(0, rate*rate+2*slope*expected)))
}

// Replay returns the schedule of a trace, whose times recorded gives by index. A speed of 2 halves them.
func Replay(recorded func(index int) time.Duration, speed float64) Schedule {
	index := -1
	return func() time.Duration {
		index++
		due := float64(recorded(index)) / speed
		return time.Duration(math.Round(min(due, float64(never))))
	}
}
