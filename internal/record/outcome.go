package record

import (
	"time"

	"github.com/inferbench/inferbench/internal/spend"
)

// An Outcome is what a repeat did that no single record shows.
type Outcome struct {
	// Started is the moment that the records' times count from.
	Started time.Time `json:"started,omitzero"`
	// Unsent counts requests that were due, but still waited for a slot when the time was up.
	Unsent int `json:"unsent,omitempty"`
	// Stopped says why the repeat ended early, if it did.
	Stopped     string `json:"stopped,omitempty"`
	Interrupted bool   `json:"interrupted,omitempty"`
	// Hopeless says that a probe stopped sending once it could no longer meet its SLO. What it had sent was answered.
	Hopeless bool `json:"hopeless,omitempty"`
	// FullUntil, if set, is when the load began to fall off, before its last send.
	FullUntil Micros `json:"full_until_us,omitempty"`
	// Stalled is the share of the client's timers that fired over 5 ms late.
	Stalled float64 `json:"stalled,omitempty"`
	// Spent is what its tokens cost, with those of its warm-up and of any trial requests.
	Spent spend.Account `json:"spent,omitzero"`
	// Omitted lists the fields of our own that were left out, because the server had refused them.
	Omitted string `json:"omitted,omitempty"`
	// Address is where its requests were posted, without secrets. It is kept only if one of them failed.
	Address string `json:"address,omitempty"`
	// Pauses are the times that the client itself stood still.
	Pauses []Pause `json:"pauses,omitempty"`
}

// A Pause is a stretch of a repeat.
type Pause struct {
	From Micros `json:"from_us"`
	To   Micros `json:"to_us"`
}

// CutShort reports whether the repeat ended before all its load was sent and answered.
func (o Outcome) CutShort() bool { return o.Interrupted || o.Stopped != "" || o.Spent.Capped }
