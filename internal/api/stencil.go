package api

import "unsafe"

// A stencil is an earlier message with its output cut out. Most streams repeat
// one message with only that string changed, and a message that fits the
// stencil means the same as the earlier one did, without being parsed.
type stencil struct {
	around []byte // the bytes before the output, then those after
	at     int    // where the output goes; 0 while there is no stencil

	// The event that the output is.
	kind     EventKind
	toolName bool
	choice   uint8
	call     uint8
}

// maxStencil is the length of the longest message that a stencil is made from.
const maxStencil = 4 << 10

// cut makes the stencil from a message and the output that was read from it.
func (s *stencil) cut(data string, output []Event) {
	s.at = 0
	if len(output) != 1 || output[0].Text == "" || len(data) > maxStencil {
		return
	}
	// The output is a part of data's own bytes only if it was a string with no escapes.
	event := output[0]
	start := int(address(event.Text) - address(data))
	end := start + len(event.Text)
	if start <= 0 || end >= len(data) || data[start-1] != '"' || data[end] != '"' {
		return
	}
	s.around = append(s.around[:0], data[:start]...)
	s.around = append(s.around, data[end:]...)
	s.at = start
	s.kind = event.Kind
	s.toolName = event.ToolName
	s.choice = event.Choice
	s.call = event.Call
}

func address(s string) uintptr { return uintptr(unsafe.Pointer(unsafe.StringData(s))) }

// fit reads the output of a message that fits the stencil into r.
func (s *stencil) fit(data string, r *Reply) bool {
	if s.at == 0 || len(data) <= len(s.around) {
		return false
	}
	end := len(data) - (len(s.around) - s.at)
	if data[:s.at] != string(s.around[:s.at]) || data[end:] != string(s.around[s.at:]) {
		return false
	}
	text := data[s.at:end]
	if needsEscapes(text) {
		return false
	}
	r.Events = append(r.Events, Event{Kind: s.kind, ToolName: s.toolName, Choice: s.choice, Call: s.call, Text: text})
	return true
}

// needsEscapes reports whether text could not stand as it is between the quotes of a JSON string.
func needsEscapes(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] == '"' || text[i] == '\\' {
			return true
		}
	}
	return false
}
