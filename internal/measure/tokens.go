package measure

import (
	"slices"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// tokenEvidence counts the successful replies whose tokens and output do not simply go together.
type tokenEvidence struct {
	empty  int // held nothing
	unseen int // counted tokens, but held no output

	overcounted, undercounted wrongLengths // what was shown is in asked, and the server's count in got
	uncounted                 int          // had no usage, and signs of tokens without text

	hidden       int // began with reasoning that was not streamed
	hiddenTokens int
	unpaced      int // had several tokens and output, but no TPOT, although nothing contradicts their count

	opened       int     // had over 5% of TPOT's tokens in the chunk that it starts from
	openedShares float64 // the sum of those shares
}

func (e *tokenEvidence) add(r *record.Record, protocol ProtocolSpec) {
	if !protocol.Generates {
		return
	}
	_, paced := r.Decode()
	switch {
	case isEmpty(r, protocol):
		e.empty++
	case isTextless(r, protocol):
		if r.Output > max(1, r.Choices) {
			e.unseen++
		}
	case r.Shown > r.Output:
		e.undercounted.add(r.Shown, r.Output)
	case r.Shown > 0:
		e.overcounted.add(r.Shown, r.Output)
	case r.OutputEstimated && lacksTokens(r):
		e.uncounted++
	case protocol.Stream && paced == 0 && r.Output-r.Hidden > max(1, r.Choices):
		e.unpaced++
	}
	if paced > 0 && r.Opening*20 > paced {
		e.opened++
		e.openedShares += float64(r.Opening) / float64(paced)
	}
	if r.Reasoning > 0 && r.Hidden >= r.Reasoning {
		e.hidden++
		e.hiddenTokens += r.Hidden
	}
}

// isTextless also knows the records of releases that had no field for it.
func isTextless(r *record.Record, protocol ProtocolSpec) bool {
	return r.Textless || r.Output == 0 || protocol.Stream && r.First == 0
}

// isEmpty reports whether a reply held no output, and no token but the one that ended it. A reply that was asked for
// one token has done its work, whether or not that token has any text.
func isEmpty(r *record.Record, protocol ProtocolSpec) bool {
	if !protocol.Generates || !isTextless(r, protocol) {
		return false
	}
	return r.Output == 0 || r.Output <= max(1, r.Choices) && r.AskedOutput != 1
}

// lacksTokens reports whether a count of a reply's text must have missed some tokens.
func lacksTokens(r *record.Record) bool {
	took, tokens := r.Decode()
	silentTail := r.Tail*20 > r.End-r.Sent && r.Tail*record.Micros(tokens) > 3*took
	limit := r.AskedOutput * max(1, r.Choices)
	belowLimit := r.Finish == "length" && r.Output < limit-limit/10-2
	emptyChunks := r.Empty > r.Output/10+2
	return silentTail || belowLimit || emptyChunks
}

func (j *judge) checkTokenCounts() {
	const (
		noUsage = "the server gave no token counts for %d of %d replies, so they are "
		code    = "tokens_estimated"
	)
	e := j.evidence
	switch {
	case e.estimated > e.tokenized:
		j.warn(code, Suspect, "Name the model's tokenizer with --tokenizer, or have the server send usage.",
			noUsage+"estimated from the text", e.estimated, j.Requests.OK)
	case j.often(e.tokens.uncounted):
		j.warn(code, Suspect, "Have the server send usage, or pass --ignore-eos=false.",
			noUsage+"the tokenizer's counts of the text, and %d replies seem to have had tokens without text",
			e.estimated, j.Requests.OK, e.tokens.uncounted)
	case e.estimated > 0:
		j.warn(code, Valid, "For exact counts, have the server send usage.",
			noUsage+"the tokenizer's counts of the text", e.estimated, j.Requests.OK)
	}
	j.warnOfMismatch(e.tokens.undercounted, "fewer tokens than they held",
		"Token totals and rates may be too low. Measure the engine directly, or correct the gateway's usage.")
	j.warnOfMismatch(e.tokens.overcounted, "more tokens than their text and their time can hold",
		"If the model hides its reasoning, have the server report reasoning_tokens, or turn reasoning off. "+
			"Otherwise token totals and rates are too high: measure the engine directly.")
}

// warnOfMismatch also warns of a few replies, if they are so far off that the total is.
func (j *judge) warnOfMismatch(l wrongLengths, what, fix string) {
	difference := int64(max(l.got-l.asked, l.asked-l.got))
	if j.often(l.count) || difference*100 > j.output {
		j.warn("usage_mismatch", Suspect, fix,
			"the usage of %d of %d replies counts %s: %d on average, where the replies show %d; they have no TPOT",
			l.count, j.Requests.OK, what, l.got/l.count, l.asked/l.count)
	}
}

func (j *judge) checkUnseenOutput() {
	e := j.evidence.tokens
	if j.often(e.empty) {
		verdict := Suspect
		if e.empty*2 > j.Requests.OK {
			verdict = Invalid
		}
		j.warn(codeEmpty, verdict,
			"Send one request by hand, and check the chat template, the stop strings and any content filter.",
			"%d of %d replies had nothing in them, so the request rate and the latencies are not those of real work",
			e.empty, j.Requests.OK)
	}
	if j.often(e.unseen) {
		j.warn(codeUnseen, Suspect,
			"Check that --api names the server's protocol. "+
				"A model that hides its reasoning needs more --output-tokens.",
			"%d of %d replies counted tokens but streamed no output, so they have no TTFT",
			e.unseen, j.Requests.OK)
	}
	if j.often(e.hidden) {
		j.warn("reasoning_hidden", Valid, "Compare TTFT only with runs that reason as much.",
			"%d of %d replies had reasoning that was not streamed in full, %d tokens on average: "+
				"it is in the token totals and in the wait for the answer, but not in TPOT",
			e.hidden, j.Requests.OK, e.hiddenTokens/e.hidden)
	}
	if j.often(e.unpaced) {
		verdict := Valid
		if j.limitsTPOT() {
			verdict = Suspect
		}
		j.warn("tpot_unknown", verdict,
			`Go by ITL, or have vLLM or SGLang count each chunk: `+
				`--extra-body '{"stream_options": {"continuous_usage_stats": true}}'.`,
			"%d of %d replies have no TPOT: some of their tokens may have come before their first output, "+
				"as where a tool parser holds them back", e.unpaced, j.Requests.OK)
	}
	j.checkOpenings()
}

func (j *judge) limitsTPOT() bool {
	return slices.ContainsFunc(j.spec.SLO.limits(), func(l metric.Limit) bool { return l.Latency == metric.TPOT })
}

// checkOpenings warns of a TPOT that is below the model's pace, as with services that send sentences for chunks.
func (j *judge) checkOpenings() {
	e := j.evidence.tokens
	if !j.often(e.opened) || j.TPOT == nil {
		return
	}
	verdict := Valid
	if e.openedShares > 0.2*float64(j.Requests.OK) || j.limitsTPOT() {
		verdict = Suspect
	}
	j.warn("long_first_chunk", verdict, "Ask for more --output-tokens, or go by the end-to-end latency.",
		"in %d of %d replies the first chunk held many tokens, whose time is in TTFT: "+
			"their TPOT is about %.0f%% below the pace of the tokens that followed",
		e.opened, j.Requests.OK, 100*e.openedShares/float64(e.opened))
}

const (
	codeEmpty  = "empty_replies"
	codeUnseen = "output_unseen"
)

// LacksOutput reports whether many of the cell's replies held no output. However quick, it is not the best cell.
func (r *Result) LacksOutput() bool {
	return slices.ContainsFunc(r.Warnings, func(w Warning) bool { return w.Code == codeEmpty || w.Code == codeUnseen })
}
