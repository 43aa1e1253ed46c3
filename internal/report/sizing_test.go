package report

import (
	"io"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

// forFifty prices a cell that met its SLO at $1 an hour, for 50 requests a second.
func forFifty(c results.Cell) results.Cell {
	c = judged(c, true)
	c.Flags = []string{"--url", "http://h", "--stream=false", "--concurrency", "4", "--slo", "e2e_p99=1s"}
	c.Price(cost.Price{PerHour: 1}, 50)
	return c
}

func checkSizing(t *testing.T, r *results.Results, want string, settled bool) {
	t.Helper()
	a := Answers(r)[0]
	if !strings.HasSuffix(a.Sentence, "50 requests a second would take "+want) || settled != (a.Command == "") {
		t.Errorf("got %q and the command %q, want %q", a.Sentence, a.Command, want)
	}
}

func TestAClosedLoopGivesALowerBoundAndTheCommandThatSettlesIt(t *testing.T) {
	r := runOf(forFifty(cellAt(4, 39)))
	checkSizing(t, r, "at least 2 machines and $2.00 an hour.", false)
	const command = "inferbench run --url http://h --stream=false --slo e2e_p99=1s " +
		"--usd-per-hour 1 --target-rate 50 --search rate\n"
	for _, text := range []string{tableOf(r), written(t, func(w io.Writer) error { return Markdown(w, r) })} {
		if !strings.Contains(text, command) {
			t.Errorf("the command is not in:\n%s", text)
		}
	}
	burst := forFifty(with(cellAt(4, 39), "rate", "inf"))
	checkSizing(t, runOf(burst), "at least 2 machines and $2.00 an hour.", false)
}

func TestAnOpenLoopOutranksAClosedOne(t *testing.T) {
	lucky := forFifty(with(cellAt(5, 25), "rate", 20.0))
	checkSizing(t, runOf(forFifty(cellAt(4, 39)), lucky), "3 machines and $3.00 an hour, going by c5.", false)
}

func TestAnOpenLoopWhoseQueueGrewShowsNoRate(t *testing.T) {
	c := warned(with(cellAt(5, 39), "rate", 60.0), measure.Suspect, "queue_growing", "it grew")
	c.Flags = []string{"--rate", "60"}
	c.Price(cost.Price{}, 50)
	checkSizing(t, runOf(c), "at least 2 machines.", false)
}

func TestASearchSizesByItsCapacity(t *testing.T) {
	r := runOf(forFifty(cellAt(4, 39)), forFifty(probe(with(cellAt(5, 26), "rate", 26.0))))
	r.Searches = []results.Search{{Key: "rate", Capacity: new(20.0), Cell: "id5", Probes: []string{"id5"}}}
	r.PriceProbes()
	checkSizing(t, r, "3 machines and $3.00 an hour, going by c5.", true)
}

func TestTheTargetGoesToWhatServesItForTheLeast(t *testing.T) {
	large := with(cellAt(1, 1000), "host", "large")
	large.Price(cost.Price{PerHour: 10}, 50)
	byToken := cellAt(2, 5)
	byToken.Price(cost.Price{Output: 0.1}, 50) // 50 requests of 100 tokens a second are 18 million tokens an hour.
	checkSizing(t, runOf(large, byToken), "$1.80 an hour, going by c2.", true)
}

func TestOneOpenLoopSettlesOnlyATargetFarBelowIt(t *testing.T) {
	checkSizing(t, runOf(forFifty(with(cellAt(5, 52), "rate", 52.0))), "1 machine and $1.00 an hour.", false)
	checkSizing(t, runOf(forFifty(with(cellAt(5, 120), "rate", 120.0))), "1 machine and $1.00 an hour.", true)
}

func TestSizingSaysWhenItsCapacityMayNotHold(t *testing.T) {
	for want, s := range map[string]results.Search{
		"from the first release": {},
		"is not confirmed":       {Interval: &results.Interval{}, Unconfirmed: true},
		"":                       {Interval: &results.Interval{Low: 20}},
	} {
		r := runOf(forFifty(probe(with(cellAt(5, 20), "rate", 20.0))))
		s.Key, s.Capacity, s.Cell, s.Probes = "rate", new(20.0), "id5", []string{"id5"}
		r.Searches = []results.Search{s}
		r.PriceProbes()
		caveats := strings.Join(Answers(r)[0].Caveats, "\n")
		if !strings.Contains(caveats, want) || (want == "") != (caveats == "") {
			t.Errorf("want %q, got %q", want, caveats)
		}
	}
}
