package api

import "github.com/inferbench/inferbench/internal/record"

// An EventKind says what an event of a reply is.
type EventKind uint8

// The kinds of event.
const (
	// TextEvent is a piece of the answer.
	TextEvent EventKind = iota
	// ReasoningEvent is a piece of the reasoning that comes before an answer.
	ReasoningEvent
	// ToolCallEvent is a piece of a tool call: the tool's name, or some of the arguments.
	ToolCallEvent
	// AudioEvent is a piece of sound. That of chat has its text in base 64, and that of speech only its length.
	AudioEvent
	// UsageEvent says that the server gave token counts, or changed them.
	UsageEvent
	// EndEvent says that generation ended. Usage may still follow, and so may an end with another reason.
	// Each choice has its own.
	EndEvent
	// EmptyEvent is a chunk in the place of a token's that holds no output, as vLLM sends for a special token.
	EmptyEvent
)

// An Event is one thing that a message of a reply says.
type Event struct {
	Kind EventKind
	// ToolName marks the tool call event whose text is the tool's name.
	ToolName bool
	// Choice says which of a request's several replies the event belongs to, from 0.
	Choice uint8
	// Call is the index that the server gave a tool call, where the pieces of several may come side by side.
	Call uint8
	// SoundMicros is the length of an audio event's sound, or 0 where that is not known.
	SoundMicros uint32
	// Text is the new output, which is never empty. It points into the message's bytes, so whoever keeps it must
	// copy it. In an end event it is the finish reason, which may be empty and may be kept.
	Text string
	// Usage holds all the counts so far, in a usage event.
	Usage Usage
}

// Unknown is a token count that the server did not give.
const Unknown = -1

// Usage is the server's count of a request's tokens.
type Usage struct {
	Input, Output, Cached int
	// Reasoning is the part of Output that was reasoning, or 0 where the server does not say.
	Reasoning int
	// Drafts is zero where the reply does not tell of speculative decoding.
	Drafts record.Drafts
}

// NoUsage is the usage of a reply that has given no counts.
var NoUsage = Usage{Input: Unknown, Output: Unknown, Cached: Unknown}

// IsOutput reports whether the event is measured as output. Audio is not.
func (e *Event) IsOutput() bool {
	return e.Kind == TextEvent || e.Kind == ReasoningEvent || e.Kind == ToolCallEvent
}

// Output joins the output of one message's events. A tool call counts as part of the answer.
func Output(events []Event) (answer, reasoning string) {
	for i := range events {
		event := &events[i]
		switch event.Kind {
		case TextEvent, ToolCallEvent:
			answer += event.Text
		case ReasoningEvent:
			reasoning += event.Text
		}
	}
	return answer, reasoning
}
