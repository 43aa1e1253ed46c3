package measure

import (
	"cmp"

	"github.com/inferbench/inferbench/internal/record"
)

// minSteadyRequests is the least work that a steady state must hold. A window of fewer requests would show where
// its edges fell, and not a rate.
const minSteadyRequests = 5

// spans are a repeat's stretches of time, in seconds, and the work in them. Repeats pool by adding them up.
type spans struct {
	whole      float64 // from the first measured send to the last token
	inFlight   float64 // request-seconds within whole
	unmeasured work    // done within whole, but not by a measured success

	steadyWindow float64
	steady       work

	// A rate of arrivals is the number of gaps between them, over the time from the first to the last.
	due, sent         float64
	dueGaps, sentGaps int

	growth queueGrowth

	// When a single repeat's whole, its steady state and its stages began and ended. Pooled spans have none.
	wholeRange, steadyRange, stagedRange timeRange
}

// A queueGrowth is the mean wait, in seconds, of the first quarter of the arrivals and of the last.
// It is zero for a queue that did not grow.
type queueGrowth struct{ first, last float64 }

func (g queueGrowth) grew() bool { return g != queueGrowth{} }

// add pools another repeat's spans. Of queues that grew, it keeps the one that ended with the longest wait.
func (s *spans) add(other spans) {
	s.whole += other.whole
	s.inFlight += other.inFlight
	s.unmeasured = s.unmeasured.plus(other.unmeasured)
	s.steadyWindow += other.steadyWindow
	s.steady = s.steady.plus(other.steady)
	s.due += other.due
	s.sent += other.sent
	s.dueGaps += other.dueGaps
	s.sentGaps += other.sentGaps
	if other.growth.last > s.growth.last {
		s.growth = other.growth
	}
}

// spans sums up a repeat that has ended, given its end-to-end latencies.
func (s *timeSeries) spans(e2e *Histogram, outcome record.Outcome) spans {
	result := s.arrivalSpans(outcome.Unsent)
	result.stagedRange = s.stagedRange(outcome)
	if e2e.count == 0 {
		return result
	}
	result.wholeRange = timeRange{s.measuredSent.first, s.lastOutput}
	result.steadyRange = s.steadyState(e2e, outcome.FullUntil)
	s.sumUp(&result, e2e)
	return result
}

// spansWithin sums up a class's part of a repeat, over the times of the whole.
func (s *timeSeries) spansWithin(cell spans, e2e *Histogram) spans {
	result := s.arrivalSpans(0)
	result.stagedRange = cell.stagedRange
	if cell.whole > 0 {
		result.wholeRange, result.steadyRange = cell.wholeRange, cell.steadyRange
		s.sumUp(&result, e2e)
	}
	return result
}

// sumUp adds the work that was done within the ranges that result has.
func (s *timeSeries) sumUp(result *spans, e2e *Histogram) {
	start, end := result.wholeRange.first, result.wholeRange.last
	result.whole = seconds(end - start)
	result.unmeasured = s.unmeasured.between(start, end)
	result.inFlight = seconds(s.successLives) + s.otherLives.between(start, end).requests/1e6
	if steady := result.steadyRange; steady != (timeRange{}) {
		result.steadyWindow = steady.seconds()
		result.steady = s.delivered.between(steady.first, steady.last)
	}
	if s.load.Paced && !s.load.Ramped && e2e.count > 0 {
		result.growth = s.queueGrowth(e2e.least / 1e6)
	}
}

// arrivalSpans returns the spans that the offered and the sent rate come from. Only a paced load has them.
func (s *timeSeries) arrivalSpans(unsent int) spans {
	if !s.load.Paced || s.sessions+unsent <= 1 {
		return spans{}
	}
	result := spans{
		due:      s.sessionsDue.seconds(),
		dueGaps:  s.sessions - 1,
		sent:     s.sessionsSent.seconds(),
		sentGaps: s.sessions - 1,
	}
	if unsent > 0 {
		// No record has the due times of unsent requests, but they all lie within the duration.
		result.due = s.load.Duration.Seconds()
		result.dueGaps = s.sessions + unsent
	}
	return result
}

// steadyState returns when the server was under its full load, or zeros if that was too short to give a rate.
func (s *timeSeries) steadyState(e2e *Histogram, fullUntil record.Micros) timeRange {
	// The server is full one request's life after the load began, and stays so until the last send.
	full := s.allSent.first + record.Micros(e2e.Percentile(90))
	from := max(s.measuredSent.first, full)
	to := min(s.measuredSent.last, s.cancelledSent.first, cmp.Or(fullUntil, s.measuredSent.last))

	done := s.delivered.between(from, to)
	longEnough := float64(to-from) > e2e.Percentile(50)/2
	if longEnough && done.requests >= minSteadyRequests {
		return timeRange{from, to}
	}
	return timeRange{}
}

// queueGrowth finds a queue that never levels off: each quarter of the arrivals waits longer than the one before,
// by enough to rule out a busy moment. The quickest request took that many seconds.
func (s *timeSeries) queueGrowth(quickest float64) queueGrowth {
	var waits [4]float64
	var arrivedBefore, waitedBefore float64
	quarter := (s.sessionsDue.last - s.sessionsDue.first) / 4
	for i := range waits {
		end := s.sessionsDue.first + record.Micros(i+1)*quarter
		if i == len(waits)-1 {
			end = s.sessionsDue.last + s.arrived.step // far enough for the last arrival to count in full
		}
		arrived := s.arrived.at(end) - arrivedBefore
		waited := s.waited.at(end) - waitedBefore
		arrivedBefore += arrived
		waitedBefore += waited

		waits[i] = waited / arrived / 1e6
		tooFew := arrived < 1.5
		levelledOff := i > 0 && waits[i] <= waits[i-1]
		if tooFew || levelledOff {
			return queueGrowth{}
		}
	}
	leastGrowth := max(0.02*s.sessionsDue.seconds(), quickest, 0.05)
	if waits[3]-waits[0] < leastGrowth {
		return queueGrowth{}
	}
	return queueGrowth{first: waits[0], last: waits[3]}
}
