//go:build lab

package witness_test

import (
	"context"
	"io"
	"math"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const tools = `{"tools": [{"type": "function", "function": {"name": "search", "description": "Searches the web.",
	"parameters": {"type": "object", "properties": {"query": {"type": "string"}}}}}]}`

const twoChoices = `{"n": 2}`

// run measures one cell. Its flags are words with spaces between them, and then any that hold a space.
func run(t *testing.T, url, flags string, more ...string) results.Cell {
	t.Helper()
	args := append([]string{"run", "--url", url, "--out", "out", "--json"}, strings.Fields(flags)...)
	p := clitest.Run(t, append(args, more...)...).Want(0)
	clitest.WantReplayable(t, filepath.Join(p.Dir, "out"))
	return p.Results().Cells[0]
}

var vllmLine = regexp.MustCompile(`(?m)^vllm:(\w+)\{.*\} (\S+)$`)

// scrape reads vLLM's page without the code under test.
func scrape(t *testing.T, url string) values {
	t.Helper()
	response, err := http.Get(url + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	sums := values{}
	for _, line := range vllmLine.FindAllStringSubmatch(string(page), -1) {
		value, _ := strconv.ParseFloat(line[2], 64)
		sums[line[1]] += value
	}
	return sums
}

// wantVLLMsFigures measures a cell, and holds its headline figures against the increase of vLLM's own.
func wantVLLMsFigures(t *testing.T, url, flags string, more ...string) results.Cell {
	t.Helper()
	before := scrape(t, url)
	c := run(t, url, "--warmup 0 "+flags, more...)
	after := scrape(t, url)
	rise := func(name string) float64 { return after[name] - before[name] }
	meanMS := func(name string) float64 { return 1e3 * rise(name+"_sum") / rise(name+"_count") }

	choices := 1.0
	if slices.Contains(more, twoChoices) {
		choices = 2 // vLLM takes each for a request, with a prompt of its own.
	}
	ours := [3]float64{choices * float64(c.Requests.OK), choices * float64(c.Tokens.Input), float64(c.Tokens.Output)}
	theirs := [3]float64{rise("request_success_total"), rise("prompt_tokens_total"), rise("generation_tokens_total")}
	t.Logf("requests, prompt and output tokens: ours %v, vLLM's %v; %s %v", ours, theirs, c.Verdict, codes(c))
	if c.Account == nil {
		t.Fatalf("the cell has no account of the server's: %+v", c.Warnings)
	}
	heard := [3]float64{*c.Account.Requests.Server, *c.Account.Input.Server, *c.Account.Output.Server}
	if ours != theirs || heard != theirs {
		t.Errorf("we counted %v and heard %v, and vLLM counted %v", ours, heard, theirs)
	}
	wantNear(t, c, "end to end", c.E2E.Mean, meanMS("e2e_request_latency_seconds"), "e2e_differs")
	if c.TPOT != nil {
		// A slow front end holds a reply's first tokens back, which shortens the TPOT of a short one.
		wantNear(t, c, "TPOT", c.TPOT.Mean, meanMS("inter_token_latency_seconds"), "tpot_differs", "e2e_differs")
	} else if !c.HasWarning("tpot_unknown") {
		t.Errorf("the cell has no TPOT, and does not say why: %+v", c.Warnings)
	}
	if c.HasWarning("other_traffic", "work_missing", "counters_partial", "cache_hits") {
		t.Errorf("a false alarm: %+v", c.Warnings)
	}
	return c
}

// wantNear lets a busy machine part the two means by more than 5%, if the cell says so. Nothing excuses a half.
func wantNear(t *testing.T, c results.Cell, what string, ours, theirs float64, excuses ...string) {
	t.Helper()
	off := ours/theirs - 1
	t.Logf("%s: ours %.2f ms, vLLM's %.2f ms (%+.1f%%)", what, ours, theirs, 100*off)
	near := math.Abs(off) <= 0.05
	excused := math.Abs(off) < 0.5 && c.HasWarning(excuses...)
	if !near && !excused {
		t.Errorf("our mean %s is %.2f ms, and vLLM's %.2f ms: %+v", what, ours, theirs, c.Warnings)
	}
}

func codes(c results.Cell) []string {
	var all []string
	for _, w := range c.Warnings {
		all = append(all, w.Code)
	}
	return all
}

// wantSecondClientSeen measures a cell while another client sends one request after another.
func wantSecondClientSeen(t *testing.T, url string) {
	const body = `{"model": "tiny", "prompt": "from another client", "max_tokens": 16, "ignore_eos": true}`
	ctx, stop := context.WithCancel(t.Context())
	var other sync.WaitGroup
	defer other.Wait()
	defer stop()
	other.Go(func() {
		for ctx.Err() == nil {
			response, err := http.Post(url+"/v1/completions", "application/json", strings.NewReader(body))
			if err != nil {
				t.Errorf("the second client: %v", err)
				return
			}
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	})
	c := run(t, url, "--concurrency 2 --duration 2s --input-tokens 64 --output-tokens 32")
	if c.Verdict != measure.Suspect || !c.HasWarning("other_traffic") {
		t.Fatalf("the cell is %s: %+v", c.Verdict, c.Warnings)
	}
	t.Log(c.Warnings[0].Message)
}

// warmVLLM starts vLLM and sends it one chat request. Its front end takes seconds over the first, which its own
// histograms leave out.
func warmVLLM(t *testing.T, options ...string) string {
	url := labtest.VLLM(t, options...)
	run(t, url, "--warmup 0 --requests 1 --input-tokens 16 --output-tokens 4")
	return url
}

func TestLabVLLMAgrees(t *testing.T) {
	url := warmVLLM(t, "LAB_KV_TOKENS=2048", "LAB_REPLY_TOKENS=1e9", "--max-model-len", "1024",
		"--enable-auto-tool-choice", "--tool-call-parser", "hermes")

	t.Run("plain", func(t *testing.T) {
		c := wantVLLMsFigures(t, url, "--concurrency 4 --requests 12 --input-tokens 100 --output-tokens 80")
		if c.HasWarning("preempted", "kv_cache_full") || c.Account.Prefill.Server == nil || c.Account.Outside == nil {
			t.Errorf("%+v; %+v", c.Warnings, c.Account)
		}
	})
	t.Run("tool calls", func(t *testing.T) {
		wantVLLMsFigures(t, url, "--concurrency 2 --requests 12 --input-tokens 50 --output-tokens 64",
			"--ignore-eos=false", "--extra-body", tools)
	})
	t.Run("preemption", func(t *testing.T) {
		c := wantVLLMsFigures(t, url, "--concurrency 16 --requests 16 --input-tokens 100 --output-tokens 200")
		if !c.HasWarning("preempted") {
			t.Errorf("%+v", c.Warnings)
		}
	})
	t.Run("a cached rerun", func(t *testing.T) {
		const flags = "--salt fixed --warmup 0 --requests 4 --input-tokens 300 --output-tokens 4"
		if first := run(t, url, flags); first.HasWarning("cache_hits") {
			t.Errorf("the first run: %+v", first.Warnings)
		}
		if again := run(t, url, flags); again.Verdict != measure.Suspect || !again.HasWarning("cache_hits") {
			t.Errorf("the rerun is %s: %+v", again.Verdict, again.Warnings)
		}
	})
	t.Run("a second client", func(t *testing.T) { wantSecondClientSeen(t, url) })
}

func TestLabVLLMAgreesOnTokensWithoutText(t *testing.T) {
	url := warmVLLM(t, "LAB_REPLY_TOKENS=20", "LAB_EOS_REPEATS=1000", "--reasoning-parser", "qwen3")

	const flags = "--concurrency 4 --requests 12 --input-tokens 100 "
	t.Run("a silent tail", func(t *testing.T) {
		c := wantVLLMsFigures(t, url, flags+"--output-tokens 128 --api completions")
		if 2*float64(c.ITL.Count) > float64(c.Tokens.Output) {
			t.Errorf("%d of %d tokens had text, so the tails were not silent", c.ITL.Count, c.Tokens.Output)
		}
	})
	t.Run("two choices", func(t *testing.T) {
		wantVLLMsFigures(t, url, flags+"--output-tokens 128 --api completions", "--extra-body", twoChoices)
	})
	t.Run("reasoning", func(t *testing.T) {
		c := wantVLLMsFigures(t, url, flags+"--output-tokens 128 --ignore-eos=false")
		if c.TTFAT == nil || c.TTFAT.Mean <= c.TTFT.Mean {
			t.Errorf("the replies did not reason first: %+v, %+v", c.TTFT, c.TTFAT)
		}
	})
	t.Run("reasoning and a silent tail", func(t *testing.T) {
		wantVLLMsFigures(t, url, flags+"--output-tokens 128")
	})
}

func TestLabLlamaShowsASecondClient(t *testing.T) { wantSecondClientSeen(t, labtest.Llama(t)) }
