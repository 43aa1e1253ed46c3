package workload

// HasSessions reports whether some requests follow on others.
func (w *Workload) HasSessions() bool { return w.RequestsPerSession() > 1 || w.spec.Turns.Several() }

// RequestsPerSession returns the mean number.
func (w *Workload) RequestsPerSession() float64 {
	if w.sizes == nil {
		return float64(w.spec.Turns.Max)
	}
	return float64(w.allRequests) / float64(len(w.sizes))
}

// setSizes takes the number of requests in each session. A cell that needs more goes through them again.
func (w *Workload) setSizes(sizes []int) {
	w.sizes = sizes
	for _, size := range sizes {
		w.allRequests += size
	}
}

// shapeOf returns which of the workload's sessions is played at an index.
// Each probe of a search begins at another of the made-up ones, so that it is fresh evidence.
func (s *Sequence) shapeOf(index int) int {
	const stride = 397 // a prime
	if s.w.agents != nil {
		index += stride * s.draw.Probe
	}
	return index % len(s.w.sizes)
}

// sizeOf returns how many requests a session has.
func (s *Sequence) sizeOf(index int) int {
	if s.w.sizes == nil {
		return s.w.spec.Turns.Max
	}
	return s.w.sizes[s.shapeOf(index)]
}

// requestsOf returns how many of a session's requests are sent.
func (s *Sequence) requestsOf(index int) int {
	if index == s.Len-1 {
		return s.lastRequests
	}
	return s.sizeOf(index)
}

// endAfter ends the sequence within the session that makes that many requests, unless that is 0.
func (s *Sequence) endAfter(requests int) {
	if requests > 0 {
		s.Len, s.lastRequests = sessionsFor(requests, max(1, len(s.w.sizes)), s.sizeOf)
	}
}

// sessionsFor returns how many sessions make that many requests, and how many are left to the last of them.
// The sessions' sizes repeat with the period.
func sessionsFor(requests, period int, sizeOf func(index int) int) (sessions, last int) {
	perLap := 0
	for i := range period {
		perLap += sizeOf(i)
	}
	laps := (requests - 1) / perLap
	sessions = laps * period
	for left := requests - laps*perLap; left > 0; sessions++ {
		last = min(left, sizeOf(sessions))
		left -= last
	}
	return sessions, last
}
