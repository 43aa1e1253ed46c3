package tune

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/trial"
)

// slope gains from more of its first axis, and is best in the middle of its second.
var slope = world{name: "a slope", levels: []int{4, 5}, defaults: 10, capacity: func(x []float64) float64 {
	return 10 * (1 + 2*x[0]) * math.Exp(-3*square(x[1]-0.5))
}}

func tuned(t *testing.T, sim *simulation, bounds plan.Bounds) results.Tuned {
	t.Helper()
	if err := sim.tune(t, 0, bounds); err != nil {
		t.Fatal(err)
	}
	return sim.saved
}

func stepsOf(all results.Tuned, stage string) []results.Step {
	return slices.DeleteFunc(slices.Clone(all.Steps), func(s results.Step) bool { return s.Stage != stage })
}

func TestTheAnswerHasItsGainCapacityAndEdges(t *testing.T) {
	got := tuned(t, newSimulation(slope, 0), plan.Bounds{})
	best := got.Best
	if !got.Complete || !best.Checked || best.Name != "a0=13 a1=12" || got.Steps[0].Name != "the defaults" {
		t.Fatalf("%+v", best)
	}
	if best.Gain.Low > 2 || best.Gain.High < 2 || !best.Gain.Shown() {
		t.Errorf("the gain is 200%%, not %+v", best.Gain)
	}
	if capacity := *best.Search.Capacity; capacity < 24 || capacity > 32 {
		t.Errorf("the capacity is 30, not %v", capacity)
	}
	if len(best.Edges) != 1 || best.Edges["args.a0"] != "highest" {
		t.Errorf("the edges are %v", best.Edges)
	}
	if effects := got.Axes[0].Values; *effects[3].Change != 0 || *effects[2].Change > -0.1 {
		t.Errorf("a0=12 costs 22%%, not %v", *effects[2].Change)
	}
}

func TestTheCheckTakesTurnsOnNewServers(t *testing.T) {
	sim := newSimulation(slope, 0)
	got := tuned(t, sim, plan.Bounds{MaxStarts: 12})
	var order string
	for _, step := range stepsOf(got, results.StageCheck) {
		order += step.Name[:1]
	}
	if order != "taatat" && order != "attata" || sim.starts != got.Starts() || sim.starts > 12 {
		t.Errorf("the order was %s, in %d starts of which %d were counted", order, sim.starts, got.Starts())
	}
	// A server's first probe has the number that chooses its arrivals.
	arrivals := map[int]int{}
	for _, cell := range sim.started {
		arrivals[cell.Probe]++
	}
	if want := sim.starts - 3; len(arrivals) != want {
		t.Errorf("only the two turns of a round may share their arrivals: %v", arrivals)
	}
}

func TestALoserGetsTwoProbesAtMost(t *testing.T) {
	w := family(hill).world(1)
	sim := newSimulation(w, 1)
	server := serversOf(t, w.planText(0), plan.Bounds{})[0]
	var leader float64
	var losers int
	for _, step := range stepsOf(tuned(t, sim, plan.Bounds{}), results.StageExplore) {
		truth := w.truth(server.With(step.Setting))
		if truth < 0.6*leader {
			losers++
			if len(step.Probes) > 2 {
				t.Errorf("%s has %.0f against %.0f, and got %d probes", step.Name, truth, leader, len(step.Probes))
			}
		}
		leader = max(leader, truth)
	}
	if losers == 0 {
		t.Error("there was no loser")
	}
}

func TestAFasterSettingWithWrongAnswersDoesNotWin(t *testing.T) {
	sim := newSimulation(slope, 0)
	sim.wrong = func(c plan.Cell) bool { return c.Params().Text("args.a0") == "13" }
	if best := tuned(t, sim, plan.Bounds{}).Best; best.Setting["args.a0"] != "12" {
		t.Errorf("%+v", best)
	}
}

func TestAServerThatThrashesIsNotReadAtItsWorst(t *testing.T) {
	for _, capacity := range []float64{20, 40, 150} {
		w := slope
		w.defaults = capacity
		sim := newSimulation(w, 0)
		sim.thrashes = true
		if got := tuned(t, sim, plan.Bounds{MaxStarts: leastStarts}).Steps[0].Estimate; got < 0.85*capacity {
			t.Errorf("a capacity of %v was read as %v", capacity, got)
		}
	}
}

func TestDefaultsThatWinGetTheirCapacityWithinTightBounds(t *testing.T) {
	w := slope
	w.defaults = 60
	for _, starts := range []int{leastStarts, 10} {
		got := tuned(t, newSimulation(w, 0), plan.Bounds{MaxStarts: starts})
		if best := got.Best; !best.Defaults || best.Search == nil || got.Starts() > starts {
			t.Errorf("in %d of %d starts: %+v", got.Starts(), starts, best)
		}
	}
}

func TestABudgetThatIsTooShortNamesOneThatFinishes(t *testing.T) {
	sim := newSimulation(slope, 0)
	got := tuned(t, sim, plan.Bounds{Budget: 32 * time.Minute})
	_, named, _ := strings.Cut(got.Problem, "goes on from here with --budget ")
	budget, err := time.ParseDuration(named)
	if got.Complete || err != nil {
		t.Fatal(got.Problem)
	}
	got = tuned(t, sim, plan.Bounds{Budget: budget})
	if !got.Complete || !got.Best.Checked || sim.now > budget {
		t.Errorf("with %s it took %s: %s", budget, sim.now, got.Problem)
	}
}

func TestExcludedSettingsAreNeverStarted(t *testing.T) {
	sim := newSimulation(slope, 0)
	servers := serversOf(t, slope.planText(0)+"exclude: [{args: {a0: 13, a1: [11, 12, 13]}}]", plan.Bounds{})
	if err := Run(t.Context(), servers, results.Tuned{}, sim); err != nil {
		t.Fatal(err)
	}
	for _, step := range sim.saved.Steps {
		if step.Setting["args.a0"] == "13" && slices.Contains([]string{"11", "12", "13"}, step.Setting["args.a1"]) {
			t.Errorf("%s was started", step.Name)
		}
	}
	if sim.saved.Best.Name != "a0=12 a1=12" {
		t.Errorf("%+v", sim.saved.Best)
	}
}

func TestABillionSettingsAreNotExpanded(t *testing.T) {
	huge := world{levels: slices.Repeat([]int{10}, 9), defaults: 5, capacity: func(x []float64) float64 {
		return 10 + 20*x[0]
	}}
	sim := newSimulation(huge, 0)
	if got := tuned(t, sim, plan.Bounds{MaxStarts: 20}); got.Settings != 1e9 || sim.answer(t) < 25 {
		t.Errorf("%v settings, and an answer of %v", got.Settings, sim.answer(t))
	}
}

func TestDefaultsThatCrashEndNothing(t *testing.T) {
	w := slope
	w.defaults = 0
	got := tuned(t, newSimulation(w, 0), plan.Bounds{})
	if best := got.Best; got.Steps[0].Failure == "" || !best.Checked || best.Gain != nil || best.Name != "a0=13 a1=12" {
		t.Errorf("%+v", best)
	}
}

func TestWhenEverySettingFailsTheCommonestCauseIsShown(t *testing.T) {
	broken := world{levels: []int{2, 2}, capacity: func([]float64) float64 { return 0 }}
	got := tuned(t, newSimulation(broken, 0), plan.Bounds{})
	want := "Every setting failed. The commonest cause, in 5 of 5: " +
		"the server did not start: exit status 1: out of memory: 1 MiB"
	if got.Best != nil || got.Problem != want {
		t.Errorf("%+v: %s", got.Best, got.Problem)
	}
}

func TestBoundsIncludeTheCheck(t *testing.T) {
	for seed, bounds := range []plan.Bounds{
		{MaxStarts: leastStarts}, {MaxStarts: 9}, {MaxStarts: 14}, {Budget: 75 * time.Minute}, {Budget: 2 * time.Hour},
	} {
		sim := newSimulation(family(cliff).world(seed), seed)
		got := tuned(t, sim, bounds)
		late := bounds.Budget > 0 && sim.now > bounds.Budget
		if sim.starts > got.MaxStarts || late || !got.Complete {
			t.Errorf("%+v: %d starts in %s: %s", bounds, sim.starts, sim.now, got.Problem)
		}
	}
}

func TestAnInterruptedTuningGoesOn(t *testing.T) {
	bounds := plan.Bounds{MaxStarts: 14}
	whole := newSimulation(slope, 0)
	tuned(t, whole, bounds)
	for at := 1; at < whole.probes; at += 4 {
		sim := newSimulation(slope, 0)
		sim.interruptAt = at
		if err := sim.tune(t, 0, bounds); !errors.Is(err, trial.ErrInterrupted) {
			t.Fatalf("probe %d: %v", at, err)
		}
		before := sim.saved
		if before.Complete || (before.Best == nil) != (len(before.Steps) == 0) {
			t.Errorf("probe %d: after %d steps, the best so far is %+v", at, len(before.Steps), before.Best)
		}
		after := tuned(t, sim, bounds)
		for i, step := range stepsOf(before, results.StageExplore) {
			if !slices.Equal(step.Probes, after.Steps[i+1].Probes) {
				t.Errorf("probe %d: %s was not kept", at, step.Name)
			}
		}
		if !after.Complete || !after.Best.Gain.Shown() || after.Starts() > bounds.MaxStarts {
			t.Errorf("probe %d: %d starts, %+v", at, after.Starts(), after.Best)
		}
	}
}

func TestOnlyLargerBoundsGoOn(t *testing.T) {
	sim := newSimulation(family(hill).world(0), 0)
	first := tuned(t, sim, plan.Bounds{MaxStarts: 10})
	probes := sim.probes
	for _, starts := range []int{10, 11} {
		if again := tuned(t, sim, plan.Bounds{MaxStarts: starts}); sim.probes != probes || !again.Complete {
			t.Fatalf("with %d starts, it ran %d more probes", starts, sim.probes-probes)
		}
	}
	more := tuned(t, sim, plan.Bounds{MaxStarts: 35})
	explored := len(stepsOf(more, results.StageExplore)) - len(stepsOf(first, results.StageExplore))
	if explored < 5 || more.Check.From < len(first.Steps) || !more.Best.Checked || sim.starts > 35 {
		t.Errorf("it explored %d more in %d starts, and checked from step %d", explored, sim.starts, more.Check.From)
	}
}

func TestCause(t *testing.T) {
	for message, want := range map[string]string{
		"it died": "it died",
		"no start\nIts log ends:\n  loading\n  bye":                       "no start: bye",
		"no start\nIts log ends:\nraise ValueError(\nValueError: no\nbye": "no start: ValueError: no",
	} {
		if got := cause(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFasterSettingWithGarbledOrEmptyRepliesDoesNotWin(t *testing.T) {
	for _, code := range []string{"garbled_replies", "empty_replies", "output_unseen"} {
		sim := newSimulation(slope, 0)
		sim.suspect = func(c plan.Cell) string {
			if c.Params().Text("args.a0") == "13" {
				return code
			}
			return ""
		}
		if best := tuned(t, sim, plan.Bounds{}).Best; best.Setting["args.a0"] != "12" {
			t.Errorf("%s: %+v", code, best)
		}
	}
}
