package transport_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/audio/audiotest"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/record"
)

// heard sends one request to a server that writes the body a byte at a time, and describes what came of it.
func heard(t *testing.T, protocol string, options api.Options, request api.Request, body string) string {
	config := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		body, breaksOff := strings.CutSuffix(body, "…")
		for i := range len(body) {
			fmt.Fprint(w, body[i:i+1])
			w.(http.Flusher).Flush()
		}
		if breaksOff {
			panic(http.ErrAbortHandler)
		}
	})
	config.Protocol = api.Lookup(protocol)
	config.Options = options
	c := connect(t, config, 0)
	call, err := c.Prepare(request)
	if err != nil {
		t.Fatal(err)
	}
	defer c.connection.Finish()
	if _, failure := c.connection.Send(call); failure != nil {
		t.Fatal(failure)
	}
	var text string
	var sound time.Duration
	usage := api.NoUsage
	_, failure := c.connection.Receive(func(_ load.Stamp, events []api.Event) {
		answer, _ := api.Output(events)
		text += strings.Clone(answer)
		for _, e := range events {
			sound += time.Duration(e.SoundMicros) * time.Microsecond
			if e.Kind == api.UsageEvent {
				usage = e.Usage
			}
		}
	})
	if failure != nil {
		return failure.Kind
	}
	return fmt.Sprintf("%q %v %d %d", text, sound, usage.Input, usage.Output)
}

func events(messages ...string) string {
	return "data: " + strings.Join(messages, "\n\ndata: ") + "\n\n"
}

func TestRepliesOfSpeech(t *testing.T) {
	wav := string(audiotest.WAV(10*time.Millisecond, 8000))
	piece := `{"type":"speech.audio.delta","audio":"` + base64.StdEncoding.EncodeToString([]byte(wav)) + `"}`
	done := `{"type":"speech.audio.done","usage":{"input_tokens":3,"output_tokens":9,"total_tokens":12}}`
	for _, c := range []struct {
		name, body string
		rate       int
		want       string
	}{
		{"WAV", wav, 0, `"" 10ms -1 -1`},
		{"bare samples", wav[44:], 16000, `"" 5ms -1 -1`},
		{"bare samples that begin with a brace", "{\x00" + wav[46:], 16000, `"" 5ms -1 -1`},
		{"WAV in place of bare samples", wav, 16000, `"" 10ms -1 -1`},
		{"bare samples in place of WAV", wav[44:], 0, record.Malformed},
		{"events", events(piece, done), 0, `"" 10ms 3 9`},
		{"events with no end", events(piece), 0, record.Truncated},
		{"events with no sound", events(done), 0, record.Malformed},
		{"a header alone", wav[:44], 0, record.Malformed},
		{"nothing", "", 16000, record.Malformed},
		{"a body that breaks off", wav + "…", 0, record.Truncated},
		{"an error", `{"error":{"message":"no such voice"}}`, 16000, record.Server},
		{"a page", "<html><body>Sign in</body></html>", 16000, record.Truncated},
	} {
		got := heard(t, "speech", api.Options{Stream: true, SampleRate: c.rate}, saying("hi", nil), c.body)
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestRepliesOfTranscription(t *testing.T) {
	request := api.Request{Messages: []api.Message{{Parts: []api.Part{{Kind: api.AudioPart}}}}}
	delta := func(text string) string { return `{"type":"transcript.text.delta","delta":"` + text + `"}` }
	done := `{"type":"transcript.text.done","text":"a b","usage":{"type":"tokens","input_tokens":5,"output_tokens":2}}`
	for body, want := range map[string]string{
		`{"text":"a b","usage":{"type":"duration","seconds":3}}`: `"a b" 0s -1 -1`,
		`{"text":""}`:                         `"" 0s -1 -1`,
		`{"status":"queued"}`:                 record.Malformed,
		`{"error":"failed to read audio"}`:    record.Server,
		events(delta("a"), delta(" b"), done): `"a b" 0s 5 2`,
		events(done):                          `"a b" 0s 5 2`,
		events(delta("a")):                    record.Truncated,
		events(`{"choices":[{"delta":{"content":"a b"},"finish_reason":"stop"}]}`,
			`{"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":2}}`, "[DONE]"): `"a b" 0s 5 2`,
	} {
		if got := heard(t, "transcription", api.Options{Stream: true}, request, body); got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func TestAReplyMustHoldItsWholeBatch(t *testing.T) {
	request := api.Request{Batch: []string{"a", "b"}}
	best := api.Options{Extra: map[string]any{"top_n": 1}}
	for _, c := range []struct {
		protocol   string
		options    api.Options
		body, want string
	}{
		{"embeddings", api.Options{}, `{"data":[{"embedding":[1]},{"embedding":"AAAA"}]}`, `"" 0s -1 -1`},
		{"embeddings", api.Options{}, `{"data":[{"embedding":[1]},{"embedding":[]}]}`, record.Malformed},
		{"rerank", api.Options{}, `[{"score":0},{"score":1}]`, `"" 0s -1 -1`},
		{"rerank", api.Options{}, `{"results":[{"relevance_score":0}]}`, record.Malformed},
		{"rerank", best, `{"results":[{"relevance_score":0}],"usage":{"total_tokens":7}}`, `"" 0s 7 -1`},
	} {
		if got := heard(t, c.protocol, c.options, request, c.body); got != c.want {
			t.Errorf("%s: got %s, want %s", c.body, got, c.want)
		}
	}
}
