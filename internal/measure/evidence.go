package measure

import (
	"cmp"

	"github.com/inferbench/inferbench/internal/record"
)

const (
	// instantGap is a time between chunks so short that no engine makes two tokens of one reply within it.
	instantGap = record.Micros(100)
	// templateTokens is the most that a chat template may add to a prompt, and so share with every other.
	templateTokens = 64
)

// evidence counts the signs, in successful requests, that a figure is not what it seems.
type evidence struct {
	estimated int // replies with a token count that is not the server's
	tokenized int // those of them that a tokenizer counted
	tokens    tokenEvidence

	gaps         int64
	instantGaps  int64
	sharedStamps int64 // chunks that came in one read with the chunk before
	lateStamps   int64 // those of them whose read was late
	lateFirst    int   // replies whose first chunk has the stamp of the second
	inOnePiece   int   // streamed replies that came all at once

	cacheHits    int   // prompts that were meant to be cold, and that the cache served in part
	excessCached int64 // cached tokens beyond those that the workload shared

	wrongInput        wrongLengths
	tooShort, tooLong wrongLengths
}

// wrongLengths sums the requests whose length was not the one asked for.
type wrongLengths struct{ count, asked, got int }

func (l *wrongLengths) add(asked, got int) {
	l.count++
	l.asked += asked
	l.got += got
}

func (e *evidence) add(r *record.Record, spec Spec) {
	e.addChunks(r)
	e.tokens.add(r, spec.Protocol)
	if r.Estimated {
		e.estimated++
	} else {
		e.addInputLength(r)
		e.addOutputLength(r, spec.Workload)
	}
	if r.Tokenized {
		e.tokenized++
	}
	if r.Cached != nil && r.Turn <= 1 {
		e.addCached(r, spec.Workload)
	}
}

func (e *evidence) addChunks(r *record.Record) {
	e.sharedStamps += int64(r.Shared)
	e.lateStamps += int64(r.Late)
	e.gaps += int64(len(r.Gaps))
	if r.LateFirst {
		e.lateFirst++
	}
	for _, gap := range r.Gaps {
		if gap < instantGap {
			e.instantGaps++
		}
	}
	if cameInOnePiece(r) {
		e.inOnePiece++
	}
}

// cameInOnePiece reports whether several tokens were streamed faster than any engine makes them, and in under a
// tenth of the request's time.
func cameInOnePiece(r *record.Record) bool {
	tokens := (r.Output - r.Hidden) / max(1, r.Choices)
	if r.First <= 0 || tokens < 4 {
		return false
	}
	streaming := r.End - r.First
	return streaming < instantGap*record.Micros(tokens-1) && streaming < (r.End-r.Sent)/10
}

func (e *evidence) addCached(r *record.Record, w WorkloadSpec) {
	excess := *r.Cached - alwaysShared(r, w)
	if !w.Shares {
		if excess > max(4, r.Input/10) {
			e.cacheHits++
		}
		return
	}
	// Which of two requests finds what they share in the cache is up to the server, so only the totals tell.
	if r.ImageHit {
		e.excessCached += int64(*r.Cached - r.Input)
	} else {
		e.excessCached += int64(max(0, excess) - r.Reusable)
	}
}

// alwaysShared returns how many tokens of a cold prompt a cache may rightly serve: those of the chat template, and
// of any unsalted text before an image.
func alwaysShared(r *record.Record, w WorkloadSpec) int {
	switch {
	case r.Images > 0 && w.UnsaltedText:
		return templateTokens + w.PromptBytes/2
	case r.AskedInput > 0:
		return min(templateTokens, max(0, r.Input-r.AskedInput))
	}
	return min(templateTokens, r.Input/2)
}

func (e *evidence) addInputLength(r *record.Record) {
	asked := r.AskedInput
	least := cmp.Or(asked, r.Counted)
	if r.Turn > 1 { // It is at least as long as the turn before, whose length is in Reusable.
		least = cmp.Or(least, r.Reusable)
	}
	// Where no length was asked for, the client's count may be a few tokens off.
	cut := r.Input < least-least/10 && (asked > 0 || r.Input < least-8)
	grown := asked > 0 && r.Images == 0 && r.Input > asked+asked/10+templateTokens
	if cut || grown {
		e.wrongInput.add(least, r.Input)
	}
}

func (e *evidence) addOutputLength(r *record.Record, w WorkloadSpec) {
	choices := max(1, r.Choices)
	asked := r.AskedOutput * choices
	if asked == 0 {
		return
	}
	// Engines differ by one over whether the end-of-sequence token counts, and over whether the limit covers reasoning.
	switch {
	case r.Output-r.Reasoning > asked+choices:
		e.tooLong.add(asked, r.Output)
	case r.Output < asked-choices && w.IgnoreEOS && !r.Unforced:
		e.tooShort.add(asked, r.Output)
	}
}
