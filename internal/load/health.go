package load

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

const (
	refusalsToGiveUp = 20
	goneFor          = record.Micros(3e6)
)

// health decides when sending more is pointless.
type health struct {
	answered  bool // something other than a refusal has come
	refusals  int
	goneSince record.Micros // when the present streak of failed connections began, or 0
}

// giveUp takes the latest record, and returns the reason to stop, if there is one.
func (h *health) giveUp(r *record.Record, g *Gauges) string {
	class := r.Class()
	if !cannotConnect(class) {
		h.goneSince = 0
	} else if h.goneSince == 0 {
		h.goneSince = r.End
	} else if r.End-h.goneSince > goneFor {
		return "no connection could be opened for 3 s"
	}
	refused := class == record.Denied || class == record.Rejected
	h.answered = h.answered || g.Tokens.Load() > 0 || !refused
	if h.answered {
		return ""
	}
	// A wrong key or path is wrong for every request, so there is no need to wait for more.
	shutOut := class == record.Denied && g.InFlight.Load() == 0
	if h.refusals++; shutOut || h.refusals >= refusalsToGiveUp {
		return "the server refused every request"
	}
	return ""
}

// cannotConnect reports whether a failure of that class means that no connection could be opened.
func cannotConnect(class record.Class) bool {
	return class == record.Unreachable || class == record.ClientLimit
}

// A stallWatch sees how promptly the client runs. Without kernel stamps, that is the only sign of its own queue.
type stallWatch struct{ ticks, late atomic.Int64 }

func watchStalls(ctx context.Context) *stallWatch {
	const every, tolerance = 100 * time.Millisecond, 5 * time.Millisecond
	w := &stallWatch{}
	go func() {
		for {
			due := time.Now().Add(every)
			select {
			case <-ctx.Done():
				return
			case <-time.After(every):
			}
			w.ticks.Add(1)
			if time.Since(due) > tolerance {
				w.late.Add(1)
			}
		}
	}()
	return w
}

func (w *stallWatch) share() float64 {
	return float64(w.late.Load()) / float64(max(10, w.ticks.Load()))
}
