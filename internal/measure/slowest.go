package measure

import (
	"slices"

	"github.com/inferbench/inferbench/internal/record"
)

const slowestKept = 5

// A SlowRequest is one of the measured successes that took longest from send to end.
type SlowRequest struct {
	Repeat int    `json:"repeat"`
	Index  int    `json:"index"`
	Turn   int    `json:"turn,omitempty"`
	Class  string `json:"class,omitempty"`
	// RequestID is the server's own name for it, where it gives one.
	RequestID string   `json:"request_id,omitempty"`
	SentS     float64  `json:"sent_s"`
	TTFT      *float64 `json:"ttft_ms"`
	E2E       float64  `json:"e2e_ms"`
	Input     int      `json:"input_tokens"`
	Output    int      `json:"output_tokens"`
}

// yieldsTo reports whether a request of those times comes before this one. Of two as slow, the earlier does.
func (s SlowRequest) yieldsTo(e2e, sent float64) bool {
	return e2e > s.E2E || e2e == s.E2E && sent < s.SentS
}

// extremes are a cell's slowest requests, the slowest first, and its quickest first output.
type extremes struct {
	slowest []SlowRequest
	// quickestMS includes the warm-up, whose first requests are the only ones sure to have met no queue.
	quickestMS *float64
}

func (e *extremes) add(r *record.Record) {
	if r.Error != "" {
		return
	}
	if wait := float64(firstOutput(r)-r.Sent) / ms; e.quickestMS == nil || wait < *e.quickestMS {
		e.quickestMS = new(max(0, wait))
	}
	took := float64(r.End-r.Sent) / ms
	place := len(e.slowest)
	for place > 0 && e.slowest[place-1].yieldsTo(took, seconds(r.Sent)) {
		place--
	}
	if r.Warmup || place == slowestKept {
		return
	}
	slow := SlowRequest{
		Repeat: r.Repeat, Index: r.Index, Turn: r.Turn, Class: r.MixClass, RequestID: r.RequestID,
		SentS: seconds(r.Sent), E2E: took, Input: r.Input, Output: r.Output,
	}
	if r.First > 0 {
		slow.TTFT = new(float64(r.First-r.Sent) / ms)
	}
	e.slowest = slices.Insert(e.slowest, place, slow)
	e.slowest = e.slowest[:min(len(e.slowest), slowestKept)]
}
