package load

import (
	"encoding/json"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
)

// toolCalls puts the tool calls of a reply's first choice together from their pieces.
type toolCalls struct {
	calls []partialCall
	// spans say which parts of the reply's answer are pieces of calls, and not text.
	spans []span
}

type partialCall struct {
	slot      uint8
	name      string
	arguments []byte
}

type span struct{ from, to int }

// add takes the events of a chunk that is about to be appended to an answer of that length.
func (t *toolCalls) add(events []api.Event, at int) {
	for i := range events {
		event := &events[i]
		switch event.Kind {
		case api.TextEvent:
			at += len(event.Text)
		case api.ToolCallEvent:
			t.addPiece(event)
			t.addSpan(span{at, at + len(event.Text)})
			at += len(event.Text)
		}
	}
}

func (t *toolCalls) addPiece(event *api.Event) {
	call := t.latest(event.Call)
	// Some servers repeat the name with each piece, and others give every call the same index.
	repeatsName := call != nil && event.ToolName && call.name == event.Text && !json.Valid(call.arguments)
	if call == nil || event.ToolName && !repeatsName {
		t.calls = append(t.calls, partialCall{slot: event.Call})
		call = &t.calls[len(t.calls)-1]
	}
	if event.ToolName {
		call.name = strings.Clone(event.Text)
	} else {
		call.arguments = append(call.arguments, event.Text...)
	}
}

func (t *toolCalls) latest(slot uint8) *partialCall {
	for i := len(t.calls) - 1; i >= 0; i-- {
		if t.calls[i].slot == slot {
			return &t.calls[i]
		}
	}
	return nil
}

func (t *toolCalls) addSpan(s span) {
	if last := len(t.spans) - 1; last >= 0 && t.spans[last].to == s.from {
		t.spans[last].to = s.to
		return
	}
	t.spans = append(t.spans, s)
}

// split returns an answer's text and its tool calls.
func (t *toolCalls) split(answer []byte) (string, []record.ToolCall) {
	if t.calls == nil {
		return string(answer), nil
	}
	var text []byte
	var from int
	for _, s := range t.spans {
		text = append(text, answer[from:s.from]...)
		from = s.to
	}
	calls := make([]record.ToolCall, len(t.calls))
	for i, call := range t.calls {
		calls[i] = record.ToolCall{Name: call.name, Arguments: string(call.arguments)}
	}
	return string(append(text, answer[from:]...)), calls
}
