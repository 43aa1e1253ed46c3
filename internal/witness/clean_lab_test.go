//go:build lab

package witness_test

import (
	"os"
	"slices"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/telemetry/gputest"
)

// cleanLoads and cleanWork make 20 runs, none of which asks more of a server than its four slots hold.
var (
	cleanLoads = []string{
		"--concurrency 1 --requests 4",
		"--concurrency 4 --requests 12 --warmup 0",
		"--concurrency 3 --duration 1s --repeat 2",
		"--rate 8 --concurrency 4 --requests 10",
	}
	cleanWork = []string{
		"--input-tokens 128 --output-tokens 32",
		"--input-tokens 32..400 --output-tokens 8..64",
		"--input-tokens 128 --output-tokens 32 --api completions",
		"--input-tokens 128 --output-tokens 32 --stream=false",
		"--input-tokens 64 --output-tokens 32 --prefix-tokens 256",
	}
)

// wantCleanRuns allows only the notes on a busy machine's delays, which are true and leave the cell valid.
func wantCleanRuns(t *testing.T, url string) {
	alarms := []string{"other_traffic", "work_missing", "counters_partial", "cache_hits", "preempted", "kv_cache_full"}
	notes := []string{"tpot_differs", "e2e_differs", "fewer_running"}
	var runs, noted int
	for _, load := range cleanLoads {
		for _, work := range cleanWork {
			flags := load + " " + work
			c := run(t, url, flags)
			if c.Account == nil || *c.Account.Output.Server != *c.Account.Output.Ours {
				t.Errorf("%s: the counters were not heard, or differ: %+v", flags, c.Warnings)
			}
			for _, w := range c.Warnings {
				isNote := slices.Contains(notes, w.Code)
				if slices.Contains(alarms, w.Code) || isNote && w.Verdict != measure.Valid {
					t.Errorf("%s: %+v", flags, w)
				} else if isNote {
					t.Logf("%s: %s", flags, w.Message)
				}
			}
			runs++
			if c.HasWarning(notes...) {
				noted++
			}
		}
	}
	t.Logf("%d of %d runs had a note", noted, runs)
}

func TestVLLMCleanRunsRaiseNoAlarm(t *testing.T) {
	t.Run("vLLM", func(t *testing.T) { wantCleanRuns(t, labtest.VLLM(t)) })
	t.Run("llama-server", func(t *testing.T) { wantCleanRuns(t, labtest.Llama(t)) })
}

func TestVLLMCopiesAreHeardTogether(t *testing.T) {
	model := labtest.ManagedVLLM(t)
	p := clitest.Command(t, "run", "--engine", "vllm", "--model", model, "--copies", "2", "--args", "max-num-seqs=2",
		"--concurrency", "12", "--requests", "36", "--input-tokens", "64", "--output-tokens", "64", "--json")
	p.With("PATH="+gputest.Install(t, 2)+":"+os.Getenv("PATH"), "TMPDIR="+os.Getenv("TMPDIR"))
	c := p.Wait().Want(0).Results().Cells[0]
	if a := c.Account; *a.Requests.Server != *a.Requests.Ours || *a.Output.Server != *a.Output.Ours {
		t.Errorf("the copies counted %v requests and %v tokens: %+v", *a.Requests.Server, *a.Output.Server, c.Warnings)
	}
	if *c.Telemetry["running"].Max != 4 || !c.HasWarning("fewer_running") {
		t.Errorf("two copies of two slots ran %v requests: %+v", *c.Telemetry["running"].Max, c.Warnings)
	}
}

func TestLabOllamaServesOneAtATime(t *testing.T) {
	const flags = "--concurrency 4 --requests 8 --input-tokens 32 --output-tokens 200"
	if c := run(t, labtest.Ollama(t, "OLLAMA_NUM_PARALLEL=1"), flags); !c.HasWarning("fewer_running") {
		t.Errorf("%+v", c.Warnings)
	}
}
