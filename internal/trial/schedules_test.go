package trial

import (
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
)

func TestEachSeedProbeAndRepeatHasItsOwnArrivals(t *testing.T) {
	secondArrivals := func(seed, probe, repeat int) [2]time.Duration {
		cell := plan.Default()
		cell.Load.Rate = 1
		cell.Seed, cell.Probe = seed, probe
		warmup, measured := schedules(cell, repeat, nil)
		warmup()
		measured()
		return [2]time.Duration{warmup(), measured()}
	}
	seen := map[time.Duration]bool{}
	for i := range 27 {
		seed, probe, repeat := i/9, i/3%3, i%3
		times := secondArrivals(seed, probe, repeat)
		if times != secondArrivals(seed, probe, repeat) {
			t.Errorf("repeat %d of probe %d differs between two runs of seed %d", repeat, probe, seed)
		}
		seen[times[0]], seen[times[1]] = true, true
	}
	if len(seen) != 2*27 {
		t.Errorf("27 repeats and their warm-ups have only %d streams of arrivals", len(seen))
	}
}
