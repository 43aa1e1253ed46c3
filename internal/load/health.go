package load

import "github.com/inferbench/inferbench/internal/record"

const (
	// maxRefusals is how many requests a server may refuse, having taken none, before the job stops.
	maxRefusals = 20
	// maxUnreachable is how long connections may keep failing before the job stops.
	maxUnreachable = record.Micros(3e6)
)

// health decides when sending more is pointless.
type health struct {
	answered         bool // something other than a refusal has come
	refusals         int
	unreachableSince record.Micros // when the present streak of failed connections began, or 0
}

// reasonToStop takes the latest record, and returns the reason to stop, if there is one.
func (h *health) reasonToStop(r *record.Record, g *Gauges) string {
	if h.staysUnreachable(r) {
		if r.Error == record.Unsigned {
			return "no request could be signed for 3 s"
		}
		return "no connection could be opened for 3 s"
	}
	if h.refusesAll(r.Class(), g) {
		return "the server refused every request"
	}
	return ""
}

func (h *health) staysUnreachable(r *record.Record) bool {
	if !cannotConnect(r.Class()) {
		h.unreachableSince = 0
		return false
	}
	if h.unreachableSince == 0 {
		h.unreachableSince = r.End
	}
	return r.End-h.unreachableSince > maxUnreachable
}

func (h *health) refusesAll(class record.Class, g *Gauges) bool {
	// Only these classes say that the request is wrong. An overloaded server may take the next one.
	refused := class == record.Denied || class == record.Rejected
	if !refused || g.Tokens.Load() > 0 {
		h.answered = true
	}
	if h.answered {
		return false
	}
	h.refusals++
	// A wrong key or path is wrong for every request, so there is no need to wait for more.
	allDenied := class == record.Denied && g.InFlight.Load() == 0
	return allDenied || h.refusals >= maxRefusals
}

// cannotConnect reports whether a failure of that class means that no connection could be opened.
func cannotConnect(class record.Class) bool {
	return class == record.Unreachable || class == record.ClientLimit
}
