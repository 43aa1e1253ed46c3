package trial

import (
	"context"
	"time"

	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/target"
)

// probePause keeps a server that fails many requests, and lives, from being asked for its health after each.
const probePause = 250 * time.Millisecond

// A healthWatch asks a server for its health after it has failed a request, and stops the load if it is dead.
type healthWatch struct {
	stopLoad context.CancelFunc
	failed   chan struct{} // holds one while a failure has not been followed by a probe
	done     chan struct{}
	dead     bool // may be read once done is closed
}

// watchHealth also returns the context to send the load under.
func watchHealth(ctx context.Context, t target.Target) (context.Context, *healthWatch) {
	loading, stopLoad := context.WithCancel(ctx)
	w := &healthWatch{stopLoad: stopLoad, failed: make(chan struct{}, 1), done: make(chan struct{})}
	prober, canProbe := t.(target.Prober)
	if !canProbe {
		close(w.done)
		return loading, w
	}
	go func() {
		defer close(w.done)
		for range w.failed {
			if prober.Dead(ctx) {
				w.dead = true
				stopLoad()
				return
			}
			select {
			case <-loading.Done():
			case <-time.After(probePause):
			}
		}
	}()
	return loading, w
}

func (w *healthWatch) add(r *record.Record) {
	class := r.Class()
	if class != record.ServerFault && class != record.BadReply && class != record.Unreachable {
		return
	}
	select {
	case w.failed <- struct{}{}:
	default:
	}
}

// end waits for the last failure's probe, so that a death is laid to the cell in which it happened.
func (w *healthWatch) end(ctx context.Context, outcome *results.Outcome) {
	w.stopLoad()
	close(w.failed)
	<-w.done
	if w.dead && ctx.Err() == nil {
		outcome.Interrupted = false
		outcome.Stopped = "the server died"
	}
}
