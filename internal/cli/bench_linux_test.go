package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/sim"
)

func peakMiB(p *clitest.Process) float64 {
	return float64(p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}

// BenchmarkMemory reports the peak memory of a run against one with a tenth of its requests.
func BenchmarkMemory(b *testing.B) {
	url := clitest.Serve(b, clitest.Engine(b, func(c *sim.Config) {
		c.MaxBatch = 64
		c.CacheTokens = 0
	}))
	peak := func(requests string) float64 {
		p := clitest.Run(b, "run", "--url", url, "--concurrency", "64", "--output-tokens", "16", "--requests", requests)
		return peakMiB(p.Want(0))
	}
	for b.Loop() {
		b.ReportMetric(peak("50000")/peak("5000"), "×memory")
	}
}

// BenchmarkGradedMemory does the same with replies of 4 KB, which are all saved and graded.
func BenchmarkGradedMemory(b *testing.B) {
	url := clitest.Serve(b, clitest.Chat(func(prompt string, _ gjson.Result) clitest.Answer {
		return clitest.Answer{Text: strings.Repeat("ab"+prompt, 400)}
	}))
	dataset := sums(b, 1000)
	peak := func(requests string) float64 {
		p := clitest.Run(b, "run", "--url", url, "--concurrency", "8", "--stream=false", "--requests", requests,
			"--dataset", dataset, "--reuse-rows", "--answer-column", "answer", "--grade", "contains", "--save-replies")
		return peakMiB(p.Want(0))
	}
	for b.Loop() {
		b.ReportMetric(peak("50000")/peak("5000"), "×memory")
	}
}

// instantServer answers each chat request at once, after passing the size of its body to received.
func instantServer(b *testing.B, received func(bytes int64)) string {
	return clitest.Serve(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/v1/chat/completions" {
			received(size)
			fmt.Fprint(w, `{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}]}`)
		}
	}))
}

// writeShareGPT writes 600 MB of conversations in ShareGPT's format, and returns the file's path.
func writeShareGPT(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "sharegpt.json")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	out := bufio.NewWriter(file)
	rng := rand.New(rand.NewPCG(1, 1))
	separator := "["
	for size := 0; size < 600e6; {
		n, _ := out.Write(appendConversation([]byte(separator), rng)) // Flush reports any error
		size += n
		separator = ","
	}
	_, _ = out.WriteString("]")
	if out.Flush() != nil || file.Close() != nil {
		b.Fatal("the file could not be written")
	}
	return path
}

var shareGPTWords = strings.Fields(
	`the of and server request latency. token \"queue\" café cache, model throughput\n\n is a with 2048`)

func appendConversation(row []byte, rng *rand.Rand) []byte {
	row = fmt.Appendf(row, "\n  {\n    \"id\": \"%x\",\n    \"conversations\": [", rng.Uint32())
	for turn := range 2 + 2*rng.IntN(6) {
		if turn > 0 {
			row = append(row, ',')
		}
		speaker, meanWords := "human", 60.0
		if turn%2 == 1 {
			speaker, meanWords = "gpt", 220.0
		}
		row = fmt.Appendf(row, "\n      {\n        \"from\": %q,\n        \"value\": \"", speaker)
		for range int(rng.ExpFloat64() * meanWords) {
			row = append(row, shareGPTWords[rng.IntN(len(shareGPTWords))]...)
			row = append(row, ' ')
		}
		row = append(row, "\"\n      }"...)
	}
	return append(row, "\n    ]\n  }"...)
}

// BenchmarkShareGPT reports the time until 1,000 prompts of a 600 MB file are ready, against sha256sum's.
// INFERBENCH_TOKENIZER names a tokenizer to count them with.
func BenchmarkShareGPT(b *testing.B) {
	path := writeShareGPT(b)
	for b.Loop() {
		start := time.Now()
		if err := exec.Command("sha256sum", path).Run(); err != nil {
			b.Fatal(err)
		}
		hashing := time.Since(start)

		arrivals := make(chan time.Time, 1001)
		url := instantServer(b, func(int64) { arrivals <- time.Now() })
		args := []string{"run", "--url", url, "--model", "m", "--dataset", path, "--requests", "1000"}
		if name := os.Getenv("INFERBENCH_TOKENIZER"); name != "" {
			args = append(args, "--tokenizer", name)
		}
		start = time.Now()
		p := clitest.Run(b, args...).Want(0)
		untilFirstRequest := (<-arrivals).Sub(start)
		b.ReportMetric(peakMiB(p), "MiB")
		b.ReportMetric(float64(untilFirstRequest)/float64(hashing), "×sha256sum")
	}
}

// BenchmarkImages reports the peak memory for 400 distinct images of 5 MB, at concurrency 8.
func BenchmarkImages(b *testing.B) {
	for b.Loop() {
		sizes := make(chan int64, 408)
		url := instantServer(b, func(size int64) {
			sizes <- size
			time.Sleep(100 * time.Millisecond)
		})
		p := clitest.Run(b, "run", "--url", url, "--model", "m", "--images", "synthetic", "--image-size", "3000x2500",
			"--requests", "400", "--concurrency", "8").Want(0)
		b.ReportMetric(peakMiB(p), "MiB")
		b.ReportMetric(float64(<-sizes)*3/4/1e6, "MB/image")
	}
}
