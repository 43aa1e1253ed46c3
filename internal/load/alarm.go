package load

import (
	"context"
	"time"
)

// An alarm wakes the open loop when a request is due.
type alarm interface {
	// until waits for t, and reports false if the context ended first.
	until(t time.Time) bool
	close()
}

// newAlarm is a variable because a fake clock moves only the runtime's timers.
var newAlarm = systemAlarm

// A timerAlarm sleeps on the runtime's timers.
type timerAlarm struct{ ctx context.Context }

func (a timerAlarm) until(t time.Time) bool { return sleep(a.ctx, time.Until(t)) }
func (a timerAlarm) close()                 {}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
