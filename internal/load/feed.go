package load

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/workload"
)

// A feed prepares a phase's requests ahead of their time. It keeps only a few ahead, so that memory follows the
// concurrency and not the length of the run.
type feed struct {
	Phase
	taken  int
	ready  chan *ticket  // nil if the phase has no request
	primed chan struct{} // closed once the feed is as far ahead as it goes
}

// A feed is ahead by one request for each slot and aheadCount more, or by aheadBytes if that is fewer requests.
const (
	aheadCount = 64
	aheadBytes = 24 << 20
)

func startFeed(ctx context.Context, fail func(error), job Job, phase Phase) *feed {
	f := &feed{Phase: phase, primed: make(chan struct{})}
	go f.fill(ctx, fail, job)
	return f
}

func (f *feed) fill(ctx context.Context, fail func(error), job Job) {
	markPrimed := sync.OnceFunc(func() { close(f.primed) })
	defer markPrimed()
	count := f.Requests
	if count == 0 && f.Duration > 0 {
		count = math.MaxInt
	}
	for index := range count {
		t, err := prepare(job.Transport, f.Source, index)
		if err != nil {
			fail(err)
			return
		}
		if f.ready == nil {
			// The first request's size stands for that of all.
			fitInMemory := aheadBytes/max(1, t.call.Size()) + 1
			f.ready = make(chan *ticket, min(job.Concurrency+aheadCount, fitInMemory))
			defer close(f.ready)
		}
		if len(f.ready) == cap(f.ready) {
			markPrimed()
		}
		select {
		case f.ready <- t:
		case <-ctx.Done():
			return
		}
	}
}

// prepare returns the ticket of a session's first request.
func prepare(transport Transport, source Source, index int) (*ticket, error) {
	session, err := source(index)
	if err != nil {
		return nil, err
	}
	t, err := prepareStep(transport, session.First())
	if err != nil {
		return nil, err
	}
	t.index = index
	if t.step.Continues || t.step.SessionRequests > 0 {
		t.session = &sharedSession{session: session}
	}
	return t, nil
}

func prepareStep(transport Transport, step workload.Step) (*ticket, error) {
	if step.Err != nil {
		return nil, step.Err
	}
	call, err := transport.Prepare(step.Request)
	if err != nil {
		return nil, err
	}
	t := &ticket{step: step, call: call, unforced: step.Fields.Constrained()}
	if t.unforced {
		t.fields = step.Fields
	}
	t.step.Messages, t.step.Fields = nil, nil // the call has them, and they may be large
	return t, nil
}

// covers reports whether the phase has a request for that time after its start.
func (f *feed) covers(offset time.Duration) bool {
	requestsLeft := f.Requests == 0 || f.taken < f.Requests
	timeLeft := f.Duration == 0 || offset < f.Duration
	return f.ready != nil && requestsLeft && timeLeft
}

// take returns the next ticket. It reports false if the feed was stopped.
func (f *feed) take() (*ticket, bool) {
	f.taken++
	t, ok := <-f.ready
	return t, ok
}
