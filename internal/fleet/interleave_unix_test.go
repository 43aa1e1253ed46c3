//go:build unix

package fleet_test

import (
	"maps"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

func TestRemoteHostsAndShardsInterleave(t *testing.T) {
	for kind, test := range map[string]struct {
		host   fleet.Host
		values plan.Values
	}{
		"ssh": {newMockHost(t), plan.Values{"ssh.address": "a", "engine": "sim"}},
		"kubernetes": {&mockCluster{mockHost: newMockHost(t)}, plan.Values{
			"kubernetes": map[string]any{}, "shards": 2, "url": clitest.Serve(t, clitest.Engine(t)),
		}},
	} {
		values := plan.Values{
			"interleave": true, "repeat": 2, "concurrency": 2, "requests": []int{2, 4}, "output_tokens": 2,
		}
		maps.Copy(values, test.values)
		out := newRunDir(t)
		cells := runOn(t, kind, test.host, out, values).Cells
		together := cells[0].Interleaved.Cells == 2 && cells[0].Interleaved == cells[1].Interleaved
		if !together || cells[0].Requests.OK != 4 || cells[1].Requests.OK != 8 {
			t.Errorf("%s: %+v", kind, cells)
		}
		clitest.WantReplayable(t, out)
	}
}
