package load

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/workload"
)

// A ticket is a request that is ready to send.
type ticket struct {
	index   int // the session's, in its phase
	warmup  bool
	session *sharedSession // nil if nothing follows the first request
	step    workload.Step
	call    Call
	until   time.Duration // no later step starts after this; 0 for no limit

	due, held time.Duration
	capped    bool // it waits for a slot, and so is held until a worker takes it
}

// first reports whether t begins the measured part.
func (t ticket) first() bool { return t.index == 0 && !t.warmup }

// tickets deals out the warm-up's requests, then the measured ones.
type tickets struct {
	mu       sync.Mutex
	current  *feed
	measured *feed
	began    time.Duration // the current phase's start
	unsent   int
	held     bool // the measured part may not begin yet
}

func newTickets(ctx context.Context, fail func(error), job Job) *tickets {
	t := &tickets{current: startFeed(ctx, fail, job, job.Warmup), measured: startFeed(ctx, fail, job, job.Measured)}
	<-t.current.primed
	<-t.measured.primed
	return t
}

// at returns the ticket for a slot that is free at now, in a closed loop.
func (t *tickets) at(now time.Duration) (ticket, bool) {
	return t.next(func() time.Duration { return now })
}

// scheduled returns the next ticket of an open loop, whose cap held it up until blocked.
func (t *tickets) scheduled(blocked time.Duration) (ticket, bool) {
	return t.next(func() time.Duration {
		if t.current != t.measured {
			return max(t.current.Schedule(), blocked) // the warm-up leaves no backlog
		}
		return t.began + t.current.Schedule()
	})
}

func (t *tickets) next(when func() time.Duration) (ticket, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		due := when()
		if t.current.covers(due - t.began) {
			next, ok := t.current.take()
			next.due, next.warmup = due, t.current != t.measured
			if t.current.Duration > 0 {
				next.until = t.began + t.current.Duration
			}
			return next, ok
		}
		if t.current == t.measured || t.held {
			return ticket{}, false
		}
		t.current, t.began = t.measured, due
	}
}

// end returns when the measured part's duration is up, once that is known. Only the open loop's dispatcher calls it, and abandon.
func (t *tickets) end() (time.Duration, bool) {
	return t.began + t.measured.Duration, t.current == t.measured && t.measured.Duration > 0
}

// abandon counts the ticket in hand, and the rest of the schedule, as unsent.
func (t *tickets) abandon() {
	for t.unsent = 1; t.measured.covers(t.measured.Schedule()); t.measured.taken++ {
		t.unsent++
	}
}

// A feed builds and encodes a phase's requests ahead of their time, but only
// so far ahead: memory follows concurrency.
type feed struct {
	Phase
	taken  int
	ready  chan ticket
	primed chan struct{} // closed once the feed is as far ahead as it goes
}

const (
	aheadCount = 64 // beyond one for each slot
	aheadBytes = 24 << 20
)

func startFeed(ctx context.Context, fail func(error), job Job, phase Phase) *feed {
	f := &feed{Phase: phase, primed: make(chan struct{})}
	count := phase.Requests
	if count == 0 && phase.Duration > 0 {
		count = math.MaxInt
	}
	go func() {
		prime := sync.OnceFunc(func() { close(f.primed) })
		defer prime()
		for i := 0; i < count; i++ {
			t, err := prepare(job.Transport, phase.Source, i)
			if err != nil {
				fail(err)
				break
			}
			if f.ready == nil {
				f.ready = make(chan ticket, min(job.Concurrency+aheadCount, aheadBytes/max(1, t.call.Size())+1))
				defer close(f.ready)
			}
			if len(f.ready) == cap(f.ready) {
				prime()
			}
			select {
			case f.ready <- t:
			case <-ctx.Done():
				return
			}
		}
	}()
	return f
}

// prepare returns the ticket of a session's first request.
func prepare(transport Transport, source Source, index int) (ticket, error) {
	session, err := source(index)
	if err != nil {
		return ticket{}, err
	}
	t, err := prepareStep(transport, session.First())
	if err != nil {
		return ticket{}, err
	}
	t.index = index
	if t.step.Continues {
		t.session = &sharedSession{session: session}
	}
	return t, nil
}

func prepareStep(transport Transport, step workload.Step) (ticket, error) {
	call, err := transport.Prepare(step.Request)
	if err != nil {
		return ticket{}, err
	}
	step.Messages = nil // the call has them, and they may be large
	return ticket{step: step, call: call}, nil
}

// covers reports whether the phase has a request for that time after its start.
func (f *feed) covers(offset time.Duration) bool {
	return f.ready != nil && (f.Requests == 0 || f.taken < f.Requests) && (f.Duration == 0 || offset < f.Duration)
}

func (f *feed) take() (ticket, bool) {
	f.taken++
	t, ok := <-f.ready
	return t, ok
}
