package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/api"
)

// settleTrace puts the sessions that were read in order, and keeps those that the cell sends.
func (w *Workload) settleTrace(ctx context.Context) error {
	t, spec := w.trace, &w.spec
	for i := range t.sessions {
		t.sessions[i].setPauses()
	}
	t.sessions = slices.DeleteFunc(t.sessions, func(s recordedSession) bool { return s.requests == nil })
	slices.SortStableFunc(t.sessions, func(a, b recordedSession) int { return cmp.Compare(a.start, b.start) })

	var sizes []int
	var origin time.Duration
	kept, requests := t.sessions[:0], 0
	for _, s := range t.sessions {
		if len(kept) == 0 {
			origin = s.start
		}
		s.start -= origin
		if spec.Requests > 0 && requests >= spec.Requests || spec.Span > 0 && s.start >= spec.Span {
			break
		}
		if w.omitted.fits(s.longestContext(spec), spec) {
			kept = append(kept, s)
			sizes = append(sizes, len(s.requests))
			requests += len(s.requests)
		}
	}
	t.sessions = kept
	if err := w.checkRecordedCount(requests); err != nil {
		return err
	}
	w.setSizes(sizes)
	return w.findReuse(ctx)
}

func (w *Workload) checkRecordedCount(found int) error {
	spec := &w.spec
	name := cmp.Or(spec.Trace, spec.Dataset)
	switch {
	case found == 0 && w.omitted.tooLong > 0:
		return fmt.Errorf("no session of %s fits --context-tokens %d", name, spec.ContextTokens)
	case found == 0 || found < spec.Requests && spec.Trace != "" && spec.Span == 0:
		return fmt.Errorf("%s has %d requests, and %d are needed", name, found, max(1, spec.Requests))
	case found < spec.Requests && spec.Trace == "" && !spec.ReuseRows:
		return fmt.Errorf("%s has %d requests, and %d are needed\nLower --requests, or pass --reuse-rows",
			name, found, spec.Requests)
	}
	return nil
}

// setPauses works out the delays that the file gives only as times.
func (s *recordedSession) setPauses() {
	s.sortByTime()
	for _, r := range s.requests {
		if r.place == nil || !r.place.fromStart || r.at == noTime {
			continue
		}
		if before := s.requests[r.place.after[0]].at; before != noTime {
			r.place.delay = max(0, r.at-before)
		} else {
			// What came between had only delays, so this is the most that can be said.
			r.place.delay = 0
		}
	}
}

// sortByTime orders a plain series of whole requests, since a log need not have them in the order that they began.
func (s *recordedSession) sortByTime() {
	places := make([]*node, len(s.requests))
	for i, r := range s.requests {
		plain := r.place == nil || r.place.fromStart && !r.place.continues && r.place.after[0] == i-1
		if r.at == noTime || !plain {
			return
		}
		places[i] = r.place
	}
	slices.SortStableFunc(s.requests, func(a, b recorded) int { return cmp.Compare(a.at, b.at) })
	for i, place := range places {
		s.requests[i].place = place
		s.start = s.requests[0].at
	}
}

// longestContext returns the most tokens that a prompt of the session and its reply have together.
func (s *recordedSession) longestContext(spec *Spec) int {
	contexts := make([]int, len(s.requests))
	for i, r := range s.requests {
		contexts[i] = int(r.input) + cmp.Or(spec.OutputTokens.Longest(), int(r.output))
		if r.place != nil && r.place.continues {
			contexts[i] += contexts[r.place.after[0]]
		}
	}
	return slices.Max(contexts)
}

// findReuse gives each request its ideal reuse. The total does not depend on the order in which they are sent.
func (w *Workload) findReuse(ctx context.Context) error {
	var index reuseIndex
	defer index.close()
	for _, session := range w.trace.sessions {
		for i := range session.requests {
			r := &session.requests[i]
			if r.content.size == 0 || r.place != nil && r.place.continues {
				continue
			}
			c, err := w.loadContent(r.content)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			reusable, err := w.reuseOf(c, &index)
			if err != nil {
				return err
			}
			r.reusable = int32(min(reusable, int(r.input)))
		}
	}
	return nil
}

func (w *Workload) reuseOf(c content, index *reuseIndex) (int, error) {
	request := api.Request{Messages: c.Messages, Model: c.Model, Fields: c.Fields}
	if c.Messages == nil {
		// A block's id need not depend on those before it, so only a leading run of equal ids is shared.
		shared, err := index.tree.add(cacheOf(request)+"blocks", string(c.Blocks))
		return len(c.Blocks[:shared].ids()) * w.trace.blockSize, err
	}
	index.vocabulary = estimating
	if c.Counted {
		index.vocabulary = w.vocabulary
	}
	return index.add(request)
}
