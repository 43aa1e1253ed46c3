// Package load drives sessions through a transport at a pace, and emits a
// record of each request. It knows nothing of HTTP, files or engines.
package load

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/spend"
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
	// Tab, if set, is charged for each request. Once it refuses one, no more are sent, and those under way end.
	Tab *spend.Tab
	// Prices are those of the classes of a mix that do not have the tab's.
	Prices map[string]spend.Price
	// KeepReplies gives every measured request's record its Reply. Otherwise only those have one whose reply is
	// to be checked against a reference, tools or a format.
	KeepReplies bool

	// Concurrency is the number of slots, each of which holds one session. A closed loop keeps them all busy.
	// In an open loop it is a cap, and 0 is no cap.
	Concurrency int
	// The measured part follows the warm-up without a break, unless Pause is set.
	Warmup, Measured Phase
	// StageStarts are the times after the measured part's start at which its stages begin. It then needs a duration.
	StageStarts []time.Duration
	// Pause, if set, is called between them, on the goroutine that calls emit. By then every request of the warm-up
	// has ended, and its record has been emitted. The measured part begins when Pause returns.
	Pause func()
	// Hopeless, if set, is shown each record. Once it reports true no session is started, and those under way end.
	Hopeless func(*record.Record) bool
}

// A Phase is the warm-up or the measured part. It ends when it reaches its number of requests or its duration.
// A limit of 0 is no limit, and a phase that has neither sends nothing.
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

// A runner is what the goroutines of one running job share.
type runner struct {
	Job
	traits  Traits
	gauges  *Gauges
	fail    func(error) // stops the job
	start   time.Time
	tickets *tickets
	records chan *record.Record // nil asks for the pause
	resumed chan struct{}       // closed when the pause is over
	workers sync.WaitGroup
	spare   spareWorkers
	// hopeless belongs to the goroutine that emits.
	hopeless bool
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
		tickets: newTickets(running, stop, job),
		records: make(chan *record.Record, 256),
		resumed: make(chan struct{}),
	}
	if job.Ready != nil {
		job.Ready()
	}
	r.start = time.Now()
	if job.Started != nil {
		job.Started(r.start)
	}
	stalls := watchStalls(running, r.start)

	go r.sendAll(running)
	stopped := r.emitAll(emit)

	outcome := record.Outcome{
		Unsent:      r.tickets.unsent,
		Stopped:     stopped,
		Interrupted: ctx.Err() != nil,
		Hopeless:    r.hopeless,
		Spent:       job.Tab.Account(),
		Started:     r.start.UTC(),
	}
	outcome.Stalled, outcome.Pauses = stalls.end()
	if outcome.Interrupted || outcome.Stopped != "" {
		return outcome, nil
	}
	return outcome, context.Cause(running)
}

// sendAll sends both phases, and closes the channel of records when the last request has ended.
func (r *runner) sendAll(ctx context.Context) {
	if r.Measured.Schedule == nil {
		r.closedLoop(ctx)
	} else {
		r.openLoop(ctx)
	}
	r.workers.Wait()
	r.spare.close()
	close(r.records)
}

// emitAll passes every record to emit. If the records show that sending more is pointless, it stops the job and
// returns the reason.
func (r *runner) emitAll(emit func(*record.Record) error) string {
	var health health
	var stopped string
	for rec := range r.records {
		if rec == nil {
			r.Pause()
			close(r.resumed)
			continue
		}
		if err := emit(rec); err != nil {
			r.fail(err)
		}
		if r.Hopeless != nil && r.Hopeless(rec) {
			r.hopeless = true
			r.tickets.withdraw()
		}
		if stopped != "" {
			continue
		}
		stopped = cmp.Or(health.reasonToStop(rec, r.gauges), r.quotaSpent(rec))
		if stopped != "" {
			r.fail(nil) // the outcome has the reason, so it is no error
		}
	}
	return stopped
}

// pause waits until the records so far have been emitted, and Job.Pause has been called and has returned.
func (r *runner) pause() {
	r.records <- nil
	<-r.resumed
}

// since converts a moment to the time that records give it.
func (r *runner) since(t time.Time) record.Micros { return record.From(t.Sub(r.start)) }
