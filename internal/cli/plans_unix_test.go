//go:build unix

package cli_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry/gputest"
)

func TestPlanNeedsNothing(t *testing.T) {
	file := clitest.File(t, "p.yaml", `
server: {engine: vllm, model: a/b, tensor_parallel: [1, all]}
workload: {dataset: missing.json}
load: [{duration: 1m}, {requests: 5}]
repeat: 3`)
	clitest.Run(t, "plan", file).Want(0, "tensor_parallel=all requests=5", "4 cells, 6m of load; the time of 2 depends")
	clitest.Run(t, "plan", file, "--json").Want(0, `"name": "tensor_parallel=1 duration=1m"`, `"seconds": 180`)
	clitest.Run(t, "plan", file, "--yaml", "--seed", "7").Want(0, "seed: 7")
	clitest.Run(t, "run", file).Want(2, "GPU")
}

// portOf returns the port that a cell's server was started on.
func portOf(c results.Cell) string {
	return c.Server.Command[slices.Index(c.Server.Command, "--port")+1]
}

func wantClosed(t *testing.T, port string) {
	t.Helper()
	clitest.Await(t, "the server on port "+port+" to end", func() bool {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		return err == nil && listener.Close() == nil
	})
}

func TestManagedServersAreSharedAndAFailedOneEndsNothing(t *testing.T) {
	out := filepath.Join(t.TempDir(), "run")
	file := clitest.File(t, "p.yaml", `
server: {engine: sim, args: {step: 1ms, max-batch: [2, 0, 4]}}
workload: &short {output_tokens: 2}
load: {concurrency: [1, 2], requests: 4}
---
server: {engine: sim, args: {step: 1ms, max-batch: 2}, api: completions}
workload: *short
load: {offline: true, requests: 8}`)
	r := clitest.Run(t, "run", "--out", out, "--json", file).Want(1).Results()
	c := r.Cells
	if len(c) != 7 || !r.Run.Simulated {
		t.Fatalf("%+v", r)
	}
	if portOf(c[0]) != portOf(c[1]) || portOf(c[0]) != portOf(c[6]) {
		t.Fatalf("cells with the same server settings did not share a server: %+v", r)
	}
	if *c[0].Server.StartupS <= 0 || c[0].Server.Version == "" {
		t.Fatalf("%+v", c[0].Server)
	}
	for i, cell := range c {
		failed := i == 2 || i == 3 // the cells with max-batch 0
		if failed != warned(cell, "not_run") ||
			failed && !strings.Contains(cell.Warnings[0].Message, "max batch must be at least 1") {
			t.Errorf("%s: %+v", cell.Name, cell.Warnings)
		}
	}
	log, _ := os.ReadFile(filepath.Join(out, c[0].Dir, store.ServerLog))
	if !strings.Contains(string(log), portOf(c[0])) {
		t.Errorf("the log is %q", log)
	}
	if !warned(c[6], "includes_http") || c[6].Requests.OK != 8 || c[6].TTFT != nil || c[6].Throughput.Total == nil {
		t.Errorf("%+v", c[6].Result)
	}
	wantClosed(t, portOf(c[0]))
	wantClosed(t, portOf(c[5]))
	clitest.WantReplayable(t, out)

	again := clitest.Run(t, slices.Concat([]string{"run", "--json"}, c[5].Flags)...).Want(0).Results()
	if again.Cells[0].ID != c[5].ID {
		t.Errorf("%q makes another cell", c[5].Flags)
	}
}

func TestGPUs(t *testing.T) {
	program, _ := os.Executable()
	command := "exec '" + program + "' sim --port {port} --model tp{tensor_parallel}"
	path := "PATH=" + gputest.Install(t, 4) + ":" + os.Getenv("PATH")
	onFourGPUs := func(flags ...string) *clitest.Process {
		args := []string{"run", "--command", command, "--output-tokens", "20", "--duration", "2s", "--json"}
		return clitest.Command(t, append(args, flags...)...).With(path)
	}

	r := onFourGPUs("--tensor-parallel", "1,3,all").With("CUDA_VISIBLE_DEVICES=0,2,3").Wait().Want(0).Results()
	if len(r.Cells) != 2 || len(r.Run.Hosts[0].GPUs) != 3 {
		t.Fatalf("%+v", r)
	}
	for i, watts := range []float64{250, 750} {
		c := r.Cells[i]
		joules := watts / *c.Throughput.Output
		sampled := c.Telemetry["running"].Max != nil && c.Telemetry["memory_mib"].Mean != nil
		if *c.JoulesPerOutputToken != joules || !sampled {
			t.Errorf("%s: %v J, %+v", c.Name, *c.JoulesPerOutputToken, c.Telemetry)
		}
	}

	// The server's own environment may choose its GPUs.
	own := cellsOf(t, onFourGPUs("--tensor-parallel", "all", "--env", "CUDA_VISIBLE_DEVICES=2,3"))[0]
	if *own.Telemetry["gpu_watts"].Mean != 500 || own.Params["tensor_parallel"] != 2.0 {
		t.Errorf("%v: %+v", own.Params, own.Telemetry)
	}
	onFourGPUs("--tensor-parallel", "5").Wait().Want(2, "between 1 and the 4 GPUs")
}

func finishedCells(out string) int {
	files, _ := filepath.Glob(filepath.Join(out, store.CellsDir, "*", store.CellFile))
	return len(files)
}

// killAndResume kills a run of total cells once the first ones have finished and the next has begun.
// It returns the results of running it again.
func killAndResume(t *testing.T, file string, first, total int) *results.Results {
	out := filepath.Join(t.TempDir(), "run")
	args := []string{"run", file, "--out", out, "--json"}
	p := clitest.Command(t, args...).Start()
	clitest.Await(t, "the next cell's records", func() bool {
		files, _ := filepath.Glob(filepath.Join(out, store.CellsDir, "*", store.RecordsFile))
		return len(files) > first
	})
	if err := p.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	clitest.Run(t, args...).Want(2, "another inferbench is running")
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	p.Wait()
	before, err := store.ReadResults(out)
	if err != nil || len(before.Cells) < first || finishedCells(out) == total {
		t.Fatalf("%v: the run was not midway", err)
	}
	wantClosed(t, portOf(before.Cells[len(before.Cells)-1]))

	clitest.Run(t, append(args, "--seed", "5")...).Want(2, "another plan", "seed: 5")
	r := clitest.Run(t, args...).Want(0, "finished cells are kept").Results()
	ids := map[string]bool{}
	for i, c := range r.Cells {
		ids[c.ID] = true
		if i < len(before.Cells) && !c.Started.Equal(before.Cells[i].Started) {
			t.Errorf("%s ran again", c.Name)
		}
		n := len(records(t, filepath.Join(out, c.Dir)))
		if n != c.Requests.OK+c.Requests.Warmup || !c.Finished || warned(c, "cache_hits") {
			t.Errorf("%s has %d records for %+v", c.Name, n, c.Requests)
		}
		wantClosed(t, portOf(c))
	}
	if len(ids) != total || len(r.Cells) != total || finishedCells(out) != total || !r.Run.Complete {
		t.Errorf("%d cells", len(r.Cells))
	}
	return r
}

func TestResumeAfterAKill(t *testing.T) {
	file := clitest.File(t, "p.yaml", `
server: {engine: sim}
workload: {output_tokens: 4}
load: {concurrency: [1, 2, 3, 4], duration: 400ms}`)
	killAndResume(t, file, 1, 4)
}

func TestFullDiskKeepsTheFinishedCells(t *testing.T) {
	out := filepath.Join(t.TempDir(), "run")
	p := run(t, clitest.Serve(t, clitest.Engine(t)), "--concurrency", "32", "--requests", "5,100000,6", "--out", out)
	limited(t, p, "-f 200").Want(1, "requests=100000", "too large")
	r, err := store.ReadResults(out)
	if err != nil || len(r.Cells) != 1 || r.Cells[0].Requests.OK != 5 || r.Run.Complete {
		t.Errorf("%v: %+v", err, r)
	}
}

func TestSearch(t *testing.T) {
	// The engine refuses a seventh request, so its capacity does not depend on the machine's speed.
	args := strings.Fields(`run --engine sim --args max-batch=3 --args max-queue=3 --args step=20ms
		--output-tokens 3 --requests 12 --warmup 0 --search concurrency --slo error_rate=0`)
	args = append(args, "--out", filepath.Join(t.TempDir(), "run"))
	clitest.Run(t, args...).Want(0, "Capacity: concurrency 6, confirmed. 7 misses")
	p := clitest.Run(t, append(args, "--json", "--quiet")...).Want(0, "Nothing is measured")
	r := p.Results()
	s := r.Searches[0]
	if *s.Capacity != 6 || s.Cell != r.Cells[len(r.Cells)-1].ID || len(s.Probes) != len(r.Cells) {
		t.Errorf("%+v\n%s", s, p.Log)
	}
	url := clitest.Serve(t, clitest.Engine(t))
	run(t, url, "--search", "concurrency", "--requests", "4", "--slo", "ttft_p50=1us").Wait().Want(3, "Capacity: none")
	tooLong := fmt.Sprint(1 << 20)
	p = run(t, url, "--search", "rate", "--requests", "4", "--slo", "ttft_p50=1s", "--input-tokens", tooLong)
	p.Wait().Want(1, "the search", "http_400")
}
