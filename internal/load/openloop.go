package load

import (
	"context"
	"sync"
	"time"
)

// hopelessLag is how long after the measured part's end the client may still be sending what was due within it.
const hopelessLag = time.Second

// A dispatcher hands the tickets of an open loop to workers.
type dispatcher struct {
	*runner
	ctx     context.Context
	idle    chan *ticket   // idle workers wait on it
	started int            // the number of workers
	serving sync.WaitGroup // the tickets in the hands of workers
	blocked time.Duration  // until when the cap last held the schedule up
	woke    time.Duration  // when it last came back from waiting for a due time
}

// openLoop hands each request to a worker when it is due, whether or not the earlier ones have ended.
func (r *runner) openLoop(ctx context.Context) {
	alarm, err := newAlarm(ctx)
	if err != nil {
		r.fail(err)
		return
	}
	defer alarm.close()
	d := &dispatcher{runner: r, ctx: ctx, idle: make(chan *ticket)}
	defer close(d.idle)
	for {
		t, ok := r.tickets.scheduled(d.blocked)
		if !ok || !alarm.until(r.start.Add(t.due)) {
			return
		}
		end, bounded := r.tickets.end()
		if bounded && time.Since(r.start) > end+hopelessLag {
			r.tickets.abandon()
			return
		}
		if r.Pause != nil && t.first() {
			d.serving.Wait()
			r.pause()
			r.tickets.restart(t, time.Since(r.start))
		}
		if !d.dispatch(t) {
			return
		}
	}
}

// dispatch gives a ticket to an idle worker. When all are busy it adds one, so that a slow server does not slow
// the load, unless the cap forbids that. It reports false if the loop is over.
func (d *dispatcher) dispatch(t *ticket) bool {
	d.serving.Add(1)
	if t.due > max(d.blocked, d.woke) {
		d.woke = time.Since(d.start)
	}
	// What fell due while the client overslept may then queue at the cap. Only the queueing is the cap's doing.
	t.late = max(0, d.woke-t.due)
	t.held = max(0, d.blocked-t.due-t.late)
	select {
	case d.idle <- t:
		return true
	default:
	}
	if d.Concurrency == 0 || d.started < d.Concurrency {
		d.startWorker(t)
		return true
	}
	return d.awaitSlot(t)
}

// startWorker starts a worker that serves a ticket, and then any that come while it is idle.
func (d *dispatcher) startWorker(first *ticket) {
	d.started++
	d.workers.Go(func() {
		w := d.newWorker(d.ctx)
		defer w.close()
		w.serve(first)
		d.serving.Done()
		for t := range d.idle {
			w.serve(t)
			d.serving.Done()
		}
	})
}

// awaitSlot holds a ticket until a worker is free. It reports false if the measured part or the job ends first.
func (d *dispatcher) awaitSlot(t *ticket) bool {
	t.capped = true
	var timeUp <-chan time.Time
	end, bounded := d.tickets.end()
	if bounded && !t.first() {
		timeUp = time.After(end - time.Since(d.start))
	}
	first, due := t.first(), t.due // The ticket is the worker's once it is handed over.
	select {
	case d.idle <- t:
		d.blocked = time.Since(d.start)
		if first {
			d.tickets.began += d.blocked - due // a wait behind the warm-up is not the measured part's
		}
		return true
	case <-timeUp:
		d.tickets.abandon()
		return false
	case <-d.ctx.Done():
		return false
	}
}
