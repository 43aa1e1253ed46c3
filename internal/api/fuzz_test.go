package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each line of the input is a message. One that leaves a stencil is read again with other text in place of its
// output, so that the stencil is tried.
func FuzzStencilAgreesWithAFullParse(f *testing.F) {
	captured, _ := filepath.Glob("testdata/*")
	for _, name := range captured {
		body, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(strings.ReplaceAll(string(body), "data: ", ""), "é")
	}
	for _, message := range []string{
		delta(`"reasoning":"a","reasoning_content":"a"`),
		delta(`"tool_calls":[{"function":{"name":"f"}}]`),
		`{"token":{"text":"a"},"generated_text":null}`,
		`{"text_output":"a"}`,
		`{"text":["é?a"]}`,
		`{"generated_text":"a"}`,
		`{"data":[{"embedding":[1]},{"embedding":"AAAA"}],"usage":{"prompt_tokens":2}}`,
		`{"results":[{"relevance_score":0}],"usage":{"total_tokens":7}}`,
		`{"type":"transcript.text.delta","delta":"a"}` + "\n" + `{"type":"transcript.text.done","text":"a"}`,
		`{"type":"speech.audio.delta","audio":"UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA=="}`,
		`{"contentBlockIndex":0,"delta":{"reasoningContent":{"text":"a"}}}`,
		`{"candidates":[{"content":{"parts":[{"text":"a","thought":true}]}}],"usageMetadata":{"thoughtsTokenCount":1}}`,
	} {
		for _, text := range []string{"error", `b","error":"c`, `\n`} {
			f.Add(message, text)
		}
	}
	f.Fuzz(func(t *testing.T, messages, text string) {
		for name, p := range protocols {
			pair := newReaderPair(t, name, p)
			for message := range strings.SplitSeq(messages, "\n") {
				pair.read(message)
				s := pair.quick.stencil
				if s.at > 0 && !pair.full.Done {
					pair.read(string(s.around[:s.at]) + text + string(s.around[s.at:]))
				}
				if pair.full.Done {
					break
				}
			}
		}
	})
}

// A readerPair reads each message twice: quickly, with a stencil where one fits, and in full.
type readerPair struct {
	t           *testing.T
	name        string
	protocol    *Protocol
	quick, full Reply
}

func newReaderPair(t *testing.T, name string, protocol *Protocol) *readerPair {
	pair := &readerPair{t: t, name: name, protocol: protocol}
	for _, r := range []*Reply{&pair.quick, &pair.full} {
		r.Reset()
		r.Echo = len(echoed)
	}
	return pair
}

func (p *readerPair) read(message string) {
	p.full.stencil = stencil{}
	quickErr := p.protocol.Read(&p.quick, []byte(message))
	err := p.protocol.Read(&p.full, []byte(message))

	got, want := stateOf(p.quick, quickErr), stateOf(p.full, err)
	if got != want {
		p.t.Fatalf("%s reads %q as\n%s\nbut in full as\n%s", p.name, message, got, want)
	}
	mustRefuse := p.protocol.read != nil && message != "[DONE]" && !json.Valid([]byte(message))
	if mustRefuse && !errors.Is(err, ErrMalformed) {
		p.t.Fatalf("%s takes %q for JSON", p.name, message)
	}
	if min(p.full.Input, p.full.Output, p.full.Cached) < Unknown {
		p.t.Fatalf("%s counts %+v in %q", p.name, p.full, message)
	}
}

// stateOf describes all of a reply but its stencil.
func stateOf(r Reply, err error) string {
	r.stencil = stencil{}
	return fmt.Sprintf("%+v, %v", r, err)
}
