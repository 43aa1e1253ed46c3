package load

import (
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/tokenizer"
	"github.com/inferbench/inferbench/internal/workload"
)

const (
	// A read this far behind its stamp is the client's doing.
	lateRead = time.Millisecond
	// maxKept is the most of a reply's text that is kept, to count it or to send it back.
	maxKept = 16 << 20
)

// A reply folds the events of one request into its record. A worker reuses it, and so its buffers.
type reply struct {
	runner *runner
	record *record.Record

	usage     api.Usage
	estimated int // output tokens, going by the text
	gaps      []record.Micros
	lastRead  uint64 // the read that brought the latest chunk

	seen   seen
	first  choice   // its chunks are timed in the record, so only its end is kept here until the reply is over
	others []choice // the rest, of a request that asked for several

	keepText          bool
	answer, reasoning []byte
	tools             toolCalls

	// The record belongs to another goroutine once it is emitted, so what a session is told is kept here.
	inputTokens, outputTokens int
}

func (r *reply) reset(rec *record.Record, keepText bool) {
	*r = reply{
		runner:    r.runner,
		record:    rec,
		usage:     api.NoUsage,
		gaps:      r.gaps[:0],
		keepText:  keepText,
		answer:    r.answer[:0],
		reasoning: r.reasoning[:0],
	}
}

// handle takes the events of one message. All its output for one choice is one chunk.
func (r *reply) handle(stamp Stamp, events []api.Event) {
	if len(events) == 1 && events[0].Kind == api.TextEvent && events[0].Choice == 0 { // nearly every message
		r.addChunk(&stamp, events[0].Text, "")
		return
	}
	opening := r.estimated == 0
	for rest := events; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Choice == rest[0].Choice {
			n++
		}
		r.addOutput(&stamp, rest[:n])
		rest = rest[n:]
	}
	for _, event := range events {
		switch event.Kind {
		case api.UsageEvent:
			r.usage = event.Usage
			if opening && r.estimated > 0 {
				r.seen.countedBefore = event.Usage.Output - r.estimated
			}
		case api.EmptyEvent:
			r.addEmpty(&stamp, event.Choice)
		case api.AudioEvent:
			r.addSound(&stamp, record.Micros(event.SoundMicros))
		case api.EndEvent:
			r.addEnd(&stamp, event)
		}
	}
}

// addOutput takes the events that one message has for one choice.
func (r *reply) addOutput(stamp *Stamp, events []api.Event) {
	answer, reasoning := api.Output(events)
	if answer == "" && reasoning == "" {
		return
	}
	if r.estimated == 0 {
		r.seen.opensWithCall = events[0].Kind == api.ToolCallEvent
	}
	r.seen.reasoning += tokenizer.EstimateChunk(reasoning)
	r.seen.reasoningBytes += len(reasoning)
	if events[0].Choice == 0 {
		if r.keepsMore() {
			r.tools.add(events, len(r.answer))
		}
		r.addChunk(stamp, answer, reasoning)
	} else {
		r.addOtherChunk(stamp, events[0].Choice, answer, reasoning)
	}
}

func (r *reply) addChunk(stamp *Stamp, answer, reasoning string) {
	if reasoning != "" {
		r.addText(reasoning)
	}
	if answer != "" {
		r.addText(answer)
	}
	if r.keepsMore() {
		r.answer = append(r.answer, answer...)
		r.reasoning = append(r.reasoning, reasoning...)
	}
	r.noteClock(stamp)
	if r.first.answerOpening.bytes == 0 {
		r.first.open(answer, reasoning)
	}
	if r.runner.traits.Streams {
		r.timeChunk(stamp, answer != "")
	}
}

func (r *reply) keepsMore() bool { return r.keepText && len(r.answer)+len(r.reasoning) < maxKept }

// addText counts a piece of output, which is not empty.
func (r *reply) addText(text string) {
	tokens := tokenizer.EstimateChunk(text)
	r.estimated += tokens
	r.runner.gauges.Tokens.Add(int64(tokens))
	r.seen.bytes += len(text)
	if text[0] == ' ' {
		r.seen.spaced++
	}
	if len(text) > tokenizer.LongChunk {
		r.seen.beyondWords += tokens - max(1, tokenizer.Words(text))
	}
}

// arrival returns a stamp's time for the record. It is never 0, which would mean that nothing came.
func (r *reply) arrival(stamp *Stamp) record.Micros {
	return max(r.runner.since(stamp.At), r.record.Sent, 1)
}

// noteClock records how far a stamp can be believed.
func (r *reply) noteClock(stamp *Stamp) {
	r.record.UserClock = r.record.UserClock || !stamp.Kernel
	r.record.ReadLag = max(r.record.ReadLag, record.From(stamp.Lag))
}

// timeChunk records when a chunk of a stream arrived.
func (r *reply) timeChunk(stamp *Stamp, hasAnswer bool) {
	rec := r.record
	at := r.arrival(stamp)
	if rec.First == 0 {
		rec.First = at
	} else {
		r.gaps = append(r.gaps, at-rec.End)
		if stamp.Read == r.lastRead {
			rec.Shared++
			if stamp.Lag > lateRead {
				rec.Late++
				rec.LateFirst = rec.LateFirst || len(r.gaps) == 1
			}
		}
	}
	if rec.Answer == 0 && hasAnswer {
		rec.Answer = at
	}
	rec.End = at
	r.lastRead = stamp.Read
}

// count completes the record with its gaps and its tokens: the server's counts, or else the client's.
func (r *reply) count(item *workload.Item) {
	rec, traits := r.record, r.runner.traits
	rec.Gaps = slices.Clone(r.gaps)
	guessed := false // a count is neither the server's nor a tokenizer's

	rec.Input = r.usage.Input
	if rec.Input == api.Unknown {
		rec.Input = item.Tokens
		rec.Estimated = traits.Prompts
		guessed = !item.Counted
	}

	rec.Reusable = item.ReusableOf(rec.Input)

	// A count of 0 is not believed of a reply that had output.
	serverCounted := r.usage.Output > 0 || r.usage.Output == 0 && r.estimated == 0
	switch {
	case !traits.Generates:
		rec.Output = max(0, r.usage.Output) // Some servers of sound count tokens.
	case serverCounted:
		rec.Output = r.usage.Output
	case r.runner.Count != nil:
		rec.Output = r.tokenize()
		rec.Estimated = true
	default:
		rec.Output = r.estimated
		rec.Estimated = true
		guessed = true
	}
	rec.Tokenized = rec.Estimated && !guessed
	if r.usage.Cached != api.Unknown {
		rec.Cached = new(r.usage.Cached)
	}
	if traits.Generates && rec.Error == "" {
		r.reconcile(serverCounted)
	}
	if !traits.Generates && item.Audio != nil && rec.Error == "" {
		r.endTranscript()
	}

	if r.usage.Drafts.Proposed > 0 {
		rec.Drafts = new(r.usage.Drafts)
	}

	// A conversation goes on from the first choice alone, and tokens without text do not go back.
	r.inputTokens = rec.Input
	r.outputTokens = max(0, rec.Output-rec.Hidden-rec.Empty) / max(1, rec.Choices)
	r.runner.gauges.Tokens.Add(int64(rec.Output - r.estimated))
}

// forSession returns the reply to a step as its session is told of it.
func (r *reply) forSession(step *workload.Step, took time.Duration) workload.Reply {
	answer, calls := r.tools.split(r.answer)
	return workload.Reply{
		ID:           step.ID,
		Turn:         step.Turn,
		Answer:       answer,
		Reasoning:    string(r.reasoning),
		ToolCalls:    calls,
		InputTokens:  r.inputTokens,
		OutputTokens: r.outputTokens,
		Took:         took,
	}
}

// content returns a copy of the reply's text, with what its request asked.
func (r *reply) content(t *ticket) *record.Reply {
	content := &record.Reply{Question: t.step.Question, Reasoning: string(r.reasoning), Fields: t.fields}
	content.Text, content.ToolCalls = r.tools.split(r.answer)
	return content
}
