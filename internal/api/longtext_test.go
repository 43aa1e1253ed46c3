package api

import (
	"bytes"
	"strings"
	"testing"
)

func TestLongTextsAreSentAsShortOnesAre(t *testing.T) {
	long := strings.Repeat("plain words ", longText)
	for _, name := range Names() {
		p := Lookup(name)
		if !p.Prompts || p.Transcribes { // A form is no JSON.
			continue
		}
		encode := func(text string) []byte {
			messages := []Message{TextMessage("system", text), TextMessage("user", text)}
			if p.Tools {
				call := Part{Kind: ToolCallPart, ID: "c", Name: "f", Text: "{}"}
				messages = append(messages, Message{Role: "assistant", Parts: []Part{call}},
					ToolResultMessage(call, text))
			}
			body, err := p.Encode(Options{Model: "m"}, Request{Messages: messages, MaxTokens: 5})
			if err != nil {
				t.Fatal(name, err)
			}
			return bytes.Join(body, nil)
		}
		for text, written := range map[string]string{long: long, long + `"`: long + `\"`} {
			want := bytes.ReplaceAll(encode("SHORT"), []byte("SHORT"), []byte(written))
			if got := encode(text); !bytes.Equal(got, want) {
				t.Errorf("%s: the body has %d bytes, want %d: %.100s", name, len(got), len(want), got)
			}
		}
	}
}
