package load

import (
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/record"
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
	branches sync.WaitGroup // the steps that run beside the slot's own worker

	mu           sync.Mutex
	session      Session
	left         int           // requests that have yet to succeed
	began, ended record.Micros // the first send, and the latest end
	free         time.Time     // when the latest branch ended
}

func (s *sharedSession) next(last workload.Reply) []workload.Step {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session.Next(last)
}

// account gives the session's duration to the record of the request that completes it.
func (s *sharedSession) account(rec *record.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if rec.SessionRequests > 0 {
		s.left = rec.SessionRequests
		s.began = rec.Sent
	}
	if rec.Error != "" {
		return
	}
	s.ended = max(s.ended, rec.End)
	s.left--
	if s.left == 0 {
		rec.SessionTime = max(1, s.ended-s.began)
	}
}

// endBranch returns when the latest of the branches so far ended.
func (s *sharedSession) endBranch(at time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.After(s.free) {
		s.free = at
	}
	return s.free
}

// serve sends a ticket's request and all that follow from it. It returns when the slot fell free.
func (w *worker) serve(t *ticket) time.Time {
	if t.capped {
		t.admit(time.Since(w.start))
	}
	free := w.follow(t)
	if t.session == nil {
		return free
	}
	t.session.branches.Wait()
	return t.session.endBranch(free)
}

// follow sends a ticket's request, and then the first of the steps that follow from each reply.
// It leaves the others to branches.
func (w *worker) follow(t *ticket) time.Time {
	for {
		free, ok := w.send(t)
		if !ok || !t.step.Continues {
			return free
		}
		t, ok = w.nextStep(t, free)
		if !ok {
			return free
		}
	}
}

// nextStep tells the session of a reply, and returns the ticket that this worker is to send next, once it is due.
func (w *worker) nextStep(t *ticket, replied time.Time) (*ticket, bool) {
	steps := t.session.next(w.reply.forSession(&t.step, replied.Sub(w.start)-t.due))
	if len(steps) == 0 {
		return nil, false
	}
	for _, step := range steps[1:] {
		w.branch(t, step, replied)
	}
	return w.await(t, steps[0], replied)
}

// branch has another worker send a step, and what follows from it.
func (w *worker) branch(previous *ticket, step workload.Step, replied time.Time) {
	previous.session.branches.Go(func() {
		other := w.spare.take()
		if other == nil {
			other = w.newWorker(w.ctx)
		}
		defer w.spare.put(other)
		if t, ok := other.await(previous, step, replied); ok {
			t.session.endBranch(other.backOff(other.follow(t)))
		}
	})
}

// spareWorkers keep their connections open from one branch to the next.
type spareWorkers struct {
	mu   sync.Mutex
	idle []*worker
}

// take returns nil if none is idle.
func (s *spareWorkers) take() *worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return nil
	}
	w := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return w
}

func (s *spareWorkers) put(w *worker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, w)
}

func (s *spareWorkers) close() {
	for w := s.take(); w != nil; w = s.take() {
		w.close()
	}
}

// await prepares the step that follows a reply, and waits until it is due. It reports false if it is not to be sent.
func (w *worker) await(previous *ticket, step workload.Step, replied time.Time) (*ticket, bool) {
	t, err := prepareStep(w.Transport, step)
	if err != nil {
		w.fail(err)
		return nil, false
	}
	t.session = previous.session
	t.index = previous.index
	t.warmup = previous.warmup
	t.until = previous.until
	t.due = replied.Sub(w.start) + step.Delay
	if t.until > 0 && t.due >= t.until {
		// The session is still waiting when its phase ends, and keeps its slot until then.
		sleep(w.ctx, t.until-time.Since(w.start))
		return nil, false
	}
	sleep(w.ctx, t.due-time.Since(w.start))
	return t, true
}
