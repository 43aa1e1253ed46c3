package wire

import (
	"sync/atomic"
	"time"
)

const (
	// batchInterval is how long a poller that batches sleeps between polls, so that one wake-up serves many events.
	batchInterval = 500 * time.Microsecond
	// A poller batches only with at least batchSockets sockets, and decides anew after each batchWindow.
	batchSockets = 512
	batchWindow  = 50 * time.Millisecond
)

// A batchPolicy decides when it pays to poll at intervals, and not at every event. The kernel's stamps lose
// nothing by a late read, as long as each socket is read before its next event comes.
type batchPolicy struct {
	on     atomic.Bool // read without the poller's lock
	events int         // in the current window
	since  time.Time   // the start of that window
}

// count takes the number of events that a poll found.
func (b *batchPolicy) count(events, sockets int, now time.Time) {
	b.events += events
	elapsed := now.Sub(b.since)
	if elapsed < batchWindow {
		return
	}
	perBatch := float64(b.events) * float64(batchInterval) / float64(elapsed)
	pays := sockets >= batchSockets && perBatch >= 4
	harmless := perBatch*20 <= float64(sockets) // Twenty intervals pass between the events of one socket.
	b.on.Store(pays && harmless)
	b.events = 0
	b.since = now
}
