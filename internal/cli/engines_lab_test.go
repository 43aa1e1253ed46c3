//go:build lab

package cli_test

import (
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
)

func predictedTokens(t *testing.T, url string) int64 {
	response, err := http.Get(url + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	match := regexp.MustCompile(`(?m)^llamacpp:tokens_predicted_total (\d+)$`).FindSubmatch(page)
	if match == nil {
		t.Fatalf("no counter in:\n%s", page)
	}
	n, _ := strconv.ParseInt(string(match[1]), 10, 64)
	return n
}

// sweep runs synthetic prompts and a file through both protocols, and returns the output tokens.
func sweep(t *testing.T, url string) int64 {
	file := clitest.File(t, "rows.jsonl", `{"prompt": "Name a colour."}
{"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why is the sky blue?"}]}`)
	var total int64
	for _, prompts := range [][]string{{"--input-tokens", "32..64"}, {"--dataset", file}} {
		args := []string{
			"run", "--url", url, "--api", "chat,completions", "--stream=true,false", "--concurrency", "1,4",
			"--requests", "8", "--reuse-rows", "--warmup", "0", "--output-tokens", "16", "--json",
		}
		for _, c := range cellsOf(t, clitest.Command(t, append(args, prompts...)...)) {
			streamed := c.Params["stream"] != false
			if c.Requests.OK != 8 || c.Tokens.Output != 8*16 || c.Tokens.Estimated || streamed && c.ITL.Count != 8*15 {
				t.Errorf("%s: %+v, %+v, %+v", c.Name, c.Requests, c.Tokens, c.ITL)
			}
			total += int64(c.Tokens.Output)
		}
	}
	return total
}

func TestLabLlamaCountsTheSameTokens(t *testing.T) {
	url := labtest.Llama(t)
	before := predictedTokens(t, url)
	ours := sweep(t, url)
	theirs := predictedTokens(t, url) - before
	if ours != theirs || ours != 16*8*16 {
		t.Errorf("we counted %d output tokens, and the server %d", ours, theirs)
	}
}

func TestLabOllama(t *testing.T) {
	if total := sweep(t, labtest.Ollama(t)); total != 16*8*16 {
		t.Errorf("%d output tokens", total)
	}
}

func TestLabASweepIsJudgedAgain(t *testing.T) {
	url := labtest.Llama(t)
	out := filepath.Join(t.TempDir(), "run")
	live := cellsOf(t, clitest.Command(t, "run", "--url", url, "--concurrency", "1,2,8", "--requests", "24",
		"--repeat", "2", "--input-tokens", "64", "--output-tokens", "16", "--out", out, "--json"))
	clitest.WantReplayable(t, out)
	generated := predictedTokens(t, url)

	// One slot meets this limit. Eight, of which some wait for the server's, are far slower.
	limit := record.Micros(live[0].TTFT.P90*1e3) + 1
	flag := "ttft_p90=" + microseconds(limit)
	slo, _ := plan.ParseSLO(flag)
	reported := cellsOf(t, clitest.Command(t, "report", out, "--slo", flag, "--json"))
	for i, c := range reported {
		again, err := replay.Cell(out, live[i], replay.Under(results.SLOOf(slo)))
		if err != nil {
			t.Fatal(err)
		}
		clitest.WantSame(t, c.Name, c.Result, again.Result)
		if good := within(t, c.Dir, limit); c.SLO.Good != good || c.SLO.Met != (c.TTFT.P90*1e3 <= float64(limit)) {
			t.Errorf("%s: %+v, and %d requests were within the limit", c.Name, c.SLO, good)
		}
	}
	if !reported[0].SLO.Met || predictedTokens(t, url) != generated {
		t.Errorf("the first cell has %+v, or the report sent load", reported[0].SLO)
	}
}
