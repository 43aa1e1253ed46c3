package compare

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

func checkSays(t *testing.T, name string, c *Comparison, outcome Outcome, says string) {
	t.Helper()
	if text := verdictsAndNotes(c); c.Outcome != outcome || !strings.Contains(text, says) {
		t.Errorf("%s: want %s and %q, got %s\n%s", name, outcome, says, c.Outcome, text)
	}
}

// withTails makes a run whose repeats have those p99 TTFTs against a limit of 200 ms. The worst is the cell's.
func withTails(tails ...float64) archive.Run {
	judged := func(tail float64) *measure.SLOResult {
		limit := measure.LimitResult{Name: "ttft_p99", Limit: 200, Value: &tail, Met: tail <= 200}
		return &measure.SLOResult{Met: limit.Met, Limits: []measure.LimitResult{limit}}
	}
	r := simulate(rand.New(rand.NewPCG(1, 1)), 1, len(tails), 0.001, 1)
	c := &r.Cells[0]
	for i, tail := range tails {
		c.Repeats[i].SLO = judged(tail)
	}
	c.SLO = judged(slices.Max(tails))
	return r
}

func TestALostSLOIsAlwaysSaid(t *testing.T) {
	const lost = "the SLO was met, and is now missed: ttft_p99 went from 18.0 ms to 657 ms, and its limit is 200 ms"
	good, bad := withTails(17, 18, 17.5, 18, 17), withTails(640, 657, 650, 630, 655)
	otherHardware := withTails(640, 657, 650)
	otherHardware.Run.Hosts[0].CPUs = 4
	onlyTPOT := usual
	onlyTPOT.Metrics = []string{"tpot_p50"}
	for name, test := range map[string]struct {
		got     *Comparison
		outcome Outcome
	}{
		"in every repeat":    {compared(t, usual, bad, good), Regression},
		"in one repeat":      {compared(t, usual, withTails(17, 18, 657, 18, 17), good), Undecided},
		"with one repeat":    {compared(t, usual, withTails(657), withTails(18)), Undecided},
		"on other hardware":  {compared(t, usual, otherHardware, good), Undecided},
		"with other metrics": {compared(t, onlyTPOT, bad, good), Pass},
		"on a second night":  {compared(t, usual, bad, good, good, good, bad), Undecided},
	} {
		checkSays(t, name, test.got, test.outcome, lost)
		if test.got.LostSLOs != 1 {
			t.Errorf("%s: %d SLOs are lost", name, test.got.LostSLOs)
		}
	}
	if c := compared(t, usual, bad, bad); c.Outcome != Pass || c.LostSLOs != 0 {
		t.Errorf("an SLO that was never met is lost:\n%s", verdictsAndNotes(c))
	}
}

func TestTheFiguresOfAnSLOAreGated(t *testing.T) {
	within := compared(t, usual, withTails(90, 91, 92), withTails(17, 18, 17.5))
	checkSays(t, "within the limit", within, Regression, "slo_ttft_p99 worse")
	across := compared(t, usual, withTails(202, 202.1, 202.2), withTails(198, 198.1, 198.2))
	checkSays(t, "just across the limit", across, Regression, "slo_ttft_p99 worse")
}

// searched makes a run of one search, with a bracket of 5%. A capacity of 0 is none.
func searched(capacity float64) archive.Run {
	params := plan.Params{"search": "rate"}
	s := results.Search{ID: params.ID(), Params: params, Key: "rate", Above: new(1.0)}
	if capacity > 0 {
		s.Capacity = &capacity
		s.Above = new(1.05 * capacity)
	}
	r := results.New(results.Run{})
	r.Searches = append(r.Searches, s)
	return archive.Run{Results: r}
}

func TestSearchesAreTreatedLikeCells(t *testing.T) {
	cellsOnly := simulate(rand.New(rand.NewPCG(1, 1)), 1, 5, 0.001, 1)
	both := searched(5)
	both.Cells = cellsOnly.Cells
	failed := searched(0)
	failed.Searches[0].Problem = "the server died"
	conversations := searched(5)
	conversations.Searches[0].Unit = results.ConversationsPerSecond
	history := []archive.Run{searched(24), searched(23), searched(25)}
	for name, test := range map[string]struct {
		got     *Comparison
		outcome Outcome
		says    string
	}{
		"the newest base lacks it": {compared(t, usual, both, searched(24), cellsOnly), Regression, "capacity worse"},
		"the newest base failed":   {compared(t, usual, searched(5), searched(24), failed), Regression, "left out"},
		"a history":                {compared(t, usual, searched(5), history...), Regression, "capacity worse"},
		"within the history":       {compared(t, usual, searched(23), history...), Pass, "capacity"},
		"none is left":             {compared(t, usual, searched(0), history...), Regression, "fell to none"},
		"missing":                  {compared(t, usual, cellsOnly, both), Undecided, "the new run lacks this search"},
		"added":                    {compared(t, usual, both, cellsOnly), Pass, "the base lacks this search"},
		"failed":                   {compared(t, usual, failed, history...), Invalid, "the server died"},
		"another unit":             {compared(t, usual, conversations, history...), Undecided, "conversations_per_s"},
	} {
		checkSays(t, name, test.got, test.outcome, test.says)
	}
}

func TestDriftingCapacitiesRaiseFewFalseFindings(t *testing.T) {
	tables := quickOrFull(300, 1000)
	rng := rand.New(rand.NewPCG(11, 12))
	night := func() archive.Run { return searched(24 * math.Exp(0.05*rng.NormFloat64())) }
	for _, runs := range []int{2, 3, 5, 20} {
		found := 0
		for range tables {
			base := make([]archive.Run, runs)
			for i := range base {
				base[i] = night()
			}
			if anyFinding(compared(t, usual, night(), base...)) {
				found++
			}
		}
		t.Logf("%d base runs: %d of %d", runs, found, tables)
		if found > tables*5/100 {
			t.Fail()
		}
	}
}

func TestDroppedRequestsCountAsErrors(t *testing.T) {
	dropping := func(requests int) archive.Run {
		r := simulate(rand.New(rand.NewPCG(1, 1)), 1, 5, 0.001, 1)
		r.Cells[0].Requests.Reconnects = requests
		return r
	}
	checkSays(t, "a tenth", compared(t, usual, dropping(100), dropping(0)), Regression, "error_rate worse")
	checkSays(t, "one", compared(t, usual, dropping(1), dropping(0)), Pass, "count as errors")
	checkSays(t, "as before", compared(t, usual, dropping(100), dropping(100)), Pass, "same")
}

func TestErrorsThatComeInBurstsAreNoFinding(t *testing.T) {
	failing := func(requests int) archive.Run {
		r := simulate(rand.New(rand.NewPCG(1, 1)), 1, 5, 0.001, 1)
		r.Cells[0].Requests.Failed = requests
		return r
	}
	base := []archive.Run{failing(0), failing(12), failing(0), failing(0), failing(11), failing(0)}
	checkSays(t, "another burst", compared(t, usual, failing(12), base...), Pass, "may be chance")
	checkSays(t, "far more", compared(t, usual, failing(200), base...), Regression, "error_rate worse")
}
