package load

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

const (
	watchEvery = 100 * time.Millisecond
	// A timer is late after lateTimer, and shows that the client stood still after pausedTimer.
	lateTimer   = 5 * time.Millisecond
	pausedTimer = 200 * time.Millisecond
	maxPauses   = 100
)

// A stallWatch notes how late its timers fire. Without kernel stamps, that is the only sign that the
// client is too busy to read replies when they come.
type stallWatch struct {
	start time.Time

	mu          sync.Mutex
	due         time.Time // of the next timer
	ticks, late int
	pauses      []record.Pause
}

func watchStalls(ctx context.Context, start time.Time) *stallWatch {
	w := &stallWatch{start: start, due: time.Now().Add(watchEvery)}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(watchEvery):
				w.tick()
			}
		}
	}()
	return w
}

func (w *stallWatch) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ticks++
	if time.Since(w.due) > lateTimer {
		w.late++
	}
	w.notePause()
}

func (w *stallWatch) notePause() {
	now := time.Now()
	if now.Sub(w.due) > pausedTimer && len(w.pauses) < maxPauses {
		// It began at some time after the timer was set.
		from := w.due.Add(-watchEvery / 2)
		w.pauses = append(w.pauses, record.Pause{From: record.From(from.Sub(w.start)),
			To: record.From(now.Sub(w.start))})
	}
	w.due = now.Add(watchEvery)
}

// end returns the share of the timers that were late, and the client's pauses. A short run counts as ten timers, so
// that one weighs little.
func (w *stallWatch) end() (lateShare float64, pauses []record.Pause) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notePause() // The load may end before the timer that a pause has held back.
	return float64(w.late) / float64(max(10, w.ticks)), slices.Clone(w.pauses)
}
