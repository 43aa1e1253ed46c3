package api

import (
	"fmt"
	"math"
	"strconv"

	"github.com/tidwall/gjson"
)

// Choices returns how many replies a request asks for, by OpenAI's field n. The extra body outranks its own fields.
func (o Options) Choices(r Request) int {
	n := r.Fields.Get("n").Float()
	extra, given := o.Extra["n"]
	if config, isGemini := o.Extra["generationConfig"].(object); isGemini {
		extra, given = config["candidateCount"]
	}
	if given {
		n, _ = strconv.ParseFloat(fmt.Sprint(extra), 64) // What is no number is the server's to refuse.
	}
	return int(min(max(n, 1), math.MaxUint8+1))
}

// A choiceSet has a bit for each choice.
type choiceSet [4]uint64

func (s *choiceSet) add(choice uint8)      { s[choice/64] |= 1 << (choice % 64) }
func (s *choiceSet) has(choice uint8) bool { return s[choice/64]&(1<<(choice%64)) != 0 }

// readChoice reads one of the choices in a chunk or a whole reply of OpenAI's.
func (r *Reply) readChoice(choice gjson.Result) error {
	var delta gjson.Result
	var text, reason string
	r.choice = 0
	for key, value := range choice.ForEach {
		switch key.Str {
		case "index":
			if r.Choices > 1 {
				r.choice = uint8(min(max(value.Int(), 0), math.MaxUint8))
			}
		case "delta":
			if value.IsObject() {
				delta = value
			}
		case "message":
			if !delta.Exists() { // beside a delta, it only repeats it
				delta = value
			}
		case "text":
			text = value.Str
		case "finish_reason":
			reason = value.Str
		case "usage": // Moonshot
			r.readUsage(value, chatUsage)
		case "speculative_decoding": // TensorRT-LLM
			r.readDrafts(value)
		}
	}

	before := len(r.Events)
	r.readDelta(delta)
	if len(r.Events) == before { // some servers send the same output both ways
		r.add(TextEvent, text)
	}
	if len(r.Events) == before && reason == "" && r.standsForToken(delta) {
		r.addEmpty()
	}
	return r.endChoice(reason)
}

// endChoice notes that the current choice has had a chunk, with that finish reason or with none.
func (r *Reply) endChoice(reason string) error {
	r.begun.add(r.choice)
	if reason != "" {
		r.finished.add(r.choice)
		r.ending = append(r.ending, r.choice)
	}
	return r.finish(reason)
}

// standsForToken reports whether a chunk with no output may be a token. One that opens a reply with its role is not,
// and neither is one that follows the finish reason.
func (r *Reply) standsForToken(delta gjson.Result) bool {
	if r.begun.has(r.choice) {
		return !r.finished.has(r.choice)
	}
	return delta.Get("role").Str == ""
}
