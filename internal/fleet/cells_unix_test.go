//go:build unix

package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/torchserve/torchtest"
)

func TestRemoteCellsWithAKeyFileShareTheirServer(t *testing.T) {
	out := newRunDir(t)
	r := runOn(t, "ssh", newMockHost(t), out, plan.Values{
		"ssh.address": "a", "engine": "sim", "api_key_file": clitest.File(t, "key", "the-key\n"),
		"output_tokens": 2, "requests": []int{1, 2, 3},
	})
	for _, c := range r.Cells {
		// A server that is started again gets another port.
		if c.Requests.OK == 0 || !slices.Equal(c.Server.Command, r.Cells[0].Server.Command) {
			t.Errorf("%s ran on %q: %+v", c.Name, c.Server.Command, c.Warnings)
		}
	}
	clitest.WantReplayable(t, out)
}

func TestARemoteHostResumesOnlyOnLikeHardware(t *testing.T) {
	out := newRunDir(t)
	values := plan.Values{"ssh.address": "a", "engine": "sim", "output_tokens": 2, "requests": []int{1, 2}}
	first := runOn(t, "ssh", newMockHost(t), out, values)
	cpus := first.Run.Hosts[0].CPUs
	// The run was cut short before its second cell, on a machine with that many CPUs.
	resume := func(had int) *results.Results {
		first.Run.Complete = false
		first.Run.Hosts[0].Done = false
		first.Run.Hosts[0].CPUs = had
		if err := (&store.Folder{Dir: out}).SaveJSON(store.ResultsFile, first); err != nil {
			t.Fatal(err)
		}
		if err := os.RemoveAll(filepath.Join(out, first.Cells[1].Dir)); err != nil {
			t.Fatal(err)
		}
		return runOn(t, "ssh", newMockHost(t), out, values)
	}
	r := resume(999)
	if r.Run.Hosts[0].CPUs != 999 || !strings.Contains(fmt.Sprint(r.Cells[1].Warnings), "999 CPUs, and now has") {
		t.Errorf("%+v, with %+v", r.Run.Hosts, r.Cells[1].Warnings)
	}
	values["slo"] = map[string]string{"e2e_p50": "1m"}
	r = resume(cpus)
	keptFirstCell := r.Cells[0].Started.Equal(first.Cells[0].Started)
	if !r.Run.Complete || !keptFirstCell || !r.Cells[0].SLO.Met || !r.Cells[1].SLO.Met {
		t.Errorf("%+v", r)
	}
	clitest.WantReplayable(t, out)
}

func TestShardsRegisterATorchServeModelOnceACell(t *testing.T) {
	s := torchtest.Serve(t, torchtest.Options{Refuse: "bad.mar"})
	out := newRunDir(t)
	r := runOn(t, "kubernetes", &mockCluster{mockHost: newMockHost(t)}, out, plan.Values{
		"kubernetes": map[string]any{}, "shards": 2, "concurrency": 2, "requests": 6, "repeat": 2,
		"url": s.URL, "model": []string{"m.mar", "bad.mar"}, "body": clitest.File(t, "in.jpg", "x"),
		"torchserve.management_url": s.ManagementURL, "torchserve.key_file": s.KeyFile,
	})
	if c := r.Cells[0]; c.Requests != (measure.Requests{Sent: 12, OK: 12, Warmup: 4}) || c.Shards.Count != 2 {
		t.Errorf("%+v, %+v", c.Requests, c.Warnings)
	}
	if c := r.Cells[1]; !c.HasWarning("not_run") || !firstWarningSays(c, torchtest.Refusal) {
		t.Errorf("%+v", c.Warnings)
	}
	var methods []string
	for _, call := range torchtest.Calls(s.Folder) {
		methods = append(methods, strings.Fields(call)[0])
	}
	if !slices.Equal(methods, []string{"POST", "DELETE", "POST", "DELETE"}) {
		t.Errorf("the server was asked %q", torchtest.Calls(s.Folder))
	}
	clitest.WantReplayable(t, out)
}
