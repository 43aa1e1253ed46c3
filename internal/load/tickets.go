package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/workload"
)

// A ticket is a request that is ready to send. It is passed by pointer, since copies in each call would double
// the stack of every worker, and belongs to one goroutine at a time.
type ticket struct {
	index    int // the session's, in its phase
	warmup   bool
	session  *sharedSession // nil for a request that stands alone
	step     workload.Step
	call     Call
	unforced bool          // the request's tools or format let the reply end early
	fields   api.Fields    // those of such a request, which its reply is checked against
	until    time.Duration // no later step starts after this; 0 for no limit

	due    time.Duration // after the job's start
	late   time.Duration // how long the client slept on after that
	held   time.Duration // how long the cap then kept it waiting
	capped bool          // it waits for a slot, so the worker that takes it works out held
}

// first reports whether t begins the measured part.
func (t *ticket) first() bool { return t.index == 0 && !t.warmup }

// admit notes that a capped ticket got a slot at now.
func (t *ticket) admit(now time.Duration) {
	if !t.first() {
		t.held = now - t.due - t.late
		return
	}
	// A wait behind the warm-up is not the measured part's, so all of that is put off by it.
	if t.until > 0 {
		t.until += now - t.due
	}
	t.due = now
	t.held = 0
}

// tickets deals out the warm-up's requests, then the measured ones.
type tickets struct {
	mu         sync.Mutex
	current    *feed
	measured   *feed
	began      time.Duration // the current phase's start
	unsent     int
	warmupOnly bool // the measured part may not begin before the pause
	// withdrawn says that no more tickets are to be dealt.
	withdrawn atomic.Bool
	// over is closed, by markOver, once the last ticket has been dealt.
	over     chan struct{}
	markOver func()
}

// newTickets returns once both phases have their first requests ready.
func newTickets(ctx context.Context, fail func(error), job Job) *tickets {
	t := &tickets{
		current:  startFeed(ctx, fail, job, job.Warmup),
		measured: startFeed(ctx, fail, job, job.Measured),
	}
	t.over = make(chan struct{})
	t.markOver = sync.OnceFunc(func() { close(t.over) })
	<-t.current.primed
	<-t.measured.primed
	return t
}

// withdraw deals no more tickets.
func (t *tickets) withdraw() {
	t.withdrawn.Store(true)
	t.markOver()
}

// at returns the ticket for a slot that is free at now, in a closed loop.
func (t *tickets) at(now time.Duration) (*ticket, bool) {
	return t.next(func() time.Duration { return now })
}

// scheduled returns the next ticket of an open loop, whose cap held it up until blocked.
func (t *tickets) scheduled(blocked time.Duration) (*ticket, bool) {
	return t.next(func() time.Duration {
		if t.current != t.measured {
			return max(t.current.Schedule(), blocked) // the warm-up leaves no backlog
		}
		return t.began + t.current.Schedule()
	})
}

// next returns the ticket that is due at the time that when gives. If the warm-up has none for that time, the
// measured part begins then, and when is asked again.
func (t *tickets) next(when func() time.Duration) (*ticket, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.withdrawn.Load() {
		return nil, false
	}
	for {
		due := when()
		if t.current.covers(due - t.began) {
			next, ok := t.current.take()
			if !ok {
				return nil, false
			}
			next.due = due
			next.warmup = t.current != t.measured
			next.until = t.deadline()
			if t.measured.taken > 0 && t.measured.taken == t.measured.Requests {
				t.markOver()
			}
			return next, true
		}
		if t.current == t.measured {
			t.markOver()
		}
		if t.current == t.measured || t.warmupOnly {
			return nil, false
		}
		t.current = t.measured
		t.began = due
	}
}

// deadline returns when the current phase's duration is up, or 0 if it has none.
func (t *tickets) deadline() time.Duration {
	if t.current.Duration > 0 {
		return t.began + t.current.Duration
	}
	return 0
}

// restart ends an open loop's pause. The measured part's first ticket was taken before that, so it becomes
// due now, and the rest of the schedule is put off by as much.
func (t *tickets) restart(first *ticket, now time.Duration) {
	t.began += now - first.due
	first.due = now
	first.until = t.deadline()
}

// beginMeasured ends a closed loop's pause. No worker may be asking for a ticket.
func (t *tickets) beginMeasured(now time.Duration) {
	t.warmupOnly = false
	t.current = t.measured
	t.began = now
}

// end returns when the measured part's duration is up. It reports false if there is no duration, or if the measured
// part has not begun. Like abandon it takes no lock, because an open loop has only one goroutine that takes tickets.
func (t *tickets) end() (time.Duration, bool) {
	bounded := t.current == t.measured && t.measured.Duration > 0
	return t.began + t.measured.Duration, bounded
}

// abandon counts the ticket in hand, and the rest of the schedule, as unsent.
func (t *tickets) abandon() {
	t.unsent = 1
	for t.measured.covers(t.measured.Schedule()) {
		t.unsent++
		t.measured.taken++
	}
}
