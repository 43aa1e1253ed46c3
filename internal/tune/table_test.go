package tune

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/search"
	"github.com/inferbench/inferbench/internal/trial"
)

var tableSeeds = flag.Int("table", 0, "print the tables of docs/tune.md, from this many seeds")

// seeds returns how many runs a test makes: a few, unless the tables are asked for.
func seeds(few int) int {
	if *tableSeeds > 0 {
		return *tableSeeds
	}
	return few
}

// firstSeed keeps the tables' runs apart from those that the method was developed on.
var firstSeed = flag.Int("first", 1000, "the first seed")

// A score adds up the runs on one family.
type score struct {
	// near counts the runs that came within 5% of the best, and fair those within 10%.
	runs, near, fair int
	// covered counts the gains that were shown, and whose interval has the true gain.
	shown, covered      int
	starts, loadMinutes float64
	// random counts the runs in which a random search of as many starts came as near, and searchMinutes is the load
	// of one full search.
	random        int
	searchMinutes float64
	settings      int
	name          string
}

func scoreOf(t *testing.T, f family, runs int) score {
	s := score{runs: runs}
	for seed := *firstSeed; seed < *firstSeed+runs; seed++ {
		w := f.world(seed)
		all := w.all()
		best := slices.Max(all)
		s.name, s.settings = w.name, len(all)
		sim := newSimulation(w, seed)
		if err := sim.tune(t, seed, plan.Bounds{}); err != nil {
			t.Fatal(err)
		}
		if sim.starts > usualStarts || sim.starts != sim.saved.Starts() {
			t.Errorf("%s, seed %d: %d starts, of which %d were counted", w.name, seed, sim.starts, sim.saved.Starts())
		}
		found := sim.answer(t)
		if found >= 0.95*best {
			s.near++
		}
		if found >= 0.9*best {
			s.fair++
		}
		gain, truth := sim.saved.Best.Gain, found/w.defaults-1
		if gain.Shown() {
			s.shown++
		}
		if gain.Shown() && gain.Low <= truth && truth <= gain.High {
			s.covered++
		}
		s.starts += float64(sim.starts) / float64(runs)
		s.loadMinutes += sim.loaded.Minutes() / float64(runs)
		if *tableSeeds > 0 {
			s.addRandom(t, sim, all)
		}
	}
	return s
}

// addRandom takes the best of 40 settings at random. It is flattered: each is measured with no error but its start's.
// The load of a full search is that of the real one, on the defaults.
func (s *score) addRandom(t *testing.T, sim *simulation, all []float64) {
	var chosen, seen float64
	for _, i := range sim.rng.Perm(len(all))[:usualStarts] {
		if measured := all[i] * math.Exp(startNoise*sim.rng.NormFloat64()); measured > seen {
			chosen, seen = all[i], measured
		}
	}
	if chosen >= 0.95*slices.Max(all) {
		s.random++
	}
	sim.loaded = 0
	cell := sim.started[0]
	cell.Load.Rate = 1
	if _, err := search.Capacity(t.Context(), cell, &visit{lab: sim, trial: trial.Trial{Cell: cell}}); err != nil {
		t.Fatal(err)
	}
	working := len(slices.DeleteFunc(slices.Clone(all), func(capacity float64) bool { return capacity == 0 }))
	s.searchMinutes += sim.loaded.Minutes() * float64(working) / float64(len(all)) / float64(s.runs)
}

func (s score) String() string {
	percent := func(n int) float64 { return 100 * float64(n) / float64(s.runs) }
	return fmt.Sprintf("| %s | %d | %.0f%% | %.0f%% | %d of %d | %.0f | %.1f h | %.0f%% | %.1f h | %.0f h |",
		s.name, s.settings, percent(s.near), percent(s.fair), s.covered, s.shown, s.starts, s.loadMinutes/60,
		percent(s.random), usualStarts*s.searchMinutes/60, float64(s.settings)*s.searchMinutes/60)
}

// wantNear prints a row for each family, and wants that share of all their runs within 5% of the best.
func wantNear(t *testing.T, all []family, share float64) {
	var near, runs int
	for _, f := range all {
		s := scoreOf(t, f, seeds(2))
		t.Log(s)
		near += s.near
		runs += s.runs
	}
	if float64(near) < share*float64(runs) {
		t.Errorf("only %d of %d runs came within 5%% of the best", near, runs)
	}
}

func TestTableOfFamilies(t *testing.T) { wantNear(t, families, 0.7) }

func TestTableOfFamiliesKeptAside(t *testing.T) { wantNear(t, keptAside, 0.5) }

func TestTableOfGoodDefaults(t *testing.T) { wantNear(t, []family{goodDefaults}, 0.5) }

// Every second run is on a machine that gets 5% faster an hour, which flatters whatever is measured later.
func TestTableOfFalseGains(t *testing.T) {
	runs := max(6, 4**tableSeeds)
	var claimed int
	for seed := *firstSeed; seed < *firstSeed+runs; seed++ {
		sim := newSimulation(flat, seed)
		sim.drift = 0.05 * float64(seed%2)
		if err := sim.tune(t, seed, plan.Bounds{}); err != nil {
			t.Fatal(err)
		}
		if !sim.saved.Best.Defaults {
			claimed++
		}
	}
	t.Logf("a gain was claimed in %d of %d runs", claimed, runs)
	if claimed > runs/20 {
		t.Error("that is over 5%")
	}
}
