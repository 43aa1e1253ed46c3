package measure

import "github.com/inferbench/inferbench/internal/record"

// Sessions are the conversations, agents or recorded sessions of the measured part.
type Sessions struct {
	Started int `json:"started"`
	// Completed counts those whose every request succeeded. The others met a failure, or the cell's end.
	Completed int `json:"completed"`
	// MeanRequests is how many requests the started ones had to make.
	MeanRequests float64 `json:"mean_requests"`
	// Duration runs from a completed session's first send to its last token, pauses included.
	Duration *Summary `json:"duration_ms"`
}

type sessionTally struct {
	started, requests int
	durations         Histogram
}

func (s *sessionTally) add(r *record.Record) {
	if r.SessionRequests > 0 {
		s.started++
		s.requests += r.SessionRequests
	}
	if r.SessionTime > 0 {
		s.durations.Add(float64(r.SessionTime))
	}
}

// figures returns nil where requests stand alone.
func (s *sessionTally) figures() *Sessions {
	if s.started == 0 {
		return nil
	}
	return &Sessions{
		Started:      s.started,
		Completed:    int(s.durations.count),
		MeanRequests: *ratio(s.requests, s.started),
		Duration:     s.durations.summary(ms),
	}
}

// checkSessions says so where the duration is that of only some sessions, since the long ones are cut first.
func (j *judge) checkSessions() {
	s := j.sharing.sessions.figures()
	if s == nil || s.Started-s.Completed <= max(1, s.Started/5) {
		return
	}
	j.warn("sessions_unfinished", Valid, "Run the cell for longer, or end it by --requests.",
		"only %d of %d sessions were completed, so their duration leans short, and late turns are scarce",
		s.Completed, s.Started)
}
