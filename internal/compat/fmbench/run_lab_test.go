//go:build lab

package fmbench_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/store"
)

func TestLabSummaryMatchesTheRecords(t *testing.T) {
	url := labtest.Llama(t) + "/completion"
	args := withPlaceholders(url, "llama_server", "as", "fmbench", "--config-file", config(t), "--out", "out")
	p := command(t, args...)
	const template = "Read: {context}\nSay {input}"
	readDir := filepath.Join(p.Dir, "fmbench-read")
	write(t, filepath.Join(readDir, "prompt_template", "ask.txt"), template+"\n")
	write(t, filepath.Join(readDir, "tokenizer", "tokenizer.json"), read(labtest.Path(t, "model", "tokenizer.json")))
	p.Wait().Want(0)
	checkSummary(t, p, "results-test/all_metrics_summary.csv")
	for _, c := range must(store.ReadResults(filepath.Join(p.Dir, "out"))).Cells {
		prompt := c.Params["prompt"]
		if c.Tokens.Estimated || !strings.HasSuffix(c.Tokenizer, "tokenizer.json") || prompt != template {
			t.Errorf("%s: estimated %v, tokenizer %s, prompt %q", c.Name, c.Tokens.Estimated, c.Tokenizer, prompt)
		}
	}
}
