package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/wire"
)

func delta(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }

// summary gives each chunk of output (reasoning in brackets), the counts as input/output/cached, and the ending.
func summary(p *Protocol, body string) string { return framedSummary(p, p.Framing, body) }

// echoed is the prompt that a server repeats.
const echoed = "é?"

var framings = map[Framing]wire.Framing{Whole: wire.Whole, SSE: wire.SSE, Lines: wire.Lines}

func framedSummary(p *Protocol, framing Framing, body string) string {
	var (
		f   wire.Frames
		r   Reply
		out strings.Builder
	)
	f.Reset(strings.NewReader(body), framings[framing])
	defer f.Reset(nil, wire.Whole)
	r.Reset()
	r.Echo = len(echoed)
	for {
		frame, err := f.Next()
		if err == nil {
			err = p.Read(&r, frame.Data)
		}
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Sprintf("%s%d/%d/%d %q done=%t", &out, r.Input, r.Output, r.Cached, r.Finish, r.Done)
		case errors.Is(err, ErrMalformed):
			return "malformed"
		case errors.As(err, new(ServerError)):
			return "server: " + err.Error()
		case err != nil:
			return err.Error()
		}
		answer, reasoning := Output(r.Events)
		if reasoning != "" {
			out.WriteString("[" + reasoning + "]")
		}
		if answer+reasoning != "" {
			out.WriteString(answer + "|")
		}
		clear(frame.Data) // whatever the reply keeps must be its own
	}
}

func TestCapturedStreams(t *testing.T) {
	for name, want := range map[string]string{
		"llama-server-chat.sse":         ` kosi| ganu| puko| dilo|20/4/19 "length" done=true`,
		"llama-server-completions.sse":  ` feni| geki| giti| kohi|4/4/0 "length" done=true`,
		"llama-server-anthropic.sse":    ` dulu| boru|21/2/20 "length" done=true`,
		"llama-server-anthropic.json":   ` diso nesa|21/2/20 "length" done=true`,
		"llama-server-responses.sse":    ` geme| leso|21/2/20 "completed" done=true`,
		"llama-server-responses.json":   ` koso fogi|21/2/20 "completed" done=true`,
		"llama-server-llamacpp.sse":     ` tenu| pepi|5/2/4 "length" done=true`,
		"llama-server-embeddings.json":  `5/-1/-1 "" done=true`,
		"ollama-chat.sse":               ` reli| hete| fomu| sure|20/4/-1 "length" done=true`,
		"ollama-completions.sse":        ` reli| hete| fomu| sure|20/4/-1 "length" done=true`,
		"ollama-anthropic.sse":          ` tata| gola|21/2/-1 "length" done=true`,
		"ollama-responses.sse":          ` laho| sipo|21/2/0 "completed" done=true`,
		"ollama-ollama.ndjson":          ` pafa| ketu|21/2/-1 "length" done=true`,
		"ollama-ollama-generate.ndjson": ` tulu| tura|21/2/-1 "length" done=true`,
	} {
		body, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		// A file is named after its server and then its protocol.
		stem := strings.TrimSuffix(name, path.Ext(name))
		_, protocol, _ := strings.Cut(strings.TrimPrefix(stem, "llama-"), "-")
		got := summary(Lookup(protocol), string(body))
		if got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestDialects(t *testing.T) {
	const nothing = `-1/-1/-1 "" done=false`
	for _, c := range []struct {
		name     string
		messages []string
		want     string
	}{
		{"no output", []string{
			delta(`"role":"assistant","content":""`),
			delta(`"content":null,"tool_calls":null`),
			`{"choices":[],"usage":null,"error":null}`,
			`{"choices":null,"error":""}`,
		}, nothing},
		{"escapes", []string{
			delta(`"content":"a"`),
			delta(`"content":"\"\n\u00e9\ud83d\ude00"`),
		}, "a|\"\né😀|" + nothing},
		{"reasoning", []string{
			delta(`"reasoning":"a"`),
			delta(`"reasoning_content":"b"`),
			delta(`"reasoning":"c","reasoning_content":"c"`),
			delta(`"reasoning":"d","content":"e"`),
		}, "[a]|[b]|[c]|[d]e|" + nothing},
		{"tool calls", []string{
			delta(`"tool_calls":[{"id":"1"}]`),
			delta(`"tool_calls":[{"function":{"name":"f","arguments":""}}]`),
			delta(`"tool_calls":[{"function":{"arguments":"{\"a"}}]`),
		}, `f|{"a|` + nothing},
		{"parts", []string{delta(`"content":[{"thinking":[{"text":"a"}]},{"text":"b"}]`)}, "[a]b|" + nothing},
		{"text beside a delta", []string{
			`{"choices":[{"text":"a","delta":{"content":"a"}}]}`,
			`{"choices":[{"delta":{"content":"b"},"text":"b"}]}`,
			`{"choices":[{"delta":{},"text":"c"}]}`,
			`{"choices":[{"message":{"content":"abcd"},"delta":{"content":"d"}}]}`,
		}, "a|b|c|d|" + nothing},
		{"refusal", []string{delta(`"content":null,"refusal":"no"`)}, "no|" + nothing},
		{"finish on the last token", []string{
			`{"choices":[{"text":"a","finish_reason":null}]}`,
			`{"choices":[{"text":"b","finish_reason":"stop"}]}`,
			`{"choices":[{"text":"","finish_reason":null}]}`,
			"[DONE]",
		}, `a|b|-1/-1/-1 "stop" done=true`},
		{"running usage", []string{
			`{"choices":[{"text":"a"}],"usage":{"prompt_tokens":5,"completion_tokens":1}}`,
			`{"choices":[{"text":"b"}],"usage":{"prompt_tokens":5,"completion_tokens":3}}`,
		}, `a|b|5/3/-1 "" done=false`},
		{"placeholder usage", []string{`{"usage":{"prompt_tokens":0,"completion_tokens":0}}`}, nothing},
		{"no output tokens", []string{
			`{"usage":{"prompt_tokens":5,"completion_tokens":0,"prompt_tokens_details":null}}`,
		}, `5/0/-1 "" done=false`},
		{"impossible counts", []string{
			`{"usage":{"prompt_tokens":-2,"completion_tokens":1e30,"prompt_tokens_details":{"cached_tokens":"3"}}}`,
		}, nothing},
		{"cache in timings", []string{`{"timings":{"cache_n":3}}`}, `-1/-1/3 "" done=false`},
		{"usage outranks timings", []string{
			`{"usage":{"prompt_tokens":5,"prompt_tokens_details":{"cached_tokens":4}},"timings":{"cache_n":3}}`,
		}, `5/-1/4 "" done=false`},
		{"whole reply", []string{
			`{"choices":[{"message":{"content":"a","reasoning":"b"},"finish_reason":"stop"}],` +
				`"usage":{"prompt_tokens":5,"completion_tokens":2}}`,
		}, `[b]a|5/2/-1 "stop" done=false`},
		{"error object", []string{delta(`"content":"a"`), `{"error":{"message":"oom"}}`, "[DONE]"}, "server: oom"},
		{"error string", []string{`{"error":"busy"}`}, "server: busy"},
		{"flat error", []string{`{"object":"error","message":"bad"}`}, "server: bad"},
		{"abort", []string{
			`{"choices":[{"finish_reason":"abort"}]}`,
		}, "server: generation ended with the reason abort"},
		{"error outranks its reason", []string{`{"error":"oom","choices":[{"finish_reason":"error"}]}`}, "server: oom"},
		{"cut message", []string{`{"choices":[{"text":"a"`}, "malformed"},
		{"wide but shallow", []string{
			`{"choices":[{"text":"a","logprobs":[` + strings.Repeat("{},", 20000) + `{}]}]}`,
		}, "a|" + nothing},
		{"endless nesting", []string{strings.Repeat("[", 15<<20)}, "malformed"},
	} {
		got := summary(&chat, "data: "+strings.Join(c.messages, "\n\ndata: ")+"\n\n")
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestStencilReadsAsAFullParseDoes(t *testing.T) {
	// TEXT varies with every message, and OTHER and NUMBER now and then.
	shapes := []string{
		delta(`"content":"TEXT"`),
		delta(`"reasoning":"TEXT"`),
		delta(`"role":"OTHER","content":"TEXT"`),
		delta(`"reasoning":"OTHER","content":"TEXT"`),
		delta(`"reasoning":"TEXT","reasoning_content":"OTHER"`),
		delta(`"reasoning":"TEXT","reasoning_content":"TEXT"`),
		delta(`"content":[{"text":"TEXT"},{"thinking":[{"text":"OTHER"}]}]`),
		delta(`"tool_calls":[{"function":{"name":"OTHER","arguments":"TEXT"}}]`),
		delta(`"tool_calls":[{"function":{"name":"TEXT","arguments":"OTHER"}}]`),
		delta(`"content":"OTHER","audio":{"data":"TEXT"}`),
		`{"choices":[{"text":"TEXT"},{"text":"OTHER"}]}`,
		`{"choices":[{"text":"TEXT","finish_reason":"OTHER"}]}`,
		`{"choices":[{"text":"TEXT"}],"error":"OTHER"}`,
		`{"choices":[{"text":"TEXT"}],"usage":{"prompt_tokens":5,"completion_tokens":NUMBER}}`,
		`{"timings":{"cache_n":NUMBER},"choices":[{"text":"TEXT"}]}`,
		`[DONE]`,
	}
	texts := []string{
		"", "", "a", " b", "stop", "abort", "é", "\xff", "\x7f", "\n",
		`\n`, `\"`, `\\`, `\`, `"`, `\u0041`, `","reasoning":"c`, `"}}]}`,
	}
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	var fast, full Reply
	var buffer []byte // reused, as that of wire.Frames is
	fits := 0
	for range 2000 {
		fast.Reset()
		full.Reset()
		var shape, other, number string
		for i := range 20 {
			if i == 0 || random.IntN(8) == 0 {
				shape = pick(shapes)
			}
			if i == 0 || random.IntN(4) == 0 {
				other = pick(texts)
				number = fmt.Sprint(random.IntN(12))
			}
			message := strings.NewReplacer("TEXT", pick(texts), "OTHER", other, "NUMBER", number).Replace(shape)
			if fast.stencil.fit(message, new(Reply)) {
				fits++
			}
			buffer = append(buffer[:0], message...)
			full.stencil = stencil{}
			fastErr := chat.Read(&fast, buffer)
			fullErr := chat.Read(&full, []byte(message))
			got, want := stateOf(fast, fastErr), stateOf(full, fullErr)
			if got != want {
				t.Fatalf("%s\n got %s\nwant %s", message, got, want)
			}
		}
	}
	if fits < 1000 {
		t.Errorf("only %d messages fitted a stencil, so little was compared", fits)
	}
}

// endless gives one event a read, as a live stream does.
type endless struct {
	events [][]byte
	next   int
	rest   []byte
}

func (e *endless) Read(p []byte) (int, error) {
	if len(e.rest) == 0 {
		e.rest = e.events[e.next]
		e.next = (e.next + 1) % len(e.events)
	}
	n := copy(p, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}

// BenchmarkToken frames and reads one of llama.cpp's token events.
func BenchmarkToken(b *testing.B) {
	body, err := os.ReadFile("testdata/llama-server-chat.sse")
	if err != nil {
		b.Fatal(err)
	}
	run := func(name string, read func(*Reply, []byte) error) {
		b.Run(name, func(b *testing.B) {
			var f wire.Frames
			var r Reply
			f.Reset(&endless{events: bytes.SplitAfter(body, []byte("\n\n"))[1:5]}, wire.SSE)
			r.Reset()
			b.ReportAllocs()
			for b.Loop() {
				frame, _ := f.Next()
				err := read(&r, frame.Data)
				answer, _ := Output(r.Events)
				if err != nil || len(answer) != len(" kosi") {
					b.Fatalf("read %q, %v", answer, err)
				}
			}
		})
	}
	run("stencil", chat.Read)
	run("full-parse", func(r *Reply, data []byte) error {
		r.stencil.at = 0
		return chat.Read(r, data)
	})
	run("encoding-json", func(r *Reply, data []byte) error {
		var chunk struct {
			Choices []struct {
				Delta  struct{ Content, Reasoning string }
				Finish string `json:"finish_reason"`
			}
		}
		err := json.Unmarshal(data, &chunk)
		r.Events = r.Events[:0]
		for _, choice := range chunk.Choices {
			r.add(TextEvent, choice.Delta.Content)
		}
		return err
	})
}
