package pace

import (
	"math"
	"time"
)

// A Stage is a time through which the rate moves in a straight line, in requests a second.
type Stage struct {
	From, To float64
	Duration time.Duration
}

// Expected is how many arrivals the stage has on average.
func (s Stage) Expected() float64 { return (s.From + s.To) / 2 * s.Duration.Seconds() }

// Until returns the part of the stage before that time.
func (s Stage) Until(d time.Duration) Stage {
	if d >= s.Duration {
		return s
	}
	return Stage{From: s.From, To: s.From + (s.To-s.From)*float64(d)/float64(s.Duration), Duration: d}
}

// inverseOf returns what inverts the integral of the stages' rate. It must be asked for ever more arrivals.
func inverseOf(stages []Stage) func(expected float64) float64 {
	var began time.Duration
	var before float64 // the arrivals expected in the stages that are over
	return func(expected float64) float64 {
		// An arrival on the edge is the next stage's, whichever way floating point has rounded it.
		for len(stages) > 0 && expected-before >= stages[0].Expected()-1e-9 {
			before += stages[0].Expected()
			began += stages[0].Duration
			stages = stages[1:]
		}
		if len(stages) == 0 {
			return math.Inf(1)
		}
		s := stages[0]
		return began.Seconds() + timeOnLine(expected-before, s.From, (s.To-s.From)/s.Duration.Seconds())
	}
}
