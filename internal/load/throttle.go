package load

import (
	"fmt"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

// MaxRetryAfter is the longest that a slot waits. A longer wait is for an hour's or a day's quota, and ends the job.
const MaxRetryAfter = 10 * time.Minute

// backOff keeps a closed loop's slot empty for as long as the server asked, or until there is nothing left to send.
// It returns when the slot is free again.
func (w *worker) backOff(free time.Time) time.Time {
	until := w.notBefore
	if !until.After(free) || w.Measured.Schedule != nil {
		return free
	}
	if end, bounded := w.tickets.lastChance(); bounded && w.start.Add(end).Before(until) {
		until = w.start.Add(end)
	}
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-w.tickets.over:
	case <-w.ctx.Done():
	}
	return time.Now()
}

// lastChance is end for a closed loop, in which many goroutines take tickets.
func (t *tickets) lastChance() (time.Duration, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.end()
}

// quotaSpent returns the reason to stop a closed loop whose server has asked for too long a wait, if it has.
func (r *runner) quotaSpent(rec *record.Record) string {
	wait := time.Duration(rec.RetryAfter) * time.Microsecond
	if r.Measured.Schedule != nil || wait <= MaxRetryAfter {
		return ""
	}
	return fmt.Sprintf("the server asked for a wait of %s", wait.Round(time.Second))
}
