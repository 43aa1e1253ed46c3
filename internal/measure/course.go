package measure

import (
	"cmp"
	"math"

	"github.com/inferbench/inferbench/internal/record"
)

// A course follows one repeat through time.
type course struct {
	load LoadSpec

	due, sent, all   extent        // of the measured requests; of every send, the warm-up's too
	begun, cancelled extent        // the sends of first turns; of requests that were cut off
	end              record.Micros // the last token
	count            int

	// Successful work as it was delivered, the warm-up's too: it loads the server just the same.
	delivered delivery
	// The output of the warm-up and of cancelled requests. The time that it takes from the measured ones is not idle.
	beside delivery
	failed accrual
	last   record.Micros // the end of any request
	busy   accrual       // request-microseconds in flight
	// By due time: how many succeeded, and how long they waited for their first output.
	arrived, waited accrual
}

type extent struct{ first, last record.Micros }

func (e *extent) include(t record.Micros) { e.first, e.last = min(e.first, t), max(e.last, t) }
func (e extent) seconds() float64         { return seconds(max(0, e.last-e.first)) }

func seconds(t record.Micros) float64 { return float64(t) / 1e6 }

func newCourse(load LoadSpec) *course {
	empty := extent{first: math.MaxInt64}
	return &course{load: load, due: empty, sent: empty, all: empty, begun: empty, cancelled: empty}
}

func (c *course) add(r *record.Record) {
	c.all.include(r.Sent)
	c.busy.add(r.Sent, r.End, float64(r.End-r.Sent))
	c.deliver(r)
	if c.last = max(c.last, r.End); r.Error != "" && r.Error != record.Cancelled {
		c.failed.add(r.End, r.End, 1)
	}
	if r.Warmup {
		return
	}
	c.sent.include(r.Sent)
	if r.Turn <= 1 { // later turns follow replies, not the schedule
		c.count++
		c.due.include(r.Due)
		c.begun.include(r.Sent)
	}
	switch r.Error {
	case "":
		c.end = max(c.end, r.End)
		if r.Turn <= 1 {
			c.arrived.add(r.Due, r.Due, 1)
			c.waited.add(r.Due, r.Due, float64(cmp.Or(r.First, r.End)-r.Due))
		}
	case record.Cancelled:
		c.cancelled.include(r.Sent)
	default:
		last := r.First
		for _, gap := range r.Gaps {
			last += gap
		}
		c.end = max(c.end, last)
	}
}

func (c *course) deliver(r *record.Record) {
	done := work{1, float64(r.Input), float64(r.Output)}
	streaming := r.Sent
	if len(r.Gaps) > 0 {
		streaming = r.First
	}
	switch {
	case r.Error == record.Cancelled && r.AskedOutput > 0:
		part := min(1, done.output/float64(r.AskedOutput))
		c.beside.add(streaming, r.End, work{part, part * done.input, done.output})
		return
	case r.Error != "":
		return
	case r.Warmup:
		c.beside.add(streaming, r.End, done)
	}
	// A closed loop holds as much unfinished work at the window's end as at its
	// start, so a request counts over its whole life. An open loop's queue may
	// grow, and waiting is not work: there it counts while its tokens come.
	from := r.Sent
	if c.load.Paced {
		from = cmp.Or(r.First, r.End)
	}
	c.delivered.add(from, r.End, done)
}

// spans are a repeat's stretches of time, in seconds, and the work in them. Repeats pool by adding them up.
type spans struct {
	whole, busy       float64
	beside            work    // in the whole span, but of no measured success
	window            float64 // the steady state
	steady            work
	due, sent         float64 // first to last due time, and send
	dueGaps, sentGaps int
	growth            growth
}

// growth is how the mean wait changed from the first quarter of the arrivals to the last, in seconds. Zero is a queue that held.
type growth struct{ first, last float64 }

func (s *spans) add(o spans) {
	s.whole += o.whole
	s.busy += o.busy
	s.window += o.window
	s.beside, s.steady = s.beside.plus(o.beside), s.steady.plus(o.steady)
	s.due += o.due
	s.sent += o.sent
	s.dueGaps += o.dueGaps
	s.sentGaps += o.sentGaps
	if o.growth.last > s.growth.last {
		s.growth = o.growth
	}
}

func (c *course) spans(latency *Histogram, o record.Outcome) (s spans) {
	unsent := o.Unsent
	if c.load.Paced && c.count+unsent > 1 {
		s.due, s.dueGaps = c.due.seconds(), c.count-1
		s.sent, s.sentGaps = c.begun.seconds(), c.count-1
		if unsent > 0 {
			s.due, s.dueGaps = c.load.Duration.Seconds(), c.count+unsent
		}
	}
	if latency.count == 0 {
		return s
	}
	s.whole = seconds(c.end - c.sent.first)
	s.beside = c.beside.between(c.sent.first, c.end)
	s.busy = c.busy.between(c.sent.first, c.end) / 1e6
	// The server is full one request's life after the load began, and stays so until the last send.
	from, to := max(c.sent.first, c.all.first+record.Micros(latency.Percentile(90))), min(c.sent.last, c.cancelled.first, cmp.Or(o.FullUntil, c.sent.last))
	// A window of only a few requests would show where its edges fell, and not a rate.
	if steady := c.delivered.between(from, to); float64(to-from) > latency.Percentile(50)/2 && steady.requests >= 5 {
		s.window, s.steady = seconds(to-from), steady
	}
	if c.load.Paced && !c.load.Ramped {
		s.growth = c.growth(latency.least / 1e6)
	}
	return s
}

// growth finds a queue that never levels off: each quarter of the arrivals waits
// longer than the one before, by enough to rule out a busy moment.
func (c *course) growth(service float64) growth {
	var waits [4]float64
	quarter := (c.due.last - c.due.first) / 4
	var arrived, waited float64
	for i := range waits {
		end := c.due.first + record.Micros(i+1)*quarter
		if i == len(waits)-1 {
			end = c.due.last + c.arrived.step
		}
		n, sum := c.arrived.at(end)-arrived, c.waited.at(end)-waited
		arrived, waited = arrived+n, waited+sum
		if waits[i] = sum / n / 1e6; n < 1.5 || i > 0 && waits[i] <= waits[i-1] {
			return growth{}
		}
	}
	if waits[3]-waits[0] < max(0.02*c.due.seconds(), service, 0.05) {
		return growth{}
	}
	return growth{waits[0], waits[3]}
}
