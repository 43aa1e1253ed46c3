package cli_test

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
)

func TestEachStageHasTheRequestsThatWereDueInIt(t *testing.T) {
	t.Parallel()
	url := clitest.Serve(t, clitest.Engine(t))
	series := clitest.File(t, "rates.csv", "time_s,qps\n0,20\n0.2,20\n0.2,0\n0.3,0\n0.7,100\n")
	for _, load := range [][]string{{"--stages", "20:200ms,0:100ms,0..100:400ms"}, {"--rate-series", series}} {
		out := filepath.Join(t.TempDir(), "run")
		flags := []string{"--arrival", "even", "--repeat", "2", "--out", out, "--json", "--mix", `{"name":"a"}`}
		cell := cellsOf(t, run(t, url, append(flags, load...)...))[0]
		var sent, inClass int
		var got []int
		for _, stage := range cell.Stages {
			got = append(got, stage.Requests.Sent)
			sent += stage.Requests.Sent
			inClass += stage.Classes[0].Requests.Sent
		}
		// A client that is starved of CPU gives up on the last requests.
		wrong := cell.Requests.Unsent == 0 && !slices.Equal(got, []int{8, 0, 40})
		if wrong || sent != cell.Requests.Sent || inClass != sent {
			t.Errorf("%s: the stages had %v of %+v", load, got, cell.Requests)
		}
		clitest.WantReplayable(t, out)
		clitest.Run(t, "report", out, "--format", "text").Want(0, "By stage", "0.3..0.7")
	}
}

func TestTheSeedChoosesTheRequestsToCancel(t *testing.T) {
	t.Parallel()
	cancelledBy := func(flags string) []int {
		var hungUp atomic.Int64
		engine := clitest.Engine(t)
		url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			engine.ServeHTTP(w, r)
			if r.Context().Err() != nil {
				hungUp.Add(1)
			}
		}))
		out := filepath.Join(t.TempDir(), "run")
		args := []string{"run", "--url", url, "--out", out}
		const fixed = "--json --requests 40 --output-tokens 400 --cancel-rate 0.5 --cancel-after 1ms --slo e2e_p50=1m "
		cell := cellsOf(t, clitest.Command(t, append(args, strings.Fields(fixed+flags)...)...))[0]
		var indexes []int
		for _, r := range records(t, filepath.Join(out, cell.Dir)) {
			if r.OnPurpose {
				indexes = append(indexes, r.Index)
			}
		}
		r := cell.Requests
		if r.Failed != 0 || r.OnPurpose != len(indexes) || r.OnPurpose < 10 || r.OK < 10 || !cell.SLO.Met {
			t.Errorf("%+v", r)
		}
		if warned(cell, "other_traffic") || warned(cell, "work_missing") || !warned(cell, "cancelled_on_purpose") {
			t.Errorf("%+v", cell.Warnings)
		}
		clitest.Await(t, "the server to see the client go", func() bool { return hungUp.Load() > 0 })
		clitest.WantReplayable(t, out)
		return slices.Sorted(slices.Values(indexes))
	}
	first := cancelledBy("--concurrency 40")
	clitest.WantSame(t, "under another load", cancelledBy("--rate 1000 --warmup 0"), first)
	if slices.Equal(cancelledBy("--concurrency 40 --seed 1"), first) {
		t.Error("another seed chose the same")
	}
}

func TestACellThatCancelsEverythingSaysSo(t *testing.T) {
	t.Parallel()
	url := clitest.Serve(t, clitest.Engine(t))
	clitest.Run(t, "run", "--url", url, "--requests", "2", "--warmup", "0", "--output-tokens", "20000",
		"--cancel-rate", "1").Want(0, "suspect", "none is left to give a figure")
}
