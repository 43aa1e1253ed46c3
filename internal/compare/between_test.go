package compare

import (
	"fmt"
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

// A neighbour comes and goes at random, and slows the machine while it is there.
type neighbour struct {
	rng *rand.Rand
	// stay is how many repeats it stays, or stays away, on average.
	stay, slowdown float64
	there          bool
	left           float64
}

// during returns how much slower the next repeat is for it.
func (n *neighbour) during() float64 {
	var shared float64
	for rest := 1.0; rest > 0; {
		if n.left == 0 {
			n.there = !n.there
			n.left = n.stay * n.rng.ExpFloat64()
		}
		step := min(rest, n.left)
		if n.there {
			shared += step
		}
		rest -= step
		n.left -= step
	}
	return 1 + shared*(n.slowdown-1)
}

func oneRunOf(params ...plan.Params) archive.Run {
	r := results.New(results.Run{Plan: "p", Complete: true})
	for i, p := range params {
		c := results.Cell{Name: p.Describe(p.Names()), ID: p.ID(), Index: i, Params: p}
		c.Interleaved = results.Interleaving{ID: "together", Cells: len(params)}
		c.Verdict = measure.Valid
		r.Cells = append(r.Cells, c)
	}
	return archive.Run{Results: r}
}

// addRepeat gives each of a cell's metrics that slowdown, and noise of its own.
func addRepeat(c *results.Cell, rng *rand.Rand, slowdown, noise float64) {
	slow := func() float64 { return slowdown * math.Exp(noise*rng.NormFloat64()) }
	c.Figures = measure.Figures{
		Requests:   measure.Requests{OK: 100},
		Throughput: measure.Throughput{Output: new(1000 / slow())},
		TTFT:       &measure.Summary{P50: 100 * slow()},
		TPOT:       &measure.Summary{P50: 20 * slow()},
	}
	c.Repeats = append(c.Repeats, c.Figures)
}

// beside measures two images beside the neighbour, with 2% of noise: interleaved, or else one after the other.
func beside(n neighbour, repeats int, interleaved bool, slowdown float64) archive.Run {
	n.there = n.rng.IntN(2) == 0
	r := oneRunOf(plan.Params{"image": "old"}, plan.Params{"image": "new"})
	for turn := range 2 * repeats {
		side := int("ABBABAAB"[turn%8] - 'A')
		if !interleaved {
			side = turn / repeats
			r.Cells[side].Interleaved = results.Interleaving{}
		}
		addRepeat(&r.Cells[side], n.rng, n.during()*[]float64{1, slowdown}[side], 0.02)
	}
	return r
}

func between(t *testing.T, r archive.Run, key string) *Comparison {
	t.Helper()
	c, err := Between(r, key, usual)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestBetweenBesideANeighbour(t *testing.T) {
	const tables = 1000
	for _, test := range []struct {
		stay, slowdown float64
		repeats        int
		leastCaught    int
	}{
		{10, 1, 4, 980}, {10, 1.5, 8, 820}, {10, 1.5, 12, 930}, {1, 1.5, 12, 220},
	} {
		n := neighbour{rng: rand.New(rand.NewPCG(7, 8)), stay: test.stay, slowdown: test.slowdown}
		var findings, alarms, undecided, caught, alarmsInBlocks int
		for range tables {
			c := between(t, beside(n, test.repeats, true, 1), "image")
			findings += min(1, c.Count(Worse)+c.Count(Better))
			alarms += min(1, c.Count(Worse))
			if c.Outcome == Undecided {
				undecided++
			}
			caught += min(1, between(t, beside(n, test.repeats, true, 1.1), "image").Count(Worse))
			alarmsInBlocks += min(1, between(t, beside(n, test.repeats, false, 1), "image").Count(Worse))
		}
		t.Logf("%+v: %d false alarms (%d without interleaving), %d false findings, %d undecided; %d slowdowns caught",
			test, alarms, alarmsInBlocks, findings, undecided, caught)
		if findings > tables*5/100 || caught < test.leastCaught {
			t.Fail()
		}
	}
}

func TestTrimmedTestAgainstKnownValues(t *testing.T) {
	var pairs []pair
	for _, change := range []float64{-50, 1, 2, 3, 4, 5, 90} {
		pairs = append(pairs, pair{next: change})
	}
	// 1, 1, 2, 3, 4, 5, 5 have squares of 18 about their mean, and 5 are kept: the error is √(18 ÷ 20).
	test := newTrimmedTest(pairs)
	if got := fmt.Sprintf("%.0f %.4f %.0f", test.change, test.se, test.df); got != "3 0.9487 4" {
		t.Errorf("the change, its error and the degrees of freedom are %s", got)
	}
}

// steady makes a run of 8 rounds in which only the cells that are named are slower, by a fifth.
func steady(slower string, params ...plan.Params) archive.Run {
	rng := rand.New(rand.NewPCG(9, 10))
	r := oneRunOf(params...)
	for i := range r.Cells {
		slowdown := 1.0
		if strings.Contains(r.Cells[i].Name, slower) {
			slowdown = 1.2
		}
		for range 8 {
			addRepeat(&r.Cells[i], rng, slowdown, 0.001)
		}
	}
	return r
}

func TestBetweenMatchesCellsToTheirBase(t *testing.T) {
	named := func(name, image string, concurrency int) plan.Params {
		return plan.Params{"server": name, "image": image, "concurrency": concurrency}
	}
	servers := []plan.Params{named("z", "v1", 1), named("z", "v1", 8), named("a", "v2", 1), named("a", "v2", 8)}
	three := []plan.Params{{"command": "c"}, {"command": "b"}, {"command": "a"}}
	flag := []plan.Params{{"engine": "vllm"}, {"engine": "vllm", "args.eager": true}}
	for _, test := range []struct {
		cells       []plan.Params
		key, slower string
		base, want  string
	}{
		{servers, "server", "v2 concurrency=8", "server=z image=v1", "pass regression"},
		{servers, "url", "v2", "server=z image=v1", "regression regression"},
		{servers, "image", "v1", "image=v1 server=z", "pass pass"},
		{servers, "concurrency", "v1 concurrency=8", "concurrency=1", "regression pass"},
		{three, "command", "=a", "command=c", "pass regression"},
		{flag, "args.eager", "eager", "args.eager=(not set)", "regression"},
		{flag, "args", "eager", "args.eager=(not set)", "regression"},
		// Another load is never taken for a part of the server.
		{[]plan.Params{servers[0], servers[3]}, "server", "v2", "server=z image=v1", "pass undecided"},
	} {
		c := between(t, steady(test.slower, test.cells...), test.key)
		var outcomes []string
		for _, cell := range c.Cells {
			outcomes = append(outcomes, string(cell.Outcome))
		}
		if got := strings.Join(outcomes, " "); got != test.want || c.Base != test.base {
			t.Errorf("between %s, with %s slower: %s, against %s", test.key, test.slower, got, c.Base)
		}
	}
	_, err := Between(steady("", servers...), "model", usual)
	if err == nil || !strings.Contains(err.Error(), "not differ in model, but in server, image, concurrency") {
		t.Error(err)
	}
}

func TestBetweenSaysWhatItRestsOn(t *testing.T) {
	for says, test := range map[string]struct {
		outcome Outcome
		change  func(r archive.Run, base, next *results.Cell)
	}{
		"not complete": {Undecided, func(r archive.Run, _, _ *results.Cell) { r.Run.Complete = false }},
		"not interleaved": {Pass, func(_ archive.Run, _, next *results.Cell) {
			next.Interleaved.ID = "later"
		}},
		"too few pairs": {Undecided, func(_ archive.Run, base, _ *results.Cell) { base.Repeats = base.Repeats[:2] }},
		"invalid in the base": {Undecided, func(_ archive.Run, base, _ *results.Cell) {
			base.Verdict = measure.Invalid
		}},
		"much worse in a few rounds": {Pass, func(_ archive.Run, _, next *results.Cell) {
			next.Repeats[0].TTFT.P50 *= 10
		}},
	} {
		r := steady("neither", plan.Params{"image": "old"}, plan.Params{"image": "new"})
		test.change(r, &r.Cells[0], &r.Cells[1])
		c := between(t, r, "image")
		if text := verdictsAndNotes(c); c.Outcome != test.outcome || !strings.Contains(text, says) {
			t.Errorf("%s: %s\n%s", says, c.Outcome, text)
		}
	}
}

func TestARepeatWithoutAFigureShiftsNoPair(t *testing.T) {
	r := steady("neither", plan.Params{"image": "old"}, plan.Params{"image": "new"})
	for _, c := range r.Cells {
		for i := range c.Repeats {
			c.Repeats[i].TTFT.P50 *= float64(1 + i)
		}
	}
	r.Cells[1].Repeats[0].TTFT = nil
	metrics := between(t, r, "image").Cells[0].Metrics
	ttft := metrics[slices.IndexFunc(metrics, func(m *Change) bool { return strings.HasPrefix(m.Metric, "ttft") })]
	if ttft.Verdict != Same || ttft.Repeats != [2]int{7, 7} {
		t.Errorf("%+v", ttft)
	}
}
