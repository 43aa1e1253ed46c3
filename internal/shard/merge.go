package shard

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/trial"
)

// A shard that may have started this long after the first was late, and not merely skewed.
const lateAfter = 2 * time.Second

// A merge is one repeat under way in every shard.
type merge struct {
	cell     plan.Cell
	shards   int
	sink     trial.Sink
	show     func(shard int, s trial.Status)
	release  chan struct{}   // closed when every shard is ready
	stopping context.Context // ends when the shards are to stop
	stop     func()

	mu        sync.Mutex // covers the sink too
	ready     int
	accounted int // the shards that have said what they spent
	released  time.Time
	skew      time.Duration
	stats     []shardStats
	outcome   results.Outcome
	// failure is the first shard that was lost or late, and err the sink's first error.
	failure *measure.Warning
	err     error
}

func newMerge(ctx context.Context, cell plan.Cell, shards int, sink trial.Sink, show func(int, trial.Status)) *merge {
	m := &merge{
		cell:    cell,
		shards:  shards,
		sink:    sink,
		show:    show,
		release: make(chan struct{}),
	}
	m.stopping, m.stop = context.WithCancel(ctx)
	return m
}

// read takes a shard's messages and then its records, which it moves onto the operator's time.
func (m *merge) read(index int, from *stream) error {
	var start record.Micros
	last, err := from.messages(func(news message) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if news.Started {
			start = m.started(index)
		}
		m.handle(index, news)
	})
	if err != nil {
		return err
	}
	stats := shardStats{index: index}
	for range last.Records {
		r := new(record.Record)
		line := recordLine{Record: r}
		if err := from.next(&line); err != nil {
			return err
		}
		r.Reply = line.Reply
		r.Shift(start)
		stats.add(r)
		if !m.record(r) {
			return nil
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.judgeShard(stats, *last.Outcome)
	for _, pause := range last.Outcome.Pauses {
		m.outcome.Pauses = append(m.outcome.Pauses, record.Pause{From: pause.From + start, To: pause.To + start})
	}
	return nil
}

// record reports false if the sink has failed.
func (m *merge) record(r *record.Record) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err == nil {
		m.err = m.sink.Record(r)
	}
	if m.err != nil {
		m.stop()
	}
	return m.err == nil
}

// started returns a shard's start, counted from the release. It lay between the release and this moment, both on
// the operator's clock, so no two machines' clocks are ever compared.
func (m *merge) started(index int) record.Micros {
	if m.released.IsZero() {
		return 0 // It was told to stop first.
	}
	delay := time.Since(m.released)
	m.skew = max(m.skew, delay)
	if delay > lateAfter {
		m.fail("shard_late", fmt.Sprintf("%s started up to %.1f s late", m.name(index), delay.Seconds()))
	}
	return record.From(delay / 2)
}

func (m *merge) handle(index int, news message) {
	switch {
	case news.Ready:
		m.ready++
		if m.ready == m.shards {
			m.released = time.Now()
			close(m.release)
		}
	case news.Sample != nil:
		m.sink.Sample(*news.Sample)
	case news.Status != nil:
		m.show(index, *news.Status)
	case news.Outcome != nil:
		m.addOutcome(index, *news.Outcome)
	}
}

func (m *merge) addOutcome(index int, o record.Outcome) {
	m.accounted++
	m.outcome.Spent.Add(o.Spent)
	if o.Spent.Capped {
		m.stop() // The others would go on under a lighter load than the cell's.
	}
	m.outcome.Omitted = cmp.Or(m.outcome.Omitted, o.Omitted)
	m.outcome.Address = cmp.Or(m.outcome.Address, o.Address)
	m.outcome.Unsent += o.Unsent
	m.outcome.Stalled = max(m.outcome.Stalled, o.Stalled)
	if o.Interrupted && m.stopping.Err() == nil {
		m.fail("shard_lost", m.name(index)+" was stopped by something else")
	} else if o.Stopped != "" {
		m.outcome.Stopped = fmt.Sprintf("in %s, %s", m.name(index), o.Stopped)
		m.stop()
	}
}

func (m *merge) name(index int) string { return fmt.Sprintf("shard %d of %d", index, m.shards) }

// lose notes a shard whose worker ended without its records.
func (m *merge) lose(index int, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fail("shard_lost", fmt.Sprintf("%s was lost: %v", m.name(index), cause))
}

// fail stops the other shards, whose load would now be of no use. The caller holds the lock.
func (m *merge) fail(code, message string) {
	if m.failure == nil {
		const fix = "Run again with the same --out."
		m.failure = &measure.Warning{Code: code, Verdict: measure.Invalid, Message: message, Fix: fix}
	}
	m.stop()
}

func (m *merge) warn(w measure.Warning) {
	m.outcome.Findings = append(m.outcome.Findings, results.Finding{Warning: w})
}

// end returns the repeat's outcome, once every shard has ended.
func (m *merge) end() (results.Outcome, error) {
	m.judgeEnds()
	m.outcome.Started = m.released.UTC()
	m.outcome.Shards = &results.Shards{Count: m.shards, SkewMS: float64(m.skew.Microseconds()) / 1e3}
	if m.failure != nil {
		m.warn(*m.failure)
		m.outcome.Stopped = "a shard's load is missing"
	}
	return m.outcome, m.err
}
