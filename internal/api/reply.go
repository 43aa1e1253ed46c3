package api

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/audio"
)

// A Reply reads the messages of one response into events.
type Reply struct {
	// Events are what the latest message said. They are valid until the next is read.
	Events []Event

	// Usage holds the counts so far.
	Usage
	Finish string // why generation ended; "length" where the server says that it was the limit
	Done   bool   // the protocol's last message has come

	// Echo is the prompt's length in bytes, for servers that repeat it. The caller sets it after Reset.
	Echo int
	// Choices is how many replies the request asked for. The caller sets it after Reset.
	// Unless there are several, a choice's index is ignored, because some servers number their tokens there.
	Choices int
	// Results is how many a reply to a batch must hold. The caller sets it after Reset.
	Results int

	choice          uint8     // the one being read
	begun, finished choiceSet // the choices that have had a chunk, and a finish reason
	ending          []uint8   // those that the message being read has finished

	ended           bool // an end event has been given
	seen            int  // bytes of output so far, for protocols that repeat them
	transcribed     bool // a piece of a transcript has come
	streamed        int  // TGI's tokens that have come in messages of their own
	fresh, newCache int  // the parts of Anthropic's prompt that were not read from the cache
	stencil         stencil
	sound           audio.Stream
}

// Reset prepares for a response's first message.
func (r *Reply) Reset() {
	clear(r.Events[:cap(r.Events)]) // they point into buffers that may be large
	*r = Reply{Events: r.Events[:0], Usage: NoUsage, stencil: stencil{around: r.stencil.around}}
}

// Read takes the next message of a response, and sets r.Events to what it says.
// A message that brings an error has no output, but may still have usage and an end.
func (p *Protocol) Read(r *Reply, message []byte) error {
	r.Events = r.Events[:0]
	if p.read == nil {
		return nil
	}
	// The message is not copied, so whatever must outlive it is cloned where it is kept.
	data := unsafe.String(unsafe.SliceData(message), len(message))
	if r.stencil.fit(data, r) {
		return nil
	}

	usage, finish := r.Usage, r.Finish
	err := p.parse(r, data)
	if err != nil {
		r.Events = r.Events[:0]
	}
	if r.Usage != usage {
		r.Events = append(r.Events, Event{Kind: UsageEvent, Usage: r.Usage})
	}
	switch {
	case len(r.ending) > 0:
		for _, choice := range r.ending {
			r.addEnd(choice)
		}
		r.ending = nil
	case r.Finish != finish || r.Done && !r.ended:
		r.addEnd(0)
	}
	return err
}

// Finished reports whether every choice has had its finish reason, so that all the output has come.
func (r *Reply) Finished() bool {
	// A server may ignore the number asked for. Its usage then shows that no other choice is to come.
	allBegun := r.Choices <= 1 || r.begun.has(uint8(r.Choices-1)) || r.Output != Unknown
	return r.Finish != "" && allBegun && r.begun == r.finished
}

// End notes that the response ended well. It leaves an end event in r.Events, unless a message gave one already.
func (r *Reply) End() {
	r.Events = r.Events[:0]
	if !r.ended {
		r.addEnd(0)
	}
}

// parse reads a message that fits no stencil, and makes the stencil for the next one.
func (p *Protocol) parse(r *Reply, data string) error {
	if data == "[DONE]" {
		r.Done = true
		return nil
	}
	if !valid(data) {
		return fmt.Errorf("%w: %s", ErrMalformed, formOf(data))
	}
	err := p.read(r, data)
	if err != nil || r.Done || p.cumulative || r.streamed > 0 || len(r.ending) > 0 {
		// A message that fits a stencil is taken to be new output and nothing else, so this one cannot be the model.
		r.stencil.at = 0
		return err
	}
	r.stencil.cut(data, r.Events)
	return nil
}

// add notes a piece of the message's content, unless it is empty.
func (r *Reply) add(kind EventKind, text string) {
	if text != "" {
		r.Events = append(r.Events, Event{Kind: kind, Choice: r.choice, Text: text})
	}
}

// addToolName notes the name that begins a tool call, unless it is empty.
func (r *Reply) addToolName(name string) {
	if name != "" {
		r.Events = append(r.Events, Event{Kind: ToolCallEvent, ToolName: true, Choice: r.choice, Text: name})
	}
}

// addEmpty notes a chunk that stands for a token with no text.
func (r *Reply) addEmpty() {
	r.Events = append(r.Events, Event{Kind: EmptyEvent, Choice: r.choice})
}

func (r *Reply) addEnd(choice uint8) {
	r.ended = true
	r.Events = append(r.Events, Event{Kind: EndEvent, Choice: choice, Text: r.Finish})
}

// has reports whether the message being read has given the current choice an event of that kind.
func (r *Reply) has(kind EventKind) bool {
	return slices.ContainsFunc(r.Events, func(e Event) bool { return e.Kind == kind && e.Choice == r.choice })
}

// valid reports whether data is JSON. gjson recurses without limit, and a stack overflow ends the process,
// so data that might nest deeply goes to encoding/json, which is slower but limits the depth.
func valid(data string) bool {
	const deep = 10000
	if len(data) > deep && strings.Count(data, "[")+strings.Count(data, "{") > deep {
		return json.Valid([]byte(data))
	}
	return gjson.Valid(data)
}

// finish notes why generation ended. Some servers report a failure only here.
func (r *Reply) finish(reason string) error {
	if reason == "" {
		return nil
	}
	r.Finish = strings.Clone(reason)
	switch reason {
	case "max_tokens", "max_output_tokens", "limit":
		r.Finish = "length"
	case "abort", "error":
		return ServerError("generation ended with the reason " + reason)
	}
	return nil
}

// readCount stores a token count over any earlier one, unless the value cannot be a count.
func readCount(into *int, value gjson.Result) {
	if value.Type == gjson.Number && value.Num >= 0 && value.Num <= math.MaxInt32 {
		*into = int(value.Int())
	}
}
