package results

// The units of a search's loads.
const (
	RequestsPerSecond      = "requests_per_s"
	ConversationsPerSecond = "conversations_per_s"
	ConcurrentRequests     = "concurrent_requests"
	ConcurrentSessions     = "concurrent_conversations"
)

// An Interval is the range of loads that a search's probes leave open for the true capacity.
type Interval struct {
	// Low is the search's capacity, or 0 where none was shown to hold. High is null where the probes set no bound.
	Low  float64  `json:"low"`
	High *float64 `json:"high"`
	// Confidence is the share of searches in which each end is meant to be right.
	Confidence float64 `json:"confidence"`
}

// LoadUnit returns the unit of the search's loads, also for a search that was stored without one.
func (s *Search) LoadUnit() string {
	if s.Unit != "" {
		return s.Unit
	}
	return s.UnitFor(s.Params["turns"] != nil)
}

// UnitFor returns the unit of the search's loads, given whether its requests come in conversations.
func (s *Search) UnitFor(conversations bool) string {
	switch {
	case s.Key == "rate" && conversations:
		return ConversationsPerSecond
	case s.Key == "rate":
		return RequestsPerSecond
	case conversations:
		return ConcurrentSessions
	}
	return ConcurrentRequests
}

// RequestRate returns the arrival rate that the search has shown to hold, in requests a second.
// It is nil where there is none, and for a search of concurrency, whose closed loop has no arrival rate.
func (s *Search) RequestRate() *float64 {
	if s.RequestsPerS == nil && s.LoadUnit() == RequestsPerSecond {
		return s.Capacity
	}
	return s.RequestsPerS
}
