package measure

import (
	"cmp"
	"slices"

	"github.com/inferbench/inferbench/internal/record"
)

// maxEdgePieces bounds the memory of an edgeWork. Half of it is far more requests than a client has in flight.
const maxEdgePieces = 1 << 17

// An edgeWork is work that may lie partly or wholly outside the measured span, such as the warm-up's. The span is
// known only at the end, and a grid would blur its edges, so the pieces themselves are kept.
type edgeWork struct {
	pieces []piece
	// When there are too many pieces, those that ended first go onto a grid.
	early      *cumulativeWork
	earlyUntil record.Micros
}

// A piece is work that was spread evenly from one time to another.
type piece struct {
	from, to record.Micros
	work     work
}

func (e *edgeWork) add(from, to record.Micros, w work) {
	e.pieces = append(e.pieces, piece{from: from, to: to, work: w})
	if len(e.pieces) < maxEdgePieces {
		return
	}
	if e.early == nil {
		e.early = &cumulativeWork{}
	}
	slices.SortFunc(e.pieces, func(a, b piece) int { return cmp.Compare(a.to, b.to) })
	for _, p := range e.pieces[:maxEdgePieces/2] {
		e.early.add(p.from, p.to, p.work)
		e.earlyUntil = max(e.earlyUntil, p.to)
	}
	e.pieces = slices.Delete(e.pieces, 0, maxEdgePieces/2)
}

// between returns the work done after one time and up to another.
func (e *edgeWork) between(from, to record.Micros) work {
	var total work
	if e.early != nil && e.earlyUntil > from {
		total = e.early.between(from, to)
	}
	for _, p := range e.pieces {
		total = total.plus(p.work.times(p.shareBetween(from, to)))
	}
	return total
}

func (p piece) shareBetween(from, to record.Micros) float64 {
	switch {
	case p.to <= from || p.from > to:
		return 0
	case p.to <= p.from:
		return 1
	}
	return float64(min(p.to, to)-max(p.from, from)) / float64(p.to-p.from)
}

func (w work) times(share float64) work {
	return work{
		requests: share * w.requests,
		input:    share * w.input,
		output:   share * w.output,
		items:    share * w.items,
		sound:    share * w.sound,
	}
}
