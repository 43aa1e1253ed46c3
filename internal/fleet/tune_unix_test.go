//go:build unix

package fleet_test

import (
	"testing"

	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

const twoPricedHosts = `
hosts:
  - {name: dear, ssh: {address: a}, usd_per_hour: 1000}
  - {name: cheap, ssh: {address: b}, usd_per_hour: 1}
server: {engine: sim, args: {max-batch: [0, 1, 2, 4, 8, 16]}}
workload: {input_tokens: 8, output_tokens: 2}
load: {offline: true, requests: 2, warmup: 0}`

func tuneOn(t *testing.T, hosts map[string]*mockHost, out string, maxStarts int) *results.Results {
	t.Helper()
	documents, err := yamlfile.Parse("p.yaml", []byte(twoPricedHosts))
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.FromFile("p.yaml", documents)
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[string]fleet.Kind{"ssh": func(h plan.Host, _ string) fleet.Host { return hosts[h.Name] }}
	o := campaign.Options{Out: out, Confirm: yes, Watcher: silentWatcher{}, Kinds: kinds}
	c, err := campaign.PrepareTuning(t.Context(), p, plan.Bounds{MaxStarts: maxStarts}, o)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	r, err := c.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for name, h := range hosts {
		if len(h.homes) > 0 {
			t.Errorf("%s was not given back", name)
		}
	}
	return r
}

func TestEachHostIsTunedWhereItRunsAndTheCheapestWins(t *testing.T) {
	hosts := map[string]*mockHost{"dear": newMockHost(t), "cheap": newMockHost(t)}
	out := newRunDir(t)
	first := tuneOn(t, hosts, out, 9)
	if !first.Run.Complete || first.Tuning.Host != "cheap" || len(first.Tuning.Hosts) != 2 {
		t.Fatalf("%+v", first.Tuning)
	}
	for _, h := range first.Tuning.Hosts {
		if !h.Best.Checked || h.Best.USDPerThousand == nil || first.Cell(h.Best.Cell).Host != h.Host {
			t.Errorf("%s: %+v", h.Host, h.Best)
		}
	}

	tuneOn(t, hosts, out, 9)
	if hosts["dear"].launches != 1 {
		t.Error("a tuning that had ended launched a machine")
	}

	more := tuneOn(t, hosts, out, 18)
	for _, h := range more.Tuning.Hosts {
		kept := more.Cell(h.Steps[0].Cell).Started.Equal(first.Cell(h.Steps[0].Cell).Started)
		if !kept || h.Check.From < 8 || h.Starts() > 18 || !h.Complete {
			t.Errorf("%s did not go on from its first tuning: %+v", h.Host, h)
		}
	}
	clitest.WantReplayable(t, out)
}
