// Package sim is a simulated OpenAI-compatible engine, for the demo and for tests.
//
// It runs no model. It reproduces what shapes a real engine's timing (continuous
// batching, chunked prefill, a queue and a prefix cache) and follows vLLM on the
// wire. A whitespace-separated word is one token and an image is 256; the chat
// template adds two for each message and one to open the reply.
package sim

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// An Engine is the simulated server's http.Handler.
type Engine struct {
	cfg     Config
	routes  http.Handler
	started time.Time     // zero on the scheduler's timeline
	work    chan struct{} // wakes an idle loop
	stop    context.CancelFunc
	stopped chan struct{}

	mu    sync.Mutex // guards sched and the progress of its sequences
	sched *scheduler
}

// New starts an engine, which runs until Close. It panics if cfg fails Validate.
func New(cfg Config) *Engine {
	if err := cfg.Validate(); err != nil {
		panic(fmt.Errorf("sim: %w", err))
	}
	ctx, stop := context.WithCancel(context.Background())
	e := &Engine{
		cfg:     cfg,
		started: time.Now(),
		work:    make(chan struct{}, 1),
		stop:    stop,
		stopped: make(chan struct{}),
		sched:   newScheduler(cfg),
	}
	e.routes = e.newRoutes()
	go e.run(ctx)
	return e
}

// Close stops the engine, and fails the requests in flight and all later ones.
// It may be called more than once.
func (e *Engine) Close() {
	e.stop()
	<-e.stopped
}

// run plays the scheduler's timeline against the clock.
func (e *Engine) run(ctx context.Context) {
	defer close(e.stopped)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		e.mu.Lock()
		end, busy := e.sched.begin()
		e.mu.Unlock()
		if !busy {
			select {
			case <-e.work:
			case <-ctx.Done():
			}
			continue
		}
		timer.Reset(end - time.Since(e.started))
		select {
		case <-timer.C:
			e.mu.Lock()
			e.sched.finish()
			e.mu.Unlock()
		case <-ctx.Done():
		}
	}
}

func (e *Engine) submit(seq *sequence) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	signal(e.work)
	return e.sched.submit(seq, time.Since(e.started))
}

// release frees the slot of a sequence whose client left early.
func (e *Engine) release(seq *sequence) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if seq.generated < seq.length {
		e.sched.abort(seq)
	}
}

// await blocks until seq has at least n tokens and returns how many it has.
// It reports false if the client left or the engine stopped first.
func (e *Engine) await(ctx context.Context, seq *sequence, n int) (int, bool) {
	for {
		e.mu.Lock()
		generated := seq.generated
		e.mu.Unlock()
		if generated >= n {
			return generated, true
		}
		select {
		case <-seq.progress:
		case <-ctx.Done():
			return generated, false
		case <-e.stopped:
			return generated, false
		}
	}
}
