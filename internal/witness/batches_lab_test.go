//go:build lab

package witness_test

import (
	"fmt"
	"testing"

	"github.com/inferbench/inferbench/internal/labtest"
)

func TestVLLMAgreesOnEmbeddingBatches(t *testing.T) {
	url := labtest.VLLM(t, "--runner", "pooling", "--max-model-len", "1024", "--max-num-seqs", "4")
	for _, size := range []int64{1, 8, 32} {
		before := scrape(t, url)
		c := run(t, url, fmt.Sprint("--api embeddings --input-tokens 100 --requests 6 --warmup 0 --batch-size ", size))
		after := scrape(t, url)
		rise := func(name string) int64 { return int64(after[name] - before[name]) }

		ours := [2]int64{c.Items, int64(c.Tokens.Input)}
		theirs := [2]int64{rise("request_success_total"), rise("prompt_tokens_total")}
		t.Logf("texts and tokens: ours %v, vLLM's %v; %s %v", ours, theirs, c.Verdict, codes(c))
		if ours != theirs || ours != [2]int64{6 * size, 600 * size} {
			t.Errorf("we counted %v, and vLLM %v", ours, theirs)
		}
		// vLLM times each text by itself, so its mean is far below that of a batch.
		comparedTimes := size > 1 && c.HasWarning("e2e_differs")
		if comparedTimes || c.HasWarning("other_traffic", "work_missing", "counters_partial", "cache_hits") {
			t.Errorf("a false alarm: %+v", c.Warnings)
		}
	}
}
