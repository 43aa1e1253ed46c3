package load

import (
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/workload"
)

// A Session is a series of requests in which the later ones depend on replies to the earlier ones. It holds one
// slot and stays on one copy of the server. Its methods are never called at the same time.
type Session = interface {
	// First returns the request that opens the session.
	First() workload.Step
	// Next takes the reply to a step that continues, and returns the steps that follow from it. Several run side
	// by side. It is not called for a request that failed.
	Next(last workload.Reply) []workload.Step
}

// A Source returns a new session for an index, from 0. The same index always gives the same session.
type Source func(index int) (Session, error)

// A sharedSession lets the workers that run a session's steps take turns at it.
type sharedSession struct {
	mu      sync.Mutex
	session Session
}

func (s *sharedSession) next(last workload.Reply) []workload.Step {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session.Next(last)
}

// serve sends a ticket's request and all that follow from it. It returns when the slot fell free.
func (w *worker) serve(t ticket) time.Time {
	if t.capped {
		t = t.admitted(time.Since(w.start))
	}
	for {
		free, ok := w.send(t)
		if !ok || !t.step.Continues {
			return free
		}
		steps := t.session.next(w.reply.forSession())
		if len(steps) != 1 {
			return w.serveSideBySide(t, steps, free)
		}
		t, ok = w.await(t, steps[0], free)
		if !ok {
			return free
		}
	}
}

// serveSideBySide gives a worker to each of the steps that follow a reply, and returns when the last fell free.
func (w *worker) serveSideBySide(previous ticket, steps []workload.Step, replied time.Time) time.Time {
	ends := make(chan time.Time)
	for _, step := range steps {
		go func() {
			branch := w.newWorker(w.ctx)
			end := replied
			if t, ok := branch.await(previous, step, replied); ok {
				end = branch.serve(t)
			}
			branch.close()
			ends <- end
		}()
	}
	free := replied
	for range steps {
		end := <-ends
		if end.After(free) {
			free = end
		}
	}
	return free
}

// await prepares the step that follows a reply, and waits until it is due. It reports false if it is not to be sent.
func (w *worker) await(previous ticket, step workload.Step, replied time.Time) (ticket, bool) {
	t, err := prepareStep(w.Transport, step)
	if err != nil {
		w.fail(err)
		return ticket{}, false
	}
	t.session = previous.session
	t.index = previous.index
	t.warmup = previous.warmup
	t.until = previous.until
	t.due = replied.Sub(w.start) + step.Delay
	if t.until > 0 && t.due >= t.until {
		// The session is still waiting when its phase ends, and keeps its slot until then.
		sleep(w.ctx, t.until-time.Since(w.start))
		return ticket{}, false
	}
	sleep(w.ctx, t.due-time.Since(w.start))
	return t, true
}
