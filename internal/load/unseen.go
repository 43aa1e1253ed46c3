package load

import (
	"slices"

	"github.com/inferbench/inferbench/internal/record"
)

// accountsFor reports whether the streamed tokens were all in the reply's chunks, or in the pauses between them and
// before its end: for a token without text, some servers send nothing at all. If the tokens are far too many for
// that, it notes the contradiction.
func (l *ledger) accountsFor(streamed, empty int) bool {
	text := l.mostInText()
	if fits(streamed, text+empty) {
		return true
	}
	if l.seen.opensWithCall && l.record.Hidden == 0 {
		return false // A tool parser holds back tokens before its first chunk, so later pauses prove nothing.
	}
	var during, after float64 // the time with output, and the time after it
	for _, c := range l.choices {
		if c.first > 0 {
			during += float64(c.last - c.first)
			after += float64(c.end() - c.last)
		}
	}
	pace, known := l.pace(text)
	tokensIn := func(time float64) int { return max(text+empty, len(l.choices)+int(time/pace+0.5)) }
	if known && fits(streamed, tokensIn(during+after)) {
		return true
	}
	// Steps get quicker as a batch empties. And what a tool parser holds back is no fault of the count.
	const speedUp = 2
	if exceeds(streamed, tokensIn(during+speedUp*after)) && !l.seen.opensWithCall {
		l.record.Shown = l.record.Hidden + l.text + empty
	}
	return false
}

// mostInText returns the most tokens that the output can well be.
func (l *ledger) mostInText() int {
	spacedWords := l.seen.spaced*2 > l.chunks
	switch {
	case l.tokenized, l.seen.opensWithCall:
		return l.text
	case !spacedWords:
		return l.seen.bytes
	}
	// A server that merges tokens puts several words in some chunks. Unless such signs are rare, there may be a few
	// merges inside a word for each, which leave none.
	const unseenMerges = 3
	signs := l.estimated - l.chunks
	merged := l.text + unseenMerges*max(0, signs-l.chunks/20)
	return max(l.text, min(merged, l.seen.bytes/2))
}

// pace returns the microseconds that a token took, leaving pauses out, given the tokens in all the chunks.
// If the chunks do not show it, it returns the quickest pace that an engine has.
func (l *ledger) pace(tokens int) (micros float64, known bool) {
	const quickest = 100
	if len(l.gaps) == 0 || tokens <= len(l.choices) {
		return quickest, false
	}
	slices.Sort(l.gaps) // The record has its own copy.
	usual := l.gaps[(len(l.gaps)-1)/2]
	var busy record.Micros
	for _, gap := range l.gaps {
		if gap > usual*3/2 {
			gap = usual
		}
		busy += gap
	}
	perChunk := float64(tokens-len(l.choices)) / float64(max(1, l.chunks-len(l.choices)))
	return max(quickest, float64(busy)/float64(len(l.gaps))/perChunk), true
}
