//go:build lab

package cli_test

import (
	"encoding/json"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/results"
)

// onlyCell runs one cell, which must have no failed request and exact token counts.
func onlyCell(t *testing.T, url string, args ...string) results.Cell {
	t.Helper()
	args = append([]string{"run", "--url", url, "--warmup", "0", "--json"}, args...)
	c := cellsOf(t, clitest.Command(t, args...))[0]
	if c.Requests.Failed > 0 || c.Tokens.Estimated {
		t.Fatalf("%q: %+v", args, c.Warnings)
	}
	return c
}

// countTokens asks llama.cpp for the length of a prompt, which is given as a JSON string.
func countTokens(t *testing.T, llama, prompt string) int {
	t.Helper()
	response, err := http.Post(llama+"/tokenize", "application/json", strings.NewReader(`{"content":`+prompt+"}"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var answer struct{ Tokens []int }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		t.Fatal(err)
	}
	return len(answer.Tokens)
}

func TestLabPromptsHaveTheLengthAsked(t *testing.T) {
	llama := labtest.Llama(t)
	address, _ := url.Parse(llama)
	// Only /tokenize goes to the real server: it would take minutes over the prompts themselves.
	routes := http.NewServeMux()
	routes.Handle("/", clitest.Engine(t))
	routes.Handle("/tokenize", httputil.NewSingleHostReverseProxy(address))
	for _, tokenizer := range [][]string{{"--tokenizer", labtest.Path(t, "model")}, nil} {
		s, front := spyOn(t, routes)
		args := strings.Fields("--api completions --input-tokens 1024 --output-tokens 1 --requests 200")
		onlyCell(t, front, append(tokenizer, args...)...)
		for _, body := range s.seen() {
			if n := countTokens(t, llama, gjson.Get(body, "prompt").Raw); n != 1024 {
				t.Fatalf("%d tokens", n)
			}
		}
		if n := distinct(s.seen()); n != 200 {
			t.Errorf("%d prompts", n)
		}
	}
	if c := onlyCell(t, llama, "--output-tokens", "2", "--requests", "4"); *c.Tokens.Overhead != 16 {
		t.Errorf("the chat template adds %v tokens", *c.Tokens.Overhead)
	}
}

func TestLabImagesEmbeddingsAndConversations(t *testing.T) {
	llama := labtest.Llama(t, "--mmproj", labtest.Path(t, "model", "mmproj.gguf"),
		"--embeddings", "--pooling", "mean", "--parallel", "1")
	withImages := func(hitRate string) results.Cell {
		return onlyCell(t, llama, "--images", "synthetic", "--image-size", "64", "--input-tokens", "32",
			"--output-tokens", "4", "--requests", "6", "--image-hit-rate", hitRate)
	}
	const imageTokens = 256
	cold := withImages("0")
	warm := withImages("0.5")
	coldMissed := *cold.Tokens.Cached < imageTokens && cold.Tokens.Input >= 6*imageTokens && !warned(cold, "cache_hits")
	warmHit := warm.Images.Distinct == 3 && *warm.Tokens.Cached >= 3*imageTokens
	if !coldMissed || !warmHit {
		t.Errorf("%d and %d cached tokens; %+v", *cold.Tokens.Cached, *warm.Tokens.Cached, cold.Warnings)
	}

	c := onlyCell(t, llama, "--api", "embeddings", "--input-tokens", "64", "--requests", "5")
	if c.Tokens.Input != 5*64 || c.Throughput.Output != nil || c.Throughput.Input == nil || c.TTFT != nil {
		t.Errorf("%+v", c.Tokens)
	}

	c = onlyCell(t, llama, "--turns", "3", "--think-time", "10ms",
		"--input-tokens", "32", "--output-tokens", "16", "--requests", "6")
	for i, turn := range c.Turns[1:] {
		before := *c.Turns[i].Input
		if turn.OK != 2 || *turn.Input < before+16+32 || *turn.Cached < before {
			t.Errorf("turn %d has %v tokens, %v of them cached, after %v", turn.Turn, *turn.Input, *turn.Cached, before)
		}
	}
}

func TestLabOllamasOwnProtocols(t *testing.T) {
	ollama := labtest.Ollama(t)
	for _, api := range []string{"ollama", "ollama-generate"} {
		c := onlyCell(t, ollama, "--api", api, "--tokenizer", labtest.Path(t, "model"),
			"--output-tokens", "16", "--concurrency", "2", "--requests", "6")
		if c.Tokens.Output != 96 || c.ITL.Count != 90 || c.Tokens.Input != 6*(128+16) {
			t.Errorf("%s: %+v", api, c.Tokens)
		}
	}
}
