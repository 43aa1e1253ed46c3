package load_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/hostedtest"
	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/transport"
)

// A playback is a connection that answers every request with the same reply, one HTTP chunk a read.
// With no server and no system call, all the time that is measured is the client's own.
type playback struct {
	net.Conn
	reply []string
	left  []string
}

func (p *playback) Write(request []byte) (int, error) {
	p.left = p.reply
	return len(request), nil
}

func (p *playback) Read(into []byte) (int, error) {
	n := copy(into, p.left[0])
	p.left = p.left[1:]
	return n, nil
}

func (p *playback) Close() error { return nil }

// playTokens returns a function that runs a job whose replies each have that many of llama.cpp's token events.
func playTokens(t testing.TB, requests, tokens int) func() {
	captured, err := os.ReadFile("../api/testdata/llama-server-chat.sse")
	if err != nil {
		t.Fatal(err)
	}
	events := strings.SplitAfter(string(captured), "\n\n")
	token := func(i int) string { return events[1+i%4] }
	return play(t, "chat", requests, tokens, token, strings.Join(events[5:], ""))
}

// playBedrockTokens is playTokens for signed requests to Bedrock, whose events differ in their padding.
func playBedrockTokens(t testing.TB, requests, tokens int) func() {
	type object = map[string]any
	token := func(i int) string {
		delta := object{"text": []string{" the", " quick", " brown", " fox"}[i%4]}
		return string(hostedtest.ConverseEvent(i, "contentBlockDelta", object{"contentBlockIndex": 0, "delta": delta}))
	}
	usage := object{"inputTokens": 128, "outputTokens": tokens, "totalTokens": 128 + tokens}
	stop := hostedtest.ConverseEvent(0, "messageStop", object{"stopReason": "max_tokens"})
	metadata := hostedtest.ConverseEvent(1, "metadata", object{"usage": usage})
	return play(t, "bedrock", requests, tokens, token, string(stop)+string(metadata))
}

func play(t testing.TB, protocol string, requests, tokens int, token func(int) string, end string) func() {
	chunk := func(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }
	reply := []string{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"}
	for i := range tokens {
		reply = append(reply, chunk(token(i)))
	}
	reply = append(reply, chunk(end), chunk(""))

	cell := cellOf(t, flags{"api": protocol, "model": "m", "requests": fmt.Sprint(requests), "concurrency": "1"})
	job := jobOf(t, cell, transport.Config{
		URLs: []*url.URL{{Scheme: "http", Host: "127.0.0.1", Path: "/"}},
		Dial: func() (net.Conn, error) { return &playback{reply: reply}, nil },
	})
	return func() {
		_, err := load.Run(t.Context(), job, &load.Gauges{}, func(rec *record.Record) error {
			if len(rec.Gaps) != tokens-1 || rec.Error != "" {
				return fmt.Errorf("%d gaps, and the error %q", len(rec.Gaps), rec.Message)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

// BenchmarkTokenEvent takes one token event from a connection into its record, through wire, transport, api and load.
func BenchmarkTokenEvent(b *testing.B) {
	const tokens = 1000
	run := playTokens(b, b.N/tokens+1, tokens)
	b.ReportAllocs()
	b.ResetTimer()
	run()
}

func TestTokenEventsDoNotAllocate(t *testing.T) {
	const tokens = 20000
	runs := map[string]func(){"chat": playTokens(t, 1, tokens), "bedrock": playBedrockTokens(t, 1, tokens)}
	for name, run := range runs {
		allocations := testing.AllocsPerRun(1, run)
		if allocations > tokens/20 {
			t.Errorf("%s: a reply of %d tokens took %v allocations", name, tokens, allocations)
		}
	}
}
