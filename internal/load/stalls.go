package load

import (
	"context"
	"sync/atomic"
	"time"
)

// A stallWatch counts how many of its timers fire late. Without kernel stamps, that is the only sign that the
// client is too busy to read replies when they come.
type stallWatch struct{ ticks, late atomic.Int64 }

func watchStalls(ctx context.Context) *stallWatch {
	const (
		every     = 100 * time.Millisecond
		tolerance = 5 * time.Millisecond
	)
	w := &stallWatch{}
	go func() {
		for {
			due := time.Now().Add(every)
			select {
			case <-ctx.Done():
				return
			case <-time.After(every):
			}
			w.ticks.Add(1)
			if time.Since(due) > tolerance {
				w.late.Add(1)
			}
		}
	}()
	return w
}

// share returns the share of the timers that were late. A short run counts as ten, so that one weighs little.
func (w *stallWatch) share() float64 {
	return float64(w.late.Load()) / float64(max(10, w.ticks.Load()))
}
