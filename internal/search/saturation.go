package search

import (
	"math"

	"github.com/inferbench/inferbench/internal/results"
)

// A flow is what went into the server in one probe of a rate, and what came out, in requests a second.
type flow struct {
	load float64 // in the search's unit
	// completed is the best guess at what came out, and luck may have put the truth anywhere from least to most.
	completed, least, most float64
	backedUp               bool
}

// include takes a rate that was measured over so many requests.
func (f *flow) include(rate, requests float64) {
	// The first term keeps a load clear of the saturation itself, at which waits have no bound.
	margin := 1.03 + 1.3/math.Sqrt(max(1, requests))
	f.completed = max(f.completed, rate)
	f.least = max(f.least, rate/margin)
	f.most = max(f.most, rate*margin)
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
	f := flow{load: load, backedUp: backedUp(probe)}
	f.include(*probe.Throughput.Requests, float64(probe.Requests.OK))
	// The whole run's rate includes the time that its last requests took to end. The steady one rests on fewer.
	if steady := probe.Steady; steady != nil {
		f.include(*steady.Requests, *steady.Requests*steady.WindowS)
	}
	if probe.Requests.OK > 0 { // A request that was cancelled on purpose has left the server too.
		f.completed *= 1 + float64(probe.Requests.OnPurpose)/float64(probe.Requests.OK)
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
		surely = max(surely, f.least/s.perSession)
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
		return Estimate{Low: surely, Middle: most, High: min(overload, best.most/s.perSession)}, most
	}
	return Estimate{Low: surely, Middle: math.Sqrt(most * overload), High: overload}, 0
}
