//go:build lab

package cli_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
)

// vllmBlock is the size of a block of the lab's KV cache.
const vllmBlock = 16

// wantIdealReuse runs agents, and holds what the server cached of each request against our ideal.
func wantIdealReuse(t *testing.T, address, flags string) {
	t.Helper()
	args := append([]string{"run", "--url", address, "--warmup", "0", "--out", "out", "--json"},
		strings.Fields(flags)...)
	p := clitest.Run(t, args...).Want(0)
	clitest.WantReplayable(t, filepath.Join(p.Dir, "out"))
	c := p.Results().Cells[0]
	if c.Requests.Failed > 0 || c.Sessions.Completed < 2 || c.HasWarning("cache_hits", "prompt_length") {
		t.Fatalf("%+v; %+v; %+v; %+v", c.Requests, c.Sessions, c.Warnings, c.Errors)
	}
	files, _ := filepath.Glob(filepath.Join(p.Dir, "out", "cells", "*", "requests.jsonl"))
	records, err := os.ReadFile(files[0])
	if err != nil {
		t.Fatal(err)
	}
	var worst int64
	for i, line := range strings.Split(strings.TrimSpace(string(records)), "\n") {
		cached, ideal := gjson.Get(line, "cached_tokens").Int(), gjson.Get(line, "reusable_tokens").Int()
		if i == 0 {
			// Only the template's own opening can be known from an earlier run.
			if cached > 3*vllmBlock {
				t.Errorf("the first request found %d tokens cached", cached)
			}
			continue
		}
		worst = max(worst, cached-ideal, ideal-cached)
		if cached > ideal+vllmBlock || cached < ideal-vllmBlock {
			t.Errorf("%d tokens were cached, and the ideal is %d: %.200s", cached, ideal, line)
		}
	}
	t.Logf("%d cached and %d reusable of %d; the widest gap is %d",
		*c.Tokens.Cached, c.Prefix.ReusableTokens, c.Tokens.Input, worst)
}

func TestVLLMAgents(t *testing.T) {
	address := labtest.VLLM(t, "LAB_STEP_MS=2", "LAB_TOKEN_MS=0.01", "LAB_REPLY_TOKENS=1e9", "--block-size", "16",
		"--enable-prompt-tokens-details", "--enable-auto-tool-choice", "--tool-call-parser", "hermes")
	const agents = "--input-tokens 60 --turns 4 --tool-result-tokens 100..300 --requests 24 "

	// The second run has the same seed, and so the same text but for the salt.
	for _, name := range []string{"first run", "second run"} {
		t.Run(name, func(t *testing.T) {
			wantIdealReuse(t, address, agents+"--system-tokens 400 --output-tokens 40 --fan-out 2")
		})
	}

	t.Run("tools", func(t *testing.T) {
		target, _ := url.Parse(address)
		proxy := httputil.NewSingleHostReverseProxy(target)
		var returned atomic.Int64
		spy := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			latest := gjson.GetBytes(body, "messages.@reverse")
			call := latest.Get("1.tool_calls.0")
			arguments := call.Get("function.arguments").Str
			answered := latest.Get("0.role").Str == "tool" && latest.Get("0.tool_call_id").Str == call.Get("id").Str
			if answered && gjson.Get(arguments, "query").Str == "one two three" {
				returned.Add(1)
			} else if latest.Get("#").Int() > 2 {
				t.Errorf("the reply went back as %s, before %.100s", latest.Get("1").Raw, latest.Get("0").Raw)
			}
			proxy.ServeHTTP(w, r)
		}))
		// The lab's worker looks for tools only near the prompt's start.
		wantIdealReuse(t, spy, agents+"--system-tokens 30 --output-tokens 100 --tools 3")
		if returned.Load() != 18 {
			t.Errorf("%d of the 18 later turns carried the server's call and its result", returned.Load())
		}
	})
}
