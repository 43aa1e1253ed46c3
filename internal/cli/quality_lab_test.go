//go:build lab

package cli_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
)

func TestLabRepliesAgreeOnlyForTheSameWeights(t *testing.T) {
	otherModel := t.TempDir()
	python := labtest.Path(t, "py", "bin", "python")
	write := exec.Command(python, "-I", "../../lab/tiny_model.py", otherModel, "--seed=1")
	if out, err := write.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	llama := labtest.Llama(t)
	dataset := sums(t, 20)
	saved := func(url string) string {
		const flags = `--requests 20 --repeat 2 --output-tokens 16 --save-replies --salt-text=false --ignore-eos=false`
		out, p := runInto(t, url, flags, "--dataset", dataset, "--extra-body", `{"temperature":0}`)
		p.Want(0)
		if garbled := storedCell(t, out).Garbled; garbled > 2 {
			t.Errorf("%d of a random model's 40 replies count as garbled", garbled)
		}
		return out
	}
	base := saved(llama)
	agreement := func(next string) string {
		comparison := clitest.Run(t, "compare", base, next, "--json").Out
		return gjson.Get(comparison, "cells.0.agreement.[rows,same,base_with_itself.same]").Raw
	}
	if got := agreement(saved(llama)); got != "[20,20,20]" {
		t.Errorf("one model's rows, those that agree, and those on which the base agrees with itself: %s", got)
	}
	other := labtest.Llama(t, "--model", filepath.Join(otherModel, "tiny.gguf"))
	if got := agreement(saved(other)); got != "[20,0,20]" {
		t.Errorf("two models' rows, those that agree, and those on which the base agrees with itself: %s", got)
	}

	t.Run("replies that a schema binds are valid", func(t *testing.T) {
		const format = `{"temperature":0,"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":` +
			`{"type":"object","required":["size"],"additionalProperties":false,` +
			`"properties":{"size":{"enum":["small","large"]}}}}}}`
		out, p := runInto(t, llama, "--requests 20 --concurrency 4 --input-tokens 16", "--extra-body", format)
		p.Want(0)
		wantShare(t, storedCell(t, out).Quality, "valid_json", 20, 20, 20)

		out, p = runInto(t, llama, "--requests 4 --output-tokens 3", "--extra-body", format)
		p.Want(0, "replies_cut")
		if q := storedCell(t, out).Quality; q.Cut != 4 || q.ValidJSON != nil {
			t.Errorf("replies that the limit cut give %+v", q)
		}
	})
	t.Run("graded rows stay cold", func(t *testing.T) {
		const flags = "--requests 20 --repeat 2 --output-tokens 8 --answer-column answer --grade number"
		out, p := runInto(t, llama, flags, "--dataset", dataset)
		p.Want(0)
		cell := storedCell(t, out)
		wantShare(t, cell.Quality, "accuracy", 0, 40, 20)
		if cell.HasWarning("cache_hits") || cell.HasWarning("cache_unknown") || cell.Garbled > 0 {
			t.Errorf("the warnings are %+v", cell.Warnings)
		}
	})
}

// The lab's worker calls the first tool that is offered with {"query": "one two three"}, in the text that Qwen writes.
func TestVLLMToolCallsAreCheckedThroughItsParser(t *testing.T) {
	url := labtest.VLLM(t, "LAB_STEP_MS=2", "LAB_REPLY_TOKENS=20", "--block-size", "16",
		"--enable-prompt-tokens-details", "--enable-auto-tool-choice", "--tool-call-parser", "hermes")
	var rows string
	for n := range 20 {
		kind := "string"
		if n%4 == 0 {
			kind = "integer"
		}
		rows += fmt.Sprintf(`{"prompt":"Row %d","tools":[{"type":"function","function":{"name":"find_%d","parameters":`+
			`{"type":"object","required":["query"],"properties":{"query":{"type":%q}}}}}]}`+"\n", n, n, kind)
	}
	tools := clitest.File(t, "tools.jsonl", rows)
	for _, stream := range []string{"--stream=true", "--stream=false"} {
		out, p := runInto(t, url, "--requests 20 --concurrency 4 --save-replies "+stream, "--dataset", tools)
		p.Want(0)
		wantShare(t, storedCell(t, out).Quality, "valid_tool_calls", 15, 20, 20)
		clitest.Run(t, "report", out, "--format", "text").Want(0, "got string, want integer", "one two three")

		out, p = runInto(t, url, "--requests 20 --concurrency 4 --output-tokens 15 "+stream, "--dataset", tools)
		p.Want(0)
		if q := storedCell(t, out).Quality; q.Cut != 20 || q.ValidToolCalls != nil {
			t.Errorf("with %s, calls that the limit cut give %+v", stream, q)
		}
	}

	var long string
	for n := range 10 {
		long += fmt.Sprintf(`{"question":"%d%s","answer":"1"}`+"\n", n, strings.Repeat(" and so on", 40))
	}
	flags := "--requests 10 --repeat 2 --answer-column answer --grade exact"
	out, p := runInto(t, url, flags, "--dataset", clitest.File(t, "long.jsonl", long))
	p.Want(0)
	if cell := storedCell(t, out); cell.HasWarning("cache_hits") || cell.HasWarning("cache_unknown") {
		t.Errorf("graded rows that were sent twice give %+v", cell.Warnings)
	}
}
