package workload

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/dataset"
)

const (
	blockTokens = 512 // in each of Mooncake's hash ids
	maxArrivals = 2_000_000
)

type arrival struct {
	dataset.Arrival
	reusable int // leading tokens that an earlier request had too
}

// readTrace reads as much of the trace as the cell will send.
func readTrace(ctx context.Context, spec Spec) ([]arrival, error) {
	var trace []arrival
	seen := map[int64]bool{}
	for a, err := range dataset.Trace(spec.path(spec.Trace)) {
		if err != nil {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		enoughRequests := spec.Requests > 0 && len(trace) == spec.Requests
		enoughTime := spec.Span > 0 && a.At >= spec.Span
		if enoughRequests || enoughTime {
			return trace, nil
		}
		if len(trace) == maxArrivals {
			return nil, fmt.Errorf("%s has over %d requests: replay a part, with --duration or --requests",
				spec.Trace, maxArrivals)
		}
		known := markSeen(a.Blocks, seen)
		trace = append(trace, arrival{Arrival: a, reusable: min(a.Input, known*blockTokens)})
	}
	tooFew := len(trace) < spec.Requests && spec.Span == 0
	if len(trace) == 0 || tooFew {
		return nil, fmt.Errorf("%s has %d requests, and %d are needed", spec.Trace, len(trace), max(1, spec.Requests))
	}
	return trace, nil
}

// markSeen adds a request's blocks to seen, and returns how many at its start were there already.
func markSeen(blocks []int64, seen map[int64]bool) int {
	known := 0
	for i, id := range blocks {
		if seen[id] && known == i {
			known++
		}
		seen[id] = true
	}
	return known
}

// Time returns when a trace's request came, after its first.
// Past its end, as in a long warm-up, the trace starts again a second later.
func (w *Workload) Time(index int) time.Duration {
	n := len(w.trace)
	period := w.trace[n-1].At + time.Second
	return time.Duration(index/n)*period + w.trace[index%n].At
}

// replayed writes a prompt for a trace's request. A block's text comes from its id, so equal ids give equal prefixes.
func (s *Sequence) replayed(index int) Item {
	a := s.w.trace[index%len(s.w.trace)]
	v := s.w.vocabulary
	var text strings.Builder
	left := max(1, a.Input)
	for _, id := range a.Blocks {
		n := min(left, blockTokens)
		v.write(&text, n, s.rng("block", int(id)), s.salt("block", int(id)))
		left -= n
	}
	v.write(&text, left, s.rng("words", index), s.salt("text", index))
	item := v.item(text.String(), max(1, a.Input))
	item.Reusable = a.reusable
	if s.w.spec.Generates {
		item.MaxTokens = a.Output
	}
	return item
}
