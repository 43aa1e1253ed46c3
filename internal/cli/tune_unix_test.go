//go:build unix

package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// onlyOneWorks has one setting that works on any machine, however busy. The defaults' context is too short for the
// prompts, and the simulated engine does not start with a context of 1.
const onlyOneWorks = `
server: {engine: sim, args: {context: [1, 65536], step: 20ms, prefill-per-token: 0s}}
workload: {input_tokens: 33000, output_tokens: 2}
load: {offline: true, requests: 2, warmup: 0}`

func TestTuneGivesACommandAndAPlanThatRuns(t *testing.T) {
	out := filepath.Join(t.TempDir(), "run")
	args := []string{"tune", clitest.File(t, "p.yaml", onlyOneWorks), "--out", out}
	clitest.Run(t, args...).Want(0, "The best setting is context=65536.", "since the defaults failed",
		"context must be at least 2", "--context 65536", "is the highest value of its axis")
	clitest.WantReplayable(t, out)

	r := clitest.Run(t, append(args, "--json")...).Want(0, "Resuming").Results()
	if r.Tuning.Starts != 6 || r.Tuning.Best["args"].(map[string]any)["context"] != 65536.0 {
		t.Errorf("%+v", r.Tuning)
	}
	pasted := clitest.File(t, "best.yaml", r.Tuning.Hosts[0].Best.Plan)
	cell := cellsOf(t, clitest.Run(t, "run", pasted, "--requests", "1", "--output-tokens", "2", "--json"))[0]
	if cell.Params.Text("args.context") != "65536" || cell.Params.Text("args.step") != "20ms" {
		t.Errorf("%v", cell.Params)
	}
	clitest.Run(t, "report", out, "--format", "markdown").Want(0, "**The best setting is context=65536.**")
	clitest.Run(t, "run", args[1], "--out", out).Want(2, "another plan")
}

func TestNewGradesThatMissTheFloorWithdrawATuningsAnswer(t *testing.T) {
	// Any reply of two words keeps this limit. Graded by exact, it has no word error rate, and so misses it.
	rows := clitest.File(t, "rows.jsonl", strings.Repeat(`{"question":"Hello","answer":"7 8 9"}`+"\n", 2))
	file := clitest.File(t, "p.yaml", fmt.Sprintf(`
server: {engine: sim, args: {max-batch: [4, 8], step: 1ms}}
workload: {dataset: %q, answer_column: answer, grade: wer, output_tokens: 2}
load: {offline: true, requests: 2, warmup: 0}
slo: {word_error_rate: 100%%}`, rows))
	out := filepath.Join(t.TempDir(), "run")
	clitest.Run(t, "tune", file, "--save-replies", "--max-starts", "8", "--out", out).Want(0, "In a plan:")
	clitest.Run(t, "grade", out).Want(0, "In a plan:")
	clitest.Run(t, "grade", out, "--grade", "exact").Want(3, "The answer is withdrawn")
	if r, err := store.ReadResults(out); err != nil || r.Tuning.Best != nil || r.Tuning.Hosts[0].Best != nil {
		t.Errorf("the answer still stands: %v", err)
	}
}

func TestTuneFindsTheCapacityOfAMix(t *testing.T) {
	file := clitest.File(t, "p.yaml", `
server: {engine: sim, args: {max-batch: [64, 128], step: 1ms}}
workload:
  output_tokens: 2
  mix: [{name: short, input_tokens: 8, slo: {ttft_p50: 1m}}, {name: long, input_tokens: 64}]
load: {search: concurrency, concurrency: 2, search_max: 2, requests: 4, warmup: 0}`)
	r := clitest.Run(t, "tune", file, "--json").Want(0).Results()
	best := r.Tuning.Hosts[0].Best
	if !best.Defaults || best.Gain.Shown() || *best.Search.Capacity != 2 || len(r.Cell(best.Cell).Classes) != 2 {
		t.Errorf("%+v", best)
	}
}

func TestTuneRefusesWithTheRemedy(t *testing.T) {
	const space = "--engine sim --args max-batch=[1,2] "
	for flags, says := range map[string]string{
		space: "--slo ttft_p99=500ms",
		"--url http://127.0.0.1:1 --slo ttft_p99=1s":       "needs --engine",
		space + "--slo ttft_p99=1s --max-starts 7":         "give at least 8",
		space + "--slo ttft_p99=1s --max-starts 0":         "must be a positive number",
		space + "--slo ttft_p99=1s --budget 1m":            "Raise the budget",
		"--engine sim --args port=[1,2] --slo ttft_p99=1s": "port",
	} {
		p := clitest.Run(t, strings.Fields("tune "+flags)...).Want(2, says)
		if left, _ := os.ReadDir(p.Dir); len(left) > 0 {
			t.Errorf("%s left %v", flags, left)
		}
	}
}

func TestTuneWithoutAnAnswer(t *testing.T) {
	const flags = "tune --engine sim --output-tokens 2 --requests 2 --warmup 0 "
	clitest.Run(t, strings.Fields(flags+"--offline --args context=1 --args max-batch=[1,2]")...).
		Want(1, "Every setting failed", "in 3 of 3", "context must be at least 2")
	clitest.Run(t, strings.Fields(flags+"--concurrency 1 --slo e2e_p50=1ms --args max-batch=[1,2]")...).
		Want(3, "No setting that was tried meets the SLO")
}

func TestTuneSendsNobodyToARunningServer(t *testing.T) {
	clitest.Run(t, "tune", "--help").Want(0, "Most runs need only these:\n      --engine")
	clitest.Run(t, "tune", "--url", "127.0.0.1:9", "--slo", "ttft_p99=1s").
		Want(2, "--url: tune cannot use a running server", "--engine, --command or --image")
}

func TestPlanListsNoLongSweepBesideItsOutline(t *testing.T) {
	const flags = "plan --engine sim --slo ttft_p99=1s --args max-batch=[1,2,4,8] "
	clitest.Run(t, strings.Fields(flags)...).Want(0, "args.max-batch=8", "tune would search 4 settings")
	long := clitest.Run(t, strings.Fields(flags+"--args max-queue=[1,2,3,4]")...)
	long.Want(0, "which --json lists: 16 cells", "tune would search 16 settings", "  max-batch: 1, 2, 4, 8")
	if strings.Contains(long.Out, "max-batch=8") {
		t.Errorf("the cells are listed:\n%s", long.Out)
	}
}

func TestPlanTellsASpaceThatIsTooLargeToRun(t *testing.T) {
	args := strings.Fields("plan --engine sim --slo ttft_p99=1s --duration 10s")
	for i := range 6 {
		args = append(args, "--args", fmt.Sprintf("a%d=[0,1,2,3,4,5,6,7,8,9]", i))
	}
	clitest.Run(t, args...).Want(0, "tune would search 1000000 settings", "at most 40 starts")
	clitest.Run(t, append(args, "--budget", "1h", "--json")...).Want(0, `"budget_s": 3600`)
}

// stopAndResume signals a tuning once it has taken so many steps. It returns the stopped process, and the results of
// running it again. It calls between after the first has ended.
func stopAndResume(
	t *testing.T, file string, signal os.Signal, steps int, between func(),
) (*clitest.Process, *results.Results) {
	out := filepath.Join(t.TempDir(), "run")
	args := []string{"tune", file, "--out", out, "--max-starts", "9"}
	p := clitest.Command(t, args...).Start()
	var before []results.Step
	clitest.Await(t, "the next step's records", func() bool {
		r, err := store.ReadResults(out)
		if err != nil || len(r.Tuning.Hosts) == 0 {
			return false
		}
		before = r.Tuning.Hosts[0].Steps
		files, _ := filepath.Glob(filepath.Join(out, store.CellsDir, "*", store.RecordsFile))
		return len(before) >= steps && len(files) > finishedCells(out)
	})
	if err := p.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
	p.Wait()
	between()

	r := clitest.Run(t, append(args, "--json")...).Want(0, "Resuming").Results()
	after := r.Tuning.Hosts[0]
	for i, step := range before[:steps] {
		if after.Steps[i].Seconds != step.Seconds || !slices.Equal(after.Steps[i].Probes, step.Probes) {
			t.Errorf("%s was measured again", step.Name)
		}
	}
	if !r.Run.Complete || !after.Best.Checked || r.Tuning.Starts > 9 {
		t.Errorf("%+v", after)
	}
	for _, c := range r.Cells {
		wantClosed(t, portOf(c))
	}
	clitest.WantReplayable(t, out)
	return p, r
}

func TestAnInterruptedTuneGivesTheBestSoFarAndResumes(t *testing.T) {
	file := clitest.File(t, "p.yaml", `
server: {engine: sim, args: {max-batch: [1, 2], step: 100ms}}
workload: {input_tokens: 8, output_tokens: 3}
load: {offline: true, requests: 1, warmup: 0}`)
	stopped, _ := stopAndResume(t, file, os.Interrupt, 2, func() {})
	stopped.Want(130, "The best setting so far is", "has not been checked", "The same --out resumes it.")
}
