//go:build lab

package cli_test

import (
	"io"
	"math"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
)

// vllmSums reads vLLM's metrics, each added up over its labels.
func vllmSums(t *testing.T, url string) map[string]float64 {
	response, err := http.Get(url + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	sums := map[string]float64{}
	for _, match := range regexp.MustCompile(`(?m)^vllm:(\w+)\{.*\} (\S+)$`).FindAllStringSubmatch(string(page), -1) {
		value, _ := strconv.ParseFloat(match[2], 64)
		sums[match[1]] += value
	}
	return sums
}

// Every reply thinks first, and most end in a long run of end tokens, which have no text.
func TestLabVLLMTimesTheSameTokens(t *testing.T) {
	url := labtest.VLLM(t, "LAB_STEP_MS=40", "LAB_REPLY_TOKENS=20", "LAB_EOS_REPEATS=100",
		"--reasoning-parser", "qwen3", "--enable-auto-tool-choice", "--tool-call-parser", "hermes")
	const tools = `"tools": [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]`
	for name, flags := range map[string][]string{
		"silent tail": {"--api", "completions"},
		"reasoning":   {"--api", "chat"},
		"two choices": {"--api", "completions", "--extra-body", `{"n": 2}`},
		"tool call":   {"--extra-body", "{" + tools + "}"},
	} {
		t.Run(name, func(t *testing.T) {
			out := filepath.Join(t.TempDir(), "run")
			args := []string{
				"run", "--url", url, "--concurrency", "4", "--requests", "4", "--warmup", "0",
				"--input-tokens", "32", "--output-tokens", "100", "--out", out, "--json",
			}
			before := vllmSums(t, url)
			c := cellsOf(t, clitest.Command(t, append(args, flags...)...))[0]
			after := vllmSums(t, url)
			clitest.WantReplayable(t, out)

			rise := func(name string) float64 { return after[name] - before[name] }
			wantNear := func(figure string, ours float64, histogram string) {
				theirs := 1000 * rise(histogram+"_sum") / rise(histogram+"_count")
				t.Logf("%s: ours %.2f ms, vLLM's %.2f ms", figure, ours, theirs)
				if !(math.Abs(ours-theirs) <= theirs/20) {
					t.Errorf("%s is over 5%% off, with %+v", figure, c.Warnings)
				}
			}
			if float64(c.Tokens.Output) != rise("generation_tokens_total") {
				t.Errorf("we counted %d tokens, and vLLM %v", c.Tokens.Output, rise("generation_tokens_total"))
			}
			if c.TPOT == nil || warned(c, "usage_mismatch") {
				t.Fatalf("TPOT is %v, with %+v", c.TPOT, c.Warnings)
			}
			wantNear("TPOT", c.TPOT.Mean, "time_per_output_token_seconds")
			wantNear("end to end", c.E2E.Mean, "e2e_request_latency_seconds")
		})
	}
}
