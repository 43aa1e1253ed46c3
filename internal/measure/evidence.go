package measure

import "github.com/inferbench/inferbench/internal/record"

// instantGap is a time between chunks so short that no engine makes two tokens of one reply within it.
const instantGap = record.Micros(100)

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

	prompts           promptEvidence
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
		e.addOutputLength(r, spec.Workload)
	}
	if r.Tokenized {
		e.tokenized++
	}
	e.prompts.add(r, spec.Workload)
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
