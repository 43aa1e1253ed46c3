package load

import (
	"cmp"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/tokenizer"
)

// A choice is one of the replies that a request asked for. Each of its times is 0 until that has happened.
type choice struct {
	first, answer, last    record.Micros // its chunks of output
	lastEmpty              record.Micros // its latest chunk with no output
	finish                 record.Micros // its finish reason
	opening, answerOpening size          // of its first chunk, and of its answer's first
	text                   []byte        // kept for the choices after the first, if a tokenizer may count it
}

// end returns when the choice ended, given that some of its tokens may have had no text.
func (c *choice) end() record.Micros { return max(c.last, cmp.Or(c.finish, c.lastEmpty)) }

// A size is that of some output, in bytes and in estimated tokens.
type size struct{ bytes, tokens int }

func sizeOf(text string) size { return size{len(text), tokenizer.EstimateChunk(text)} }

// open notes the size of a chunk, up to the first that holds any of the answer.
func (c *choice) open(answer, reasoning string) {
	c.answerOpening = sizeOf(answer)
	if c.opening.bytes == 0 {
		c.opening = sizeOf(reasoning + answer)
	}
}

// choice returns the choice of that index. It is valid until the next call.
func (r *reply) choice(index uint8) *choice {
	if index == 0 {
		r.first.last = r.record.End
		return &r.first
	}
	for len(r.others) < int(index) {
		r.others = append(r.others, choice{})
	}
	return &r.others[index-1]
}

// addOtherChunk takes output of a choice after the first. Its gaps are not kept: chunks of different choices come
// side by side, so the time from one to the next is no token's.
func (r *reply) addOtherChunk(stamp *Stamp, index uint8, answer, reasoning string) {
	c := r.choice(index)
	text := reasoning + answer
	r.addText(text)
	if r.runner.Count != nil && r.seen.bytes < maxKept {
		c.text = append(c.text, text...)
	}
	r.noteClock(stamp)
	if !r.runner.traits.Streams {
		return
	}
	if c.answer == 0 {
		c.open(answer, reasoning)
	}
	r.record.OtherChunks++
	c.last = r.arrival(stamp)
	c.first = cmp.Or(c.first, c.last)
	if answer != "" {
		c.answer = cmp.Or(c.answer, c.last)
	}
}

func (r *reply) addEmpty(stamp *Stamp, index uint8) {
	if !r.runner.traits.Streams {
		return
	}
	c := r.choice(index)
	c.lastEmpty = r.arrival(stamp)
	r.record.Empty++
	if c.last == 0 {
		r.seen.emptyBefore++
	}
}

func (r *reply) addEnd(stamp *Stamp, event api.Event) {
	r.record.Finish = event.Text
	c := r.choice(event.Choice)
	// Some gateways repeat the reason beside the usage. A terminator with no reason may come after the usage, too.
	repeated := c.finish > 0 && c.finish >= c.last
	if event.Text != "" && !repeated {
		c.finish = r.arrival(stamp)
	}
}

// tokenize counts the output of all the choices with the job's tokenizer.
func (r *reply) tokenize() int {
	tokens := r.runner.Count(string(r.reasoning) + string(r.answer))
	for _, c := range r.others {
		tokens += r.runner.Count(string(c.text))
	}
	return tokens
}
