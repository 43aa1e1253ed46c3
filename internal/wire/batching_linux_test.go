package wire

import (
	"testing"
	"time"
)

func TestBatchingIsOnlyForManySlowStreams(t *testing.T) {
	for _, c := range []struct {
		sockets int
		gap     time.Duration // between one socket's events
		batches bool
	}{
		{1000, 25 * time.Millisecond, true},
		{1000, 5 * time.Millisecond, false},
		{1000, time.Second, false},
		{400, 25 * time.Millisecond, false},
	} {
		start := time.Now()
		policy := batchPolicy{since: start}
		policy.count(c.sockets*int(time.Second/c.gap), c.sockets, start.Add(time.Second))
		if policy.on.Load() != c.batches {
			t.Errorf("%+v: batching is %t", c, !c.batches)
		}
		policy.count(0, c.sockets, start.Add(2*time.Second))
		if policy.on.Load() {
			t.Errorf("%+v: it goes on batching with nothing to read", c)
		}
	}
}
