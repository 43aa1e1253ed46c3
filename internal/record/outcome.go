package record

// An Outcome is what a repeat did that no single record shows.
type Outcome struct {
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
}

// CutShort reports whether the repeat ended before all its load was sent and answered.
func (o Outcome) CutShort() bool { return o.Interrupted || o.Stopped != "" }
