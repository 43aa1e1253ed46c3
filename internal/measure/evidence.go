package measure

import (
	"cmp"

	"github.com/inferbench/inferbench/internal/record"
)

const (
	// No engine makes two tokens of one reply this close together.
	instant = record.Micros(100)
	// What a chat template may add to a prompt, and so share with every other.
	templateTokens = 64
)

// evidence counts the signs, in successful requests, that a figure is not what it seems.
type evidence struct {
	estimated, tokenized int
	shared, late         int64
	gaps, instantGaps    int64
	lateFirst            int // replies whose first chunk has the stamp of the second
	atOnce               int // streamed replies that came in one piece
	unseen               int // streamed replies whose tokens were in no chunk
	cacheHits            int
	overShared           int64 // cached tokens beyond those that the workload shared
	wrongInput           lengths
	tooShort, tooLong    lengths
}

// lengths sums the requests whose length was not the one asked for.
type lengths struct{ count, asked, got int }

func (l *lengths) add(asked, got int) { l.count, l.asked, l.got = l.count+1, l.asked+asked, l.got+got }

func (e *evidence) add(r *record.Record, spec Spec) {
	e.shared += int64(r.Shared)
	e.late += int64(r.Late)
	e.gaps += int64(len(r.Gaps))
	if r.LateFirst {
		e.lateFirst++
	}
	for _, gap := range r.Gaps {
		if gap < instant {
			e.instantGaps++
		}
	}
	if span := r.End - r.First; r.First > 0 && r.Output >= 4 && span < instant*record.Micros(r.Output-1) && span < (r.End-r.Sent)/10 {
		e.atOnce++
	}
	if spec.Protocol.Stream && r.First == 0 && r.Output > 1 {
		e.unseen++
	}
	if r.Estimated {
		e.estimated++
	} else {
		e.addLengths(r, spec)
	}
	if r.Tokenized {
		e.tokenized++
	}
	if r.Cached != nil && r.Turn <= 1 {
		e.addCached(r, spec.Workload)
	}
}

func (e *evidence) addCached(r *record.Record, w WorkloadSpec) {
	template := min(templateTokens, r.Input/2)
	if r.Images > 0 && w.UnsaltedText {
		template = templateTokens + w.PromptBytes/2
	} else if r.AskedInput > 0 {
		template = min(templateTokens, max(0, r.Input-r.AskedInput))
	}
	switch excess := *r.Cached - template; {
	case !w.Shares:
		if excess > max(4, r.Input/10) {
			e.cacheHits++
		}
	// Which of two requests finds what they share in the cache is up to the server, so only the totals tell.
	case r.ImageHit:
		e.overShared += int64(*r.Cached - r.Input)
	default:
		e.overShared += int64(max(0, excess) - r.Reusable)
	}
}

func (e *evidence) addLengths(r *record.Record, spec Spec) {
	asked := r.AskedInput
	// A later turn is at least as long as the one before.
	if least := cmp.Or(asked, r.Counted, r.Reusable); r.Input < least-least/10 && (asked > 0 || r.Input < least-8) {
		e.wrongInput.add(least, r.Input)
	} else if asked > 0 && r.Input > asked+asked/10+templateTokens && r.Images == 0 {
		e.wrongInput.add(asked, r.Input)
	}
	// Engines differ by one over whether the end-of-sequence token counts.
	switch asked := r.AskedOutput; {
	case asked == 0:
	case r.Output > asked+1:
		e.tooLong.add(asked, r.Output)
	case r.Output < asked-1 && spec.Workload.IgnoreEOS:
		e.tooShort.add(asked, r.Output)
	}
}
