package search

import (
	"math"

	"github.com/inferbench/inferbench/internal/results"
)

// A flow is what went into the server in one probe of a rate, and what came out, in requests a second.
type flow struct {
	load      float64 // in the search's unit
	completed float64
	requests  int
	backedUp  bool
}

// saturation keeps a rate below what the server can complete. Under a loose SLO that is the only limit that a probe
// can show, since it may end long before a growing queue breaks the SLO.
type saturation struct {
	flows []flow
	// perSession is how many requests a conversation has. The end of a probe cuts some short, so it is the most seen.
	perSession float64
}

func (s *saturation) add(load float64, probe *results.Cell) {
	s.perSession = max(s.perSession, requestsPerSession(probe))
	if probe.Throughput.Requests == nil {
		return
	}
	f := flow{load: load, completed: *probe.Throughput.Requests, requests: probe.Requests.OK, backedUp: backedUp(probe)}
	if probe.Steady != nil {
		f.completed = max(f.completed, *probe.Steady.Requests)
	}
	s.flows = append(s.flows, f)
}

func backedUp(probe *results.Cell) bool {
	return probe.HasWarning("queue_growing") || probe.Requests.Unsent > 0
}

func requestsPerSession(probe *results.Cell) float64 {
	if len(probe.Classes) > 0 {
		var mean float64
		for _, class := range probe.Classes {
			mean += class.Share * requestsPerSession(new(probe.OfClass(class)))
		}
		return mean
	}
	if probe.Sessions != nil {
		return probe.Sessions.MeanRequests
	}
	if len(probe.Turns) == 0 || probe.Turns[0].OK == 0 {
		return 1
	}
	return float64(probe.Requests.OK) / float64(probe.Turns[0].OK)
}

// estimate returns the rate that the server can keep up. The second result is the most that it completed, if it was
// overloaded then, and otherwise 0.
func (s *saturation) estimate() (Estimate, float64) {
	var most, surely float64
	var best flow
	for _, f := range s.flows {
		rate := f.completed / s.perSession
		surely = max(surely, rate/f.margin())
		if rate > most {
			most, best = rate, f
		}
	}
	// A busy spell can look like a growing queue, so only a load well above all that was completed is an overload.
	overload := math.Inf(1)
	for _, f := range s.flows {
		if f.backedUp && f.load > 1.1*most {
			overload = min(overload, f.load)
		}
	}
	switch {
	case math.IsInf(overload, 1):
		return unbounded, 0
	case best.backedUp:
		return Estimate{Low: surely, Middle: most, High: min(overload, most*best.margin())}, most
	}
	return Estimate{Low: surely, Middle: math.Sqrt(most * overload), High: overload}, 0
}

// margin is the factor by which luck in the requests' lengths may have moved the rate. It also keeps a load clear of
// the saturation itself, at which waits have no bound.
func (f flow) margin() float64 { return 1.03 + 1.3/math.Sqrt(float64(f.requests)) }
