package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

func TestASearchOfTheFirstReleaseKeepsItsAnswerWhenResumed(t *testing.T) {
	out := filepath.Join(t.TempDir(), "run")
	if err := os.CopyFS(out, os.DirFS("testdata/schema1")); err != nil {
		t.Fatal(err)
	}
	here := cellsHost(t)
	editResults(t, out, func(r *results.Results) { r.Run.Hosts[0].Hardware = here })
	before, _ := store.ReadResults(out)
	planFile, _ := filepath.Abs("testdata/schema1/plan.yaml")
	url := clitest.Serve(t, clitest.Engine(t))
	r := clitest.Run(t, "run", planFile, "--url", url, "--out", out, "--json").Want(0).Results()
	clitest.WantSame(t, "the search", r.Searches, before.Searches)
	if len(r.Cells) != len(before.Cells) {
		t.Errorf("%d cells became %d", len(before.Cells), len(r.Cells))
	}
}

func TestASearchEndsAHopelessProbeAndSaysSo(t *testing.T) {
	out := filepath.Join(t.TempDir(), "run")
	p := run(t, clitest.Serve(t, clitest.Engine(t)), "--search", "concurrency", "--requests", "400",
		"--output-tokens", "1", "--slo", "ttft_p90=1us", "--out", out, "--json")
	probe := p.Wait().Want(3, "(probe 1) missed the SLO: ttft_p90 is", "it was ended early").Results().Cells[0]
	if !probe.Hopeless || probe.Requests.Sent >= 400 {
		t.Errorf("%+v", probe.Requests)
	}
	clitest.WantReplayable(t, out)
}
