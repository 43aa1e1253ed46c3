package vllmbench_test

import (
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/compat/vllmbench"
	"github.com/inferbench/inferbench/internal/measure"
)

const savedResult = `{"date": "20250101-120000", "backend": "openai", "label": "before", "model_id": "org/m",
"num_prompts": 10, "gpu": "h100", "request_rate": "inf", "burstiness": 1.0, "max_concurrency": null,
"duration": 2.0, "completed": 10, "total_input_tokens": 80, "request_throughput": 5.0, "total_token_throughput": 45.0,
"mean_ttft_ms": 20.5, "median_ttft_ms": 19.0, "p99_ttft_ms": 31.0, "mean_tpot_ms": 0.0}`

func TestReadAppendedResults(t *testing.T) {
	later := strings.NewReplacer(
		"before", "after",
		"20250101", "20250102",
		`"completed": 10`, `"completed": 9`,
	).Replace(savedResult)
	runs, err := vllmbench.ReadResult(clitest.File(t, "r.json", savedResult+"\n"+later))
	if err != nil || len(runs) != 2 {
		t.Fatalf("%d runs: %v", len(runs), err)
	}
	a, b := runs[0].Cells[0], runs[1].Cells[0]
	const want = "model=org/m rate=inf requests=10 backend=openai metadata.gpu=h100"
	if a.Name != want || a.ID != b.ID || runs[1].Run.Label != "after" {
		t.Errorf("the cells are %q and %q, want %q", a.Name, b.Name, want)
	}
	if a.TTFT.Mean != 20.5 || a.TTFT.P50 != 19 || a.TTFT.P99 != 31 || *a.Throughput.Total != 45 {
		t.Errorf("a saved figure is wrong in %+v", a.Figures)
	}
	hasOutput := a.Throughput.Output != nil || a.Tokens.Output != measure.NoCount
	if a.TTFT.P90 != 0 || a.TPOT != nil || a.E2E != nil || hasOutput {
		t.Errorf("a figure that the file lacks is in %+v", a.Figures)
	}
	if a.Verdict != measure.Valid || b.Verdict != measure.Invalid {
		t.Errorf("the verdicts are %s and %s", a.Verdict, b.Verdict)
	}
}

func TestReadBadResults(t *testing.T) {
	for content, want := range map[string]string{
		"":                  "result 1",
		savedResult + "\n{": "result 2",
		"{}":                "no figures",
		"[]":                "result 1",
	} {
		_, err := vllmbench.ReadResult(clitest.File(t, "r.json", content))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
