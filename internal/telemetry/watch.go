package telemetry

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

const (
	maxSourceWait = 250 * time.Millisecond // the longest that a sample waits for a source
	stopLimit     = 2 * time.Second        // the longest that stop waits for the last sample
	readLimit     = 10 * time.Second       // the longest that one read of a source may take
)

// Watch samples at once, at the early times, at every tick until ctx ends, and once more in stop, which must be called
// and waits up to two seconds. Watch itself does not wait, so it never delays the load.
//
// A slow source gets a sample of its own when it answers, and is not asked again before then.
// Samples come in order of time, one at a time, never empty and never after stop has returned.
func Watch(
	ctx context.Context, start time.Time, every time.Duration, sources []Source, emit func(Sample),
	early ...time.Duration,
) (stop func()) {
	// The last sample is wanted after a cancellation too.
	reads, cancel := context.WithCancel(context.WithoutCancel(ctx))
	w := &watcher{
		start:      start,
		sourceWait: min(maxSourceWait, every/2),
		sources:    sources,
		emit:       emit,
		busy:       make([]bool, len(sources)),
		readings:   make(chan reading, len(sources)),
	}
	stopping := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer cancel()
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		w.round(reads, start) // However late it is taken, it shows the moment before the load.
		for {
			var nextEarly <-chan time.Time
			if len(early) > 0 {
				nextEarly = time.After(time.Until(start.Add(early[0])))
			}
			select {
			case <-nextEarly:
				early = early[1:]
				if ctx.Err() == nil {
					w.round(reads, time.Now())
				}
			case <-ticker.C:
				if ctx.Err() == nil {
					w.round(reads, time.Now())
				}
			case r := <-w.readings:
				w.sendLate(r)
			case <-stopping:
				w.finish(reads)
				return
			}
		}
	}()
	return sync.OnceFunc(func() {
		close(stopping)
		<-stopped
	})
}

type reading struct {
	source int
	values map[string]float64
}

// A watcher belongs to one goroutine. Sources reach it through readings, which has room for all.
type watcher struct {
	start      time.Time
	sourceWait time.Duration
	sources    []Source
	emit       func(Sample)
	busy       []bool
	readings   chan reading
}

// ask starts a read of source i.
func (w *watcher) ask(ctx context.Context, i int) {
	w.busy[i] = true
	go func() {
		ctx, cancel := context.WithTimeout(ctx, readLimit)
		defer cancel()
		values := map[string]float64{}
		w.sources[i](ctx, values)
		w.readings <- reading{i, values}
	}()
}

// round asks every idle source, and makes one sample of what comes in time.
func (w *watcher) round(ctx context.Context, at time.Time) {
	values := map[string]float64{}
	awaited := map[int]bool{}
	for i, busy := range w.busy {
		if !busy {
			awaited[i] = true
			w.ask(ctx, i)
		}
	}
	timeout := time.After(w.sourceWait)
	for len(awaited) > 0 {
		select {
		case r := <-w.readings:
			w.busy[r.source] = false
			delete(awaited, r.source)
			maps.Copy(values, r.values)
		case <-timeout:
			clear(awaited)
		}
	}
	w.send(at, values)
}

// sendLate gives a reading that missed its round a sample of its own.
func (w *watcher) sendLate(r reading) {
	w.busy[r.source] = false
	w.send(time.Now(), r.values)
}

// finish takes the last sample. A read already under way may have missed the last requests, so
// its source is asked again.
func (w *watcher) finish(ctx context.Context) {
	timeout := time.After(stopLimit)
	stale := slices.Clone(w.busy)
	w.round(ctx, time.Now())
	for {
		for i := range stale {
			if stale[i] && !w.busy[i] {
				stale[i] = false
				w.ask(ctx, i)
			}
		}
		if !slices.Contains(w.busy, true) {
			return
		}
		select {
		case r := <-w.readings:
			w.sendLate(r)
		case <-timeout:
			return
		}
	}
}

func (w *watcher) send(at time.Time, values map[string]float64) {
	if len(values) > 0 {
		w.emit(Sample{At: record.From(at.Sub(w.start)), Values: values})
	}
}
