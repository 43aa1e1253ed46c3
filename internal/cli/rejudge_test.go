package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

func TestReplayEqualsTheLiveResult(t *testing.T) {
	var posts atomic.Int64
	engine := clitest.Engine(t)
	url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/c") && posts.Add(1)%9 == 0 {
			http.Error(w, "busy \xff", http.StatusServiceUnavailable)
			return
		}
		engine.ServeHTTP(w, r)
	}))
	file := clitest.File(t, "plan.yaml", `
hosts: {usd_per_hour: 2}
server: {url: `+url+`, stream: [true, false]}
workload:
  - {output_tokens: 6, prefix_tokens: 32, prefix_hit_rate: 0.5}
  - {output_tokens: 4, turns: 3}
load:
  - {concurrency: 3, requests: 12}
  - {rate: 5000, concurrency: 1, duration: 30ms}
repeat: 2
salt: fixed
slo: {e2e_p90: 4ms, error_rate: 20%}
`)
	out := filepath.Join(t.TempDir(), "run")
	cells := clitest.Run(t, "run", file, "--out", out, "--json").Results().Cells
	if len(cells) != 8 || !slices.ContainsFunc(cells, func(c results.Cell) bool { return c.Requests.Unsent > 0 }) {
		t.Fatalf("%d cells, and none may have left a request unsent", len(cells))
	}
	clitest.WantReplayable(t, out)
}

// within counts the measured successes that kept a limit on TTFT, from the records and by no code of the product's.
func within(t *testing.T, cellDir string, limit record.Micros) (good int) {
	for _, r := range records(t, cellDir) {
		if !r.Warmup && r.Error == "" && r.First-r.Sent <= limit {
			good++
		}
	}
	return good
}

func microseconds(t record.Micros) string { return fmt.Sprint(t, "us") }

func TestReportJudgesByAnotherSLO(t *testing.T) {
	server, url := spyOn(t, clitest.Engine(t))
	out := filepath.Join(t.TempDir(), "run")
	live := run(t, url, "--concurrency", "1,4", "--requests", "20", "--slo", "ttft_p50=1m", "--out", out, "--json").
		Wait().Want(0).Results()
	sent := len(server.seen())
	report := func(slo string) *results.Results {
		return clitest.Run(t, "report", out, "--slo", slo, "--json").Want(0).Results()
	}
	plain := clitest.Run(t, "report", out, "--json").Results()
	clitest.WantSame(t, "under its own SLO, the run", report("ttft_p50=1m"), plain)

	median := record.Micros(live.Cells[0].TTFT.P50 * 1e3)
	for _, c := range report("ttft_max=" + microseconds(median)).Cells {
		good := within(t, c.Dir, median)
		if c.SLO.Good != good || c.SLO.Met != (good == 20) || *c.SLO.Limits[0].Value != c.TTFT.Max {
			t.Errorf("%s: %+v, and %d requests were within the limit", c.Name, c.SLO, good)
		}
	}
	// A percentile that the samples cannot support lowers the verdict, as it would have in the run.
	if c := report("ttft_p99.9=1m").Cells[0]; c.Verdict == measure.Valid || !warned(c, "few_samples") || !c.SLO.Met {
		t.Errorf("%s with %+v", c.Verdict, c.Warnings)
	}
	clitest.Run(t, "report", out, "--slo", "ttft_p50=1us", "--format", "text").
		Want(0, "missed", "No cell meets the SLO")
	clitest.Run(t, "report", out, "--slo", "ttft=1s").Want(2, `--slo: "ttft" is not a limit`)

	stored, _ := store.ReadResults(out)
	clitest.WantSame(t, "the stored run", stored, live)
	if len(server.seen()) != sent {
		t.Error("a report sent load")
	}
}

func TestReportRefusesRecordsThatAreNotWhole(t *testing.T) {
	out := filepath.Join(t.TempDir(), "run")
	url := clitest.Serve(t, clitest.Engine(t))
	cell := cellsOf(t, run(t, url, "--requests", "5", "--warmup", "0", "--out", out, "--json"))[0]
	path := filepath.Join(out, cell.Dir, store.RecordsFile)
	whole, _ := os.ReadFile(path)
	for text, message := range map[string]string{
		string(whole[:len(whole)-9]):          "it has 4, and they have 5",
		string(whole) + `{"repeat":1}` + "\n": "requests.jsonl:6: the record's repeat",
		"x\n":                                 "requests.jsonl:1: invalid character",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		clitest.Run(t, "report", out, "--slo", "e2e_p50=1s").Want(2, message)
	}
	if err := os.RemoveAll(filepath.Join(out, store.CellsDir)); err != nil {
		t.Fatal(err)
	}
	clitest.Run(t, "report", out, "--slo", "e2e_p50=1s").Want(2, "needs the whole folder")
	clitest.Run(t, "report", vllmResults(t, 1, 10), "--slo", "e2e_p50=1s").Want(2, "another tool's file")
}

// asFirstRelease takes out what the records give, but that release did not work out.
func asFirstRelease(cells []results.Cell) []results.Cell {
	for i := range cells {
		cells[i].Slowest = nil
		cells[i].Quickest = nil
	}
	return cells
}

func TestSchema1IsJudgedAgainAndKeepsItsVerdicts(t *testing.T) {
	dir, _ := filepath.Abs("testdata/schema1")
	stored := clitest.Run(t, "report", dir, "--json").Results()

	// Its plain cells had this SLO, so nothing of them may change.
	same := clitest.Run(t, "report", dir, "--slo", "ttft_p50=1s", "--json").Want(0, "keep their stored verdict")
	clitest.WantSame(t, "the plain cells", asFirstRelease(same.Results().Cells[:2]), stored.Cells[:2])
	same = clitest.Run(t, "report", dir, "--slo", "error_rate=0", "--json")
	clitest.WantSame(t, "the probes", asFirstRelease(same.Results().Cells[2:]), stored.Cells[2:])
	clitest.WantSame(t, "the search", same.Results().Searches, stored.Searches)

	strict := clitest.Run(t, "report", dir, "--slo", "ttft_p99=1us", "--json").Want(0).Results()
	for i, c := range strict.Cells {
		if c.Verdict != stored.Cells[i].Verdict || c.SLO.Met || c.SLO.Good != 0 || !warned(c, "few_samples") {
			t.Errorf("%s is %s, with %+v", c.Name, c.Verdict, c.SLO)
		}
	}
	if s := strict.Searches[0]; s.Capacity != nil || *s.Above != 3 || s.ID == stored.Searches[0].ID {
		t.Errorf("%+v", s)
	}
	clitest.Run(t, "report", dir, "--slo", "e2e_max=1m", "--format", "text").
		Want(0, "Capacity: at least concurrency 3, confirmed. The probe at concurrency 4 misses the SLO.")
}

func TestSearchesThatDifferOnlyInTheirSLOStayApart(t *testing.T) {
	document := "server: {url: " + clitest.Serve(t, clitest.Engine(t)) + "}\nworkload: {output_tokens: 2}\n" +
		"load: {search: concurrency, requests: 2}\nslo: "
	file := clitest.File(t, "plan.yaml", document+"{e2e_p50: 1m}\n---\n"+document+"{e2e_p50: 2m}")
	out := filepath.Join(t.TempDir(), "run")
	live := clitest.Run(t, "run", file, "--out", out, "--json").Want(0).Results()
	r := clitest.Run(t, "report", out, "--slo", "e2e_p50=1us", "--json").Want(0).Results()
	if len(r.Cells) != len(live.Cells) || len(r.Searches) != 2 || r.Searches[1].Capacity != nil {
		t.Errorf("%d of %d cells, and %+v", len(r.Cells), len(live.Cells), r.Searches)
	}
}
