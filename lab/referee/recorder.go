//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A recorder keeps the true counts and timings of what the server did.
type recorder struct {
	events atomic.Int64 // tokens written, including those of streams that were cut off

	mu        sync.Mutex
	requests  int
	peak      int // the most requests begun and not ended
	ttft, itl []time.Duration
}

// begin counts a request. For the first, it prints the time of its arrival.
func (r *recorder) begin(arrived time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests++
	r.peak = max(r.peak, r.requests-len(r.ttft))
	if r.requests == 1 {
		fmt.Printf("%.6f\n", float64(arrived.UnixMicro())/1e6)
	}
}

// end records a whole reply's tokens, as times since its request arrived.
func (r *recorder) end(sent []time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ttft = append(r.ttft, sent[0])
	for i := 1; i < len(sent); i++ {
		r.itl = append(r.itl, sent[i]-sent[i-1])
	}
}

func (r *recorder) truth() map[string]any {
	r.mu.Lock()
	defer r.mu.Unlock()
	return map[string]any{
		"ok":             len(r.ttft),
		"peak_in_flight": r.peak,
		"token_events":   r.events.Load(),
		"ttft_ms":        percentiles(r.ttft),
		"itl_ms":         percentiles(r.itl),
	}
}

// percentiles interpolates between ranks. It shares no code with inferbench, which it is to check.
func percentiles(times []time.Duration) map[string]float64 {
	if len(times) == 0 {
		return nil
	}
	slices.Sort(times)
	at := func(q float64) float64 {
		rank, part := math.Modf(q * float64(len(times)-1))
		below := times[int(rank)]
		above := times[min(int(rank)+1, len(times)-1)]
		return (float64(below) + part*float64(above-below)) / float64(time.Millisecond)
	}
	return map[string]float64{"p50": at(0.5), "p99": at(0.99)}
}
