package shard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
)

// shardStats say how one shard did in the measured part. Pooled with many others, its faults would not show.
type shardStats struct {
	index        int
	sent, lagged int
	lastSent     record.Micros
	longest      record.Micros // the time of its slowest request
}

func (s *shardStats) add(r *record.Record) {
	if r.Warmup {
		return
	}
	took := r.End - r.Sent
	s.sent++
	s.lastSent = max(s.lastSent, r.Sent)
	s.longest = max(s.longest, took)
	sentLate := r.SendLag() > max(5e3, took/20)
	readLate := r.Late*20 > len(r.Gaps)
	if sentLate || readLate {
		s.lagged++
	}
}

// judgeShard warns of a shard that could not keep up.
func (m *merge) judgeShard(s shardStats, o record.Outcome) {
	if s.sent > 0 {
		m.stats = append(m.stats, s)
	}
	const fix = "Give the shards more CPU, or use more of them."
	switch {
	case o.Unsent > 0 && m.cell.Load.Concurrency == 0: // Without a cap, only the client leaves requests unsent.
		message := fmt.Sprintf("%s fell behind, and never sent %d requests", m.name(s.index), o.Unsent)
		m.warn(measure.Warning{Code: "shard_late", Verdict: measure.Invalid, Message: message, Fix: fix})
	case s.lagged >= 10 && s.lagged*10 > s.sent:
		message := fmt.Sprintf("%s sent or read %d of its %d requests late", m.name(s.index), s.lagged, s.sent)
		m.warn(measure.Warning{Code: "client_lag", Verdict: measure.Suspect, Message: message, Fix: fix})
	}
}

// judgeEnds notes that a closed loop is at its full concurrency only until one shard has sent its last request.
func (m *merge) judgeEnds() {
	if len(m.stats) < 2 || m.cell.Load.Paced() || m.stopping.Err() != nil {
		return
	}
	byEnd := func(a, b shardStats) int { return cmp.Compare(a.lastSent, b.lastSent) }
	first, last := slices.MinFunc(m.stats, byEnd), slices.MaxFunc(m.stats, byEnd)
	m.outcome.FullUntil = first.lastSent
	apart := last.lastSent - first.lastSent
	if apart <= last.lastSent/20+last.longest {
		return
	}
	m.warn(measure.Warning{
		Code:    "shard_skew",
		Verdict: measure.Suspect,
		Message: fmt.Sprintf("%s ran out of requests %.1f s before the last, so the whole run's throughput is too low",
			m.name(first.index), float64(apart)/1e6),
		Fix: "Use the steady-state figures, or stop by --duration.",
	})
}
