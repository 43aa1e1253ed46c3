// Package load drives sessions through a transport at a pace, and emits a
// record of each request. It knows nothing of HTTP, files or engines.
package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/record"
)

// A Job is one repeat of one cell.
type Job struct {
	Transport Transport
	// Ready, if set, is called once the first requests are built. The load starts when it returns.
	Ready func()
	// Started, if set, is told the moment that the records' times count from.
	Started func(time.Time)
	// Count, if set, counts the tokens of a reply that came with no usage.
	Count func(string) int

	// Concurrency is the number of slots: all kept busy in a closed loop, a cap (0 for none) in an open one.
	Concurrency int
	// The measured part follows the warm-up without a break, unless Pause is set.
	Warmup, Measured Phase
	// Pause, if set, is called between them, on the goroutine that calls emit. By then every request of the warm-up
	// has ended, and its record has been emitted. The measured part begins when Pause returns.
	Pause func()
}

// A Phase sends until either limit that it has is reached. With neither it sends nothing.
type Phase struct {
	Source   Source
	Schedule pace.Schedule // nil in a closed loop
	Requests int           // a session counts as one
	Duration time.Duration
}

// Gauges show a running job to another goroutine.
type Gauges struct {
	InFlight atomic.Int64
	Tokens   atomic.Int64 // output so far: estimated while a reply streams, corrected at its end
}

type runner struct {
	Job
	traits  Traits
	gauges  *Gauges
	fail    func(error)
	start   time.Time
	tickets *tickets
	records chan *record.Record // nil asks for the pause
	resumed chan struct{}       // closed when the pause is over
	workers sync.WaitGroup
	serving sync.WaitGroup // the open loop's tickets in the hands of workers
}

// Run sends the job's load and waits for the replies. It calls emit from one
// goroutine, in the order that requests end; an error from emit stops the job.
// When ctx ends, requests in flight are recorded as cancelled.
func Run(ctx context.Context, job Job, gauges *Gauges, emit func(*record.Record) error) (record.Outcome, error) {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &runner{
		Job:     job,
		traits:  job.Transport.Traits(),
		gauges:  gauges,
		fail:    stop,
		records: make(chan *record.Record, 256),
		resumed: make(chan struct{}),
	}
	r.tickets = newTickets(running, stop, job)
	if job.Ready != nil {
		job.Ready()
	}
	r.start = time.Now()
	if job.Started != nil {
		job.Started(r.start)
	}
	stalls := watchStalls(running)

	var outcome record.Outcome
	go func() {
		if job.Measured.Schedule == nil {
			r.closedLoop(running)
		} else if err := r.openLoop(running); err != nil {
			stop(err)
		}
		r.workers.Wait()
		close(r.records)
	}()
	var health health
	for rec := range r.records {
		if rec == nil {
			job.Pause()
			close(r.resumed)
			continue
		}
		if err := emit(rec); err != nil {
			stop(err)
		}
		if outcome.Stopped == "" {
			if outcome.Stopped = health.giveUp(rec, gauges); outcome.Stopped != "" {
				stop(nil)
			}
		}
	}
	outcome.Unsent, outcome.Interrupted, outcome.Stalled = r.tickets.unsent, ctx.Err() != nil, stalls.share()
	if outcome.Interrupted || outcome.Stopped != "" {
		return outcome, nil
	}
	return outcome, context.Cause(running)
}

func (r *runner) since(t time.Time) record.Micros { return record.From(t.Sub(r.start)) }

// pause has Job.Pause called behind the records that wait to be emitted, and returns when it has.
func (r *runner) pause() {
	r.records <- nil
	<-r.resumed
}

// closedLoop keeps every slot busy.
func (r *runner) closedLoop(ctx context.Context) {
	var warming sync.WaitGroup
	warmed := make(chan struct{})
	warming.Add(r.Concurrency)
	r.tickets.held = r.Pause != nil
	for range r.Concurrency {
		r.workers.Go(func() {
			w := r.newWorker(ctx)
			defer w.close()
			if w.keepBusy(); r.Pause != nil {
				warming.Done()
				<-warmed
				w.keepBusy()
			}
		})
	}
	if r.Pause != nil {
		warming.Wait()
		r.pause()
		r.tickets.held, r.tickets.current, r.tickets.began = false, r.tickets.measured, time.Since(r.start)
		close(warmed)
	}
}

// keepBusy sends one request after another, while there are tickets.
func (w *worker) keepBusy() {
	for free := time.Now(); ; {
		t, ok := w.tickets.at(time.Since(w.start))
		if !ok {
			return
		}
		t.due = free.Sub(w.start)
		free = w.serve(t)
	}
}

// openLoop hands each request to an idle worker when it is due, and adds a
// worker when all are busy, so that a slow server does not slow the load.
func (r *runner) openLoop(ctx context.Context) error {
	alarm, err := newAlarm(ctx)
	if err != nil {
		return err
	}
	defer alarm.close()
	idle := make(chan ticket)
	defer close(idle)
	var workers int
	var blocked time.Duration // until when the cap last held the schedule up
	for {
		t, ok := r.tickets.scheduled(blocked)
		if !ok || !alarm.until(r.start.Add(t.due)) {
			return nil
		}
		if end, bounded := r.tickets.end(); bounded && time.Since(r.start) > end+time.Second {
			r.tickets.abandon() // the client itself is hopelessly behind
			return nil
		}
		if r.Pause != nil && t.first() {
			r.serving.Wait()
			r.pause()
			t.due = time.Since(r.start)
			r.tickets.began = t.due
		}
		r.serving.Add(1)
		t.held = max(0, blocked-t.due)
		select {
		case idle <- t:
			continue
		default:
		}
		if workers < r.Concurrency || r.Concurrency == 0 {
			workers++
			r.workers.Go(func() {
				w := r.newWorker(ctx)
				defer w.close()
				for open := true; open; t, open = <-idle {
					w.serve(t)
					r.serving.Done()
				}
			})
			continue
		}
		t.capped = true
		var timeUp <-chan time.Time
		if end, bounded := r.tickets.end(); bounded && !t.first() {
			timeUp = time.After(end - time.Since(r.start))
		}
		select {
		case idle <- t:
			if blocked = time.Since(r.start); t.first() {
				r.tickets.began = blocked // a wait behind the warm-up is not the measured part's
			}
		case <-timeUp:
			r.tickets.abandon()
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}
