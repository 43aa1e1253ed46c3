package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
)

func TestEachCellHasImagesOfItsOwn(t *testing.T) {
	s, url := spyOn(t, clitest.Engine(t))
	p := run(t, url, "--images", "synthetic", "--image-size", "32", "--image-hit-rate", "0.5",
		"--requests", "40", "--concurrency", "1,4", "--warmup", "0", "--json").Wait().Want(0)
	images := regexp.MustCompile(`data:image/jpeg;base64,[^"]+`).FindAllString(fmt.Sprint(s.seen()), -1)
	if n := distinct(images); n != 40 {
		t.Errorf("%d distinct images", n)
	}
	for _, c := range p.Results().Cells {
		want := measure.Images{Sent: 40, Distinct: 20, HitRate: 0.5}
		if *c.Images != want || warned(c, "cache_hits") || warned(c, "prompt_length") {
			t.Errorf("%+v %+v", c.Images, c.Warnings)
		}
	}
	wantNoSecret(t, p, "base64")
}

func TestPrefixStandsBesideTheServersCount(t *testing.T) {
	p := run(t, clitest.Serve(t, clitest.Engine(t)), "--api", "completions",
		"--prefix-tokens", "256", "--prefix-hit-rate", "0.8", "--requests", "20", "--json")
	c := cellsOf(t, p)[0]
	want := measure.Prefix{HitRate: 0.8, ReusableTokens: 16 * 256}
	if *c.Prefix != want || *c.Tokens.Cached != 16*256 || warned(c, "cache_hits") {
		t.Errorf("%+v, %d cached, %+v", c.Prefix, *c.Tokens.Cached, c.Warnings)
	}
}

func TestTraceAtASpeed(t *testing.T) {
	trace := clitest.File(t, "azure.csv", `TIMESTAMP,ContextTokens,GeneratedTokens
2024-05-10 00:00:01.0,20,3
2024-05-10 00:00:11.0,30,4
2024-05-10 00:00:31.0,40,5
`)
	out := filepath.Join(t.TempDir(), "run")
	p := clitest.Command(t, "run", "--url", clitest.Serve(t, clitest.Engine(t)), "--api", "completions",
		"--trace", trace, "--speed", "100", "--out", out, "--json")
	c := cellsOf(t, p)[0]
	got := make([]string, 3)
	for _, r := range records(t, filepath.Join(out, c.Dir)) {
		got[r.Index] = fmt.Sprint(r.Due, r.Input, r.Output)
	}
	if fmt.Sprint(got) != "[0 20 3 100000 30 4 300000 40 5]" || c.TTFTFromDue == nil {
		t.Errorf("due times and lengths are %q", got)
	}
}

func TestRawPostsAFileAsItIs(t *testing.T) {
	s, url := spyOn(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "/predictions/v1/?a=b" {
			http.NotFound(w, r)
		}
	}))
	body := clitest.File(t, "cat.jpg", "\xff\xd8\x00")
	args := []string{
		"run", "--url", url + "/predictions/v1/?a=b", "--api", "raw", "--body", body,
		"--requests", "5", "--warmup", "0",
	}
	p := clitest.Run(t, args...).Want(0, "E2E")
	if strings.Contains(p.Out, "tok") || strings.Contains(p.Out, "TTFT") {
		t.Errorf("figures that do not apply are shown:\n%s", p.Out)
	}
	if len(s.seen()) != 5 || s.seen()[4] != "\xff\xd8\x00" || s.header(4).Get("Content-Type") != "image/jpeg" {
		t.Errorf("%q %v", s.seen(), s.header(0))
	}
	clitest.Run(t, append(args, "--json")...).Want(0, `"output": null`, `"output_tokens_per_s": null`)
}

func TestServersTokenizerGivesExactLengths(t *testing.T) {
	count := func(text string) int { return len(strings.Fields(text)) + strings.Count(text, "e") }
	url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Prompt string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		if r.URL.Path == "/tokenize" {
			_ = json.NewEncoder(w).Encode(map[string]any{"tokens": make([]int, count(body.Prompt))})
			return
		}
		fmt.Fprintf(w, `{"choices":[{"text":"a","finish_reason":"length"}],`+
			`"usage":{"prompt_tokens":%d,"completion_tokens":4}}`, count(body.Prompt)+1)
	}))
	args := strings.Fields("--api completions --stream=false --model m --input-tokens 1024 --requests 200 --json")
	c := cellsOf(t, run(t, url, args...))[0]
	in := c.Tokens.InputPerRequest
	if c.Tokenizer != "server" || in.Min != 1025 || in.Max != 1025 || *c.Tokens.Overhead != 1 {
		t.Errorf("%s: %+v", c.Tokenizer, in)
	}
	c = cellsOf(t, run(t, url, append(args, "--tokenizer", "estimate")...))[0]
	if !warned(c, "prompt_length") || c.Tokens.Overhead != nil {
		t.Errorf("%+v", c.Warnings)
	}
}

func TestStreamsWithNoLastMessage(t *testing.T) {
	url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Prompt string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		for i := 1; i <= 4; i++ {
			switch r.URL.Path {
			case "/generate":
				fmt.Fprintf(w, "{\"text\":[%q]}\x00", body.Prompt+strings.Repeat(" a", i))
			case "/v2/models/m/generate_stream":
				fmt.Fprint(w, "data: {\"text_output\":\" a\"}\n\n")
			}
		}
	}))
	p := run(t, url, "--api", "triton,vllm-generate", "--model", "m", "--requests", "3", "--json")
	for _, c := range cellsOf(t, p) {
		if c.Tokens.Output != 12 || !c.Tokens.Estimated || c.TTFT.Count != 3 {
			t.Errorf("%s: %+v %+v", c.Name, c.Tokens, c.Errors)
		}
	}
}

func TestDatasetFromTheHub(t *testing.T) {
	hub := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/datasets/owner/name/resolve/main/rows.jsonl" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintln(w, `{"question": "from the hub"}`)
	}))
	s, url := spyOn(t, clitest.Engine(t))
	p := run(t, url, "--dataset", "hf:owner/name/rows.jsonl", "--requests", "1").With("HF_ENDPOINT=" + hub)
	p.Wait().Want(0, "Downloading")
	if !strings.Contains(s.seen()[0], "from the hub") {
		t.Error(s.seen())
	}
	run(t, url, "--tokenizer", "owner/none").With("HF_ENDPOINT="+hub).Wait().Want(2, "the tokenizer owner/none")
}
