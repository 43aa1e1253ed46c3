package load

import "github.com/inferbench/inferbench/internal/record"

// seen is what a reply's output says of its tokens, to hold against the server's count.
type seen struct {
	bytes          int
	reasoningBytes int
	spaced         int // pieces of output that began with a space
	beyondWords    int // how much of the estimate comes from the length of long chunks, and not from words
	reasoning      int // the estimate of the reasoning alone

	emptyBefore   int  // empty chunks before a choice's first output
	countedBefore int  // tokens that a running count had beyond those of the first chunk
	opensWithCall bool // the first output was a tool call
}

// marks is how many tokens any reply may have with no trace: its end token, or those around its reasoning.
const marks = 2

// fits reports whether a count of tokens is so little above another that TPOT can rest on it.
func fits(count, other int) bool { return count <= other+other/20+marks }

// exceeds reports whether a count of tokens is so far above another that the two contradict each other.
func exceeds(count, other int) bool { return count > other+other/10+marks }

// A ledger matches the tokens of one successful reply with its stream. docs/metrics.md gives the rules.
type ledger struct {
	*reply
	choices []choice
	chunks  int // with output, of all the choices

	summarised bool // The reasoning was hidden, or streamed only in part, so TPOT covers the answer alone.
	text       int  // the fewest tokens that the output can be, without a summary
	tokenized  bool // text has been held against the tokenizer's count
}

// reconcile settles when a successful reply ended, which tokens its TPOT covers, and whether its count can be true.
func (r *reply) reconcile(serverCounted bool) {
	rec := r.record
	rec.Textless = r.estimated == 0
	rec.OutputEstimated = !serverCounted
	if len(r.others) > 0 {
		rec.Choices = 1 + len(r.others)
	}
	l := ledger{reply: r, text: r.estimated - r.seen.beyondWords}
	if serverCounted {
		rec.Reasoning = min(r.usage.Reasoning, rec.Output)
		l.checkTooFew()
	}
	if !r.runner.traits.Streams {
		return
	}

	l.gatherChoices()
	switch {
	case rec.Textless:
		if end := l.latest((*choice).end); end > 0 {
			rec.End = end
		}
	case serverCounted:
		l.settleCounted()
	default:
		// The count is that of the text, so the time must be too.
		l.setEnd(true)
		l.setDecode(l.decode(rec.Output, lastOutput))
		l.noteOpening(rec.Output)
	}
}

// checkTooFew notes a count that is below what the output held.
func (l *ledger) checkTooFew() {
	shown := l.text
	if exceeds(shown, l.record.Output) && l.runner.Count != nil {
		shown = l.tokenize() // A gateway may have cut tokens into smaller chunks.
	}
	if exceeds(shown, l.record.Output) {
		l.record.Shown = shown
	}
}

// gatherChoices lists the choices, and gives the record the earliest output of any.
func (l *ledger) gatherChoices() {
	rec := l.record
	first := l.first
	first.first = rec.First
	first.answer = rec.Answer
	first.last = 0
	l.chunks = rec.OtherChunks
	if rec.First > 0 {
		first.last = rec.End
		l.chunks += 1 + len(rec.Gaps)
	}
	l.choices = append([]choice{first}, l.others...)
	for _, c := range l.others {
		rec.First = earliest(rec.First, c.first)
		rec.Answer = earliest(rec.Answer, c.answer)
	}
}

// earliest takes times that are 0 for what never happened.
func earliest(a, b record.Micros) record.Micros {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// An ending gives the time of a choice's last token.
type ending func(*choice) record.Micros

func lastOutput(c *choice) record.Micros { return c.last }
func lastChunk(c *choice) record.Micros  { return max(c.last, c.lastEmpty) }

func (l *ledger) latest(end ending) record.Micros {
	var latest record.Micros
	for i := range l.choices {
		latest = max(latest, end(&l.choices[i]))
	}
	return latest
}

// setEnd ends the reply with its finish reason. One that only follows on the heels of the last token adds nothing.
func (l *ledger) setEnd(lastHadText bool) {
	const atOnce = record.Micros(1000)
	rec := l.record
	rec.End = l.latest(lastOutput)
	tail := l.latest((*choice).end) - rec.End
	if tail > atOnce || !lastHadText {
		rec.Tail = tail
		rec.End += tail
	}
}

// settleCounted takes a reply that the server counted.
func (l *ledger) settleCounted() {
	rec := l.record
	l.findHidden()
	streamed := rec.Output - rec.Hidden
	empty := rec.Empty - l.seen.emptyBefore
	if !fits(streamed, l.text+empty) {
		l.tokenizeText()
	}

	last := ending((*choice).end)
	switch {
	case l.text >= streamed:
		last = lastOutput
	case l.text+empty >= streamed:
		last = lastChunk
	}
	l.setEnd(l.text >= streamed)
	if rec.Shown > 0 || !l.accountsFor(streamed, empty) {
		l.setDecode(0, 0)
		return
	}
	l.setDecode(l.decode(streamed, last))
	l.noteOpening(min(streamed-empty, l.mostInText()))
}

// noteOpening notes the tokens that came with the first, given those in all the text. By its definition TPOT counts
// them, although they were made before its time began.
func (l *ledger) noteOpening(inText int) {
	var opening size
	for _, c := range l.choices {
		first := c.opening
		if l.summarised {
			first = c.answerOpening
		}
		opening.bytes += first.bytes
		opening.tokens += first.tokens
	}
	if opening.tokens <= len(l.choices)*(1+marks) {
		return // Its bytes alone may be those of one long token.
	}
	all := l.seen.bytes
	if l.summarised {
		all -= l.seen.reasoningBytes
	}
	_, paced := l.record.Decode()
	l.record.Opening = max(0, min(inText*opening.bytes/all-len(l.choices), paced))
}

// findHidden counts the tokens that were made before the output that TPOT starts from.
func (l *ledger) findHidden() {
	rec := l.record
	missing := rec.Output - l.text
	switch {
	case l.hidesReasoning():
		rec.Hidden = rec.Reasoning
		l.summarised = true
		l.text -= min(l.seen.reasoning, l.text)
	case missing <= 0:
	case l.seen.countedBefore > 0 && l.seen.countedBefore <= missing && len(l.choices) == 1 && l.chunks > 1:
		rec.Hidden = l.seen.countedBefore
	case rec.Empty <= missing: // More than that are keep-alives.
		rec.Hidden = l.seen.emptyBefore
	}
}

// hidesReasoning reports whether the server counted reasoning that it did not stream in full.
func (l *ledger) hidesReasoning() bool {
	rec := l.record
	switch {
	case rec.Reasoning == 0:
		return false
	case l.seen.reasoning == 0:
		// Some servers count the reasoning apart, and yet stream it as part of the answer.
		return rec.Output-l.text > rec.Reasoning/2
	case fits(rec.Reasoning, l.seen.reasoning):
		return false
	}
	return l.runner.Count == nil || !fits(rec.Reasoning, l.runner.Count(string(l.reasoning)))
}

// tokenizeText puts the tokenizer's count of the output in the place of its words, if there is a tokenizer.
func (l *ledger) tokenizeText() {
	if l.runner.Count == nil {
		return
	}
	count := l.tokenize()
	if l.summarised {
		count -= l.runner.Count(string(l.reasoning))
	}
	l.text = max(l.text, count)
	l.tokenized = true
}

// decode adds up the time that each choice took after its first token, and returns it with the tokens made in it.
func (l *ledger) decode(streamed int, last ending) (took record.Micros, tokens int) {
	for i := range l.choices {
		c := &l.choices[i]
		from := c.first
		if l.summarised {
			from = c.answer
		}
		if from == 0 {
			return 0, 0 // There is no telling how many of the tokens were this choice's.
		}
		took += last(c) - from
	}
	return took, max(0, streamed-len(l.choices))
}

// setDecode stores what TPOT is made of, unless the record gives the same without it.
func (l *ledger) setDecode(took record.Micros, tokens int) {
	usualTime, usualTokens := l.record.Decode()
	if tokens != usualTokens || tokens > 0 && took != usualTime {
		l.record.DecodeTime = took
		l.record.DecodeTokens = new(tokens)
	}
}
