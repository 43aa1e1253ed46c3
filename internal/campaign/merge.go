package campaign

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/secret"
)

// A merge is one repeat under way in every shard. Its lock covers the crowd and the trial too.
type merge struct {
	*crowd
	trial  *trial
	repeat int
	emit   func(*record.Record) error

	mu       sync.Mutex
	waiting  int           // the shards that are not yet ready
	release  chan struct{} // closed when there are none
	released time.Time
	stopping context.Context // ends when the shards are told to stop
	stop     func()
	statuses []Status
	outcome  record.Outcome
	conducts []conduct
	err      error // the first
}

// send runs a repeat, or with no shards only meets the server. It returns when each shard has ended or been lost.
func (w *crowd) send(ctx context.Context, t *trial, salt string, emit func(*record.Record) error, repeat int) (record.Outcome, error) {
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	count := max(1, w.shards)
	m := &merge{crowd: w, trial: t, repeat: repeat, emit: emit, waiting: count, release: make(chan struct{}), stopping: stopping, stop: stop, statuses: make([]Status, count)}
	orders := make([]shardOrder, count)
	for i := range orders {
		orders[i] = w.order(t.cell, i, salt)
	}
	var shards sync.WaitGroup
	for i := range count {
		order := orders[i]
		shards.Go(func() {
			if err := m.follow(i, order); err != nil {
				for _, value := range w.luggage.secrets {
					err = errors.New(strings.ReplaceAll(err.Error(), value, secret.Redacted))
				}
				m.fail(shardError{"shard_lost", fmt.Errorf("shard %d of %d was lost: %w", i, count, err)})
			}
		})
	}
	shards.Wait()
	m.judgeEnds()
	if lost, ok := errors.AsType[shardError](m.err); ok && w.shards == 0 {
		return m.outcome, errors.Unwrap(lost.error)
	}
	return m.outcome, m.err
}

// fail stops the other shards, whose load would now be of no use.
func (m *merge) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = cmp.Or(m.err, err)
	m.stop()
}

// follow talks to one shard. A stop is only asked for, so that its records still come.
func (m *merge) follow(index int, order shardOrder) error {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(m.stopping))
	defer cancel(nil)
	silence := time.AfterFunc(silenceLimit, func() { cancel(errors.New("it fell silent")) })
	defer silence.Stop()
	stdin, words := io.Pipe()
	defer stdin.Close()
	go m.speak(ctx, words, order)

	news, stdout := io.Pipe()
	member, ended := m.members[index], make(chan error, 1)
	go func() {
		ended <- member.Machine.Exec(ctx, []string{member.Binary, ShardWord, member.Dir + "/shard"}, stdin, stdout)
		stdout.Close()
	}()
	err := m.read(index, news, func() { silence.Reset(silenceLimit) })
	cause := context.Cause(ctx)
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		cancel(nil) // it has said all that it had to, or nonsense
	}
	news.Close()
	if failure := <-ended; errors.Is(err, io.ErrUnexpectedEOF) {
		return cmp.Or(cause, failure, err)
	}
	return err
}

func (m *merge) speak(ctx context.Context, to *io.PipeWriter, order shardOrder) {
	defer to.Close()
	err, release, stop := json.NewEncoder(to).Encode(order), m.release, m.stopping.Done()
	for tick := time.Tick(silenceLimit / 12); err == nil; {
		word := wordStay
		select {
		case <-release:
			word, release = wordGo, nil
		case <-stop:
			word, release, stop = wordStop, nil, nil
		case <-tick:
		case <-ctx.Done():
			return
		}
		_, err = fmt.Fprintln(to, word)
	}
}

// read takes a shard's news and then its records, which it moves onto the operator's time.
func (m *merge) read(index int, from io.Reader, heard func()) error {
	lines := bufio.NewReaderSize(from, 64<<10)
	next := func(v any) error {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return io.ErrUnexpectedEOF
		}
		return json.Unmarshal(line, v)
	}
	var news shardNews
	var offset record.Micros
	for ; news.Outcome == nil; heard() {
		news = shardNews{}
		if err := next(&news); err != nil {
			return err
		}
		if news.Started {
			offset = m.started(index)
		}
		m.hear(index, news)
	}
	var own conduct
	for range news.Records {
		r := new(record.Record)
		if err := next(r); err != nil {
			return err
		}
		r.Shift(offset)
		own.add(r)
		heard()
		m.mu.Lock()
		err := m.emit(r)
		m.mu.Unlock()
		if err != nil {
			m.fail(err)
			return nil
		}
	}
	m.judge(index, own, *news.Outcome)
	return nil
}

// started returns a shard's start, counted from the release. It lay between that and this moment, both on
// the operator's clock, so no two machines' clocks are ever compared.
func (m *merge) started(index int) record.Micros {
	m.mu.Lock()
	if m.released.IsZero() { // it was told to stop first
		m.mu.Unlock()
		return 0
	}
	delay := time.Since(m.released)
	m.skew = max(m.skew, delay)
	m.mu.Unlock()
	if delay > lateAfter {
		m.fail(shardError{"shard_late", fmt.Errorf("shard %d of %d started up to %.1f s late", index, m.shards, delay.Seconds())})
	}
	return record.From(delay / 2)
}

func (m *merge) hear(index int, news shardNews) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case news.Met != nil:
		if m.met, m.waiting = *news.Met, m.waiting-1; m.waiting == 0 {
			m.released = time.Now()
			close(m.release)
		}
	case news.Sample != nil:
		news.Sample.Repeat = m.repeat
		m.trial.fold.Add(*news.Sample)
		_ = m.trial.samples.Append(news.Sample) // Close returns its error
	case news.Status != nil:
		m.statuses[index] = *news.Status
		var all Status
		for _, s := range m.statuses {
			all.Done, all.InFlight, all.Failed = all.Done+s.Done, all.InFlight+s.InFlight, all.Failed+s.Failed
		}
		m.members[0].Lease.Stage(fmt.Sprintf("%s: %d done, %d in flight, %d errors", m.trial.cell.Name, all.Done, all.InFlight, all.Failed))
	case news.Outcome != nil:
		o := news.Outcome
		m.outcome.Unsent, m.outcome.Stalled = m.outcome.Unsent+o.Unsent, max(m.outcome.Stalled, o.Stalled)
		if o.Interrupted && m.stopping.Err() == nil {
			m.err = shardError{"shard_lost", fmt.Errorf("shard %d of %d was stopped by something else", index, m.shards)}
			m.stop()
		} else if o.Stopped != "" {
			m.outcome.Stopped = fmt.Sprintf("in shard %d of %d, %s", index, m.shards, o.Stopped)
			m.stop()
		}
	}
}
