package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
)

// writeLog writes 1 GB of whole requests, 1 ms apart, and returns the file's path and how many it has.
func writeLog(b *testing.B) (path string, requests int) {
	path = filepath.Join(b.TempDir(), "log.jsonl")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	out := bufio.NewWriter(file)
	rng := rand.New(rand.NewPCG(1, 1))
	system := strings.Repeat("Keep to the rules. ", 100)
	for size := 0; size < 1e9; requests++ {
		var question strings.Builder
		for range 1 + int(rng.ExpFloat64()*1200) {
			question.WriteString(shareGPTWords[rng.IntN(len(shareGPTWords))] + " ")
		}
		n, _ := fmt.Fprintf(out, `{"timestamp":%d,"body":{"max_tokens":1,"messages":[`+ // Flush reports any error.
			`{"role":"system","content":"%d %s"},{"role":"user","content":"%s"}]}}`+"\n",
			1767225600000+requests, rng.IntN(20), system, question.String())
		size += n
	}
	if out.Flush() != nil || file.Close() != nil {
		b.Fatal("the file could not be written")
	}
	return path, requests
}

// BenchmarkLog reports the peak memory of replaying the whole of a 1 GB request log.
func BenchmarkLog(b *testing.B) {
	path, requests := writeLog(b)
	url := instantServer(b, func(int64) {})
	for b.Loop() {
		p := clitest.Run(b, "run", "--url", url, "--model", "m", "--trace", path, "--stream=false", "--json").Want(0)
		if ok := p.Results().Cells[0].Requests.OK; ok != requests {
			b.Fatalf("%d of %d requests succeeded", ok, requests)
		}
		b.ReportMetric(peakMiB(p), "MiB")
		b.ReportMetric(float64(requests), "requests")
	}
}

// slowStream streams 20 tokens over a second.
func slowStream(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	if r.URL.Path != "/v1/chat/completions" {
		http.NotFound(w, r)
		return
	}
	for range 20 {
		time.Sleep(50 * time.Millisecond)
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":" word"}}]}`+"\n\n")
		w.(http.Flusher).Flush()
	}
	fmt.Fprintf(w, `data: {"choices":[{"delta":{},"finish_reason":"length"}],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":20}}`+"\n\ndata: [DONE]\n\n", size/5)
}

// BenchmarkAgents has one thread run 256 sessions whose prompts grow to 100,000 tokens. It reports the peak memory,
// how late the sends were, and whether the client was found to lag.
func BenchmarkAgents(b *testing.B) {
	url := clitest.Serve(b, http.HandlerFunc(slowStream))
	for b.Loop() {
		p := clitest.Command(b, "run", "--url", url, "--model", "m", "--concurrency", "256", "--requests", "6400",
			"--turns", "25", "--system-tokens", "2000", "--input-tokens", "2000", "--tool-result-tokens", "4000",
			"--output-tokens", "20", "--think-time", "0s..2s", "--json")
		c := p.With("GOMAXPROCS=1").Wait().Want(0).Results().Cells[0]
		if c.Sessions.Completed != 256 {
			b.Fatalf("%d sessions were completed", c.Sessions.Completed)
		}
		lagged := 0.0
		if c.HasWarning("client_lag") {
			lagged = 1
			b.Log(c.Warnings)
		}
		b.ReportMetric(peakMiB(p), "MiB")
		b.ReportMetric(c.Client.SendLag.P99, "ms-late-p99")
		b.ReportMetric(lagged, "client_lag")
	}
}
