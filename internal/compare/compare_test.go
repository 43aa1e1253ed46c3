package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

var usual = Options{Threshold: 0.05, Last: 20}

// simulate makes a run in which every metric of every repeat has noise of its own.
// The slowdown scales only the first cell's TTFT.
func simulate(rng *rand.Rand, cells, repeats int, noise, slowdown float64) archive.Run {
	r := results.New(results.Run{Hosts: []results.Host{{Name: "local"}}})
	r.Run.Hosts[0].CPUs = 8
	around := func(v float64) float64 { return v * math.Exp(noise*rng.NormFloat64()) }
	for i := range cells {
		ttft := 100.0
		if i == 0 {
			ttft *= slowdown
		}
		params := plan.Params{"concurrency": i, "image": "v1"}
		c := results.Cell{Name: fmt.Sprint("cell ", i), ID: params.ID(), Host: "local", Params: params}
		for range repeats {
			c.Repeats = append(c.Repeats, measure.Figures{
				Requests:   measure.Requests{OK: 1000},
				Tokens:     measure.Tokens{Input: 128e3, Output: 128e3},
				Throughput: measure.Throughput{Output: new(around(1000))},
				TTFT:       &measure.Summary{P50: around(ttft)},
				TPOT:       &measure.Summary{P50: around(20)},
			})
		}
		c.Figures = c.Repeats[0]
		c.Verdict = measure.Valid
		r.Cells = append(r.Cells, c)
	}
	return archive.Run{Results: r}
}

func compared(t *testing.T, o Options, next archive.Run, base ...archive.Run) *Comparison {
	t.Helper()
	c, err := Runs(base, []archive.Run{next}, o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestFalseAlarmsAndPower(t *testing.T) {
	const tables = 1000
	rng := rand.New(rand.NewPCG(1, 2))
	var alarms, caught int
	for range tables {
		base := simulate(rng, 20, 5, 0.03, 1)
		c := compared(t, usual, simulate(rng, 20, 5, 0.03, 1), base)
		if c.Outcome != Pass || c.Count(Better) > 0 {
			alarms++
		}
		if compared(t, usual, simulate(rng, 20, 5, 0.03, 1.15), base).Cells[0].Outcome == Regression {
			caught++
		}
	}
	t.Logf("of %d tables, %d false alarms and %d slowdowns caught", tables, alarms, caught)
	if alarms > tables*5/100 || caught < tables*90/100 {
		t.Fail()
	}
}

func TestNightToNightNoiseIsNoRegression(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	night := func(slow float64) archive.Run {
		return simulate(rng, 1, 5, 0.01, slow*math.Exp(0.05*rng.NormFloat64()))
	}
	var alarms, caught int
	for range 300 {
		var history []archive.Run
		for range 20 {
			history = append(history, night(1))
		}
		if compared(t, usual, night(1), history...).Outcome == Regression {
			alarms++
		}
		if compared(t, usual, night(1.3), history...).Outcome == Regression {
			caught++
		}
	}
	if alarms > 15 || caught < 270 {
		t.Errorf("of 300, %d false alarms and %d caught", alarms, caught)
	}
}

func TestAgainstKnownValues(t *testing.T) {
	withLogs := func(logs ...float64) spread {
		var values []float64
		for _, v := range logs {
			values = append(values, math.Exp(v))
		}
		return spreadOf(sample{values})
	}
	// Means 2 and 5 with variance 1: t is 3.674 on 4 degrees of freedom.
	test := newTTest(withLogs(1, 2, 3), withLogs(4, 5, 6))
	if got := fmt.Sprintf("%.4f %.3f", test.p(), test.margin()); got != "0.0213 2.267" {
		t.Errorf("p and the margin are %s", got)
	}

	ps := []*float64{new(0.04), new(0.01), new(0.03)}
	holm(ps)
	if got := fmt.Sprintf("%.2f %.2f %.2f", *ps[0], *ps[1], *ps[2]); got != "0.06 0.03 0.06" {
		t.Errorf("the corrected p values are %s", got)
	}

	// All 3 failures among the second 10 of 20 requests: C(10,3)/C(20,3).
	if got := fmt.Sprintf("%.4f", moreFailures(0, 10, 3, 10)); got != "0.1053" {
		t.Errorf("Fisher's p is %s", got)
	}
}

// A scenario is two like runs and the usual options, for a test to change.
type scenario struct {
	base, next archive.Run
	options    Options
}

func TestNothingPassesInSilence(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for name, test := range map[string]struct {
		outcome Outcome
		says    string
		change  func(*scenario)
	}{
		"unchanged": {Pass, "same", func(*scenario) {}},
		"small":     {Pass, "same", func(s *scenario) { s.next = simulate(rng, 2, 5, 0.001, 1.04) }},
		"faster":    {Pass, "better", func(s *scenario) { s.next = simulate(rng, 2, 5, 0.001, 0.5) }},
		"one each": {Undecided, "at least 3 a side", func(s *scenario) {
			s.base = simulate(rng, 2, 1, 0, 1)
			s.next = simulate(rng, 2, 1, 0, 2)
		}},
		"noisy": {Undecided, "repeats a side are needed", func(s *scenario) {
			s.next.Cells[0].Repeats[0].TTFT.P50 *= 4
		}},
		"missing": {Undecided, "the new run lacks", func(s *scenario) { s.next.Cells = s.next.Cells[:1] }},
		"added":   {Pass, "the base lacks", func(s *scenario) { s.base.Cells = s.base.Cells[:1] }},
		"renamed": {Undecided, "differs in image", func(s *scenario) { s.next.Cells[0].Params["image"] = "v2" }},
		"ignored": {Pass, "same", func(s *scenario) {
			s.next.Cells[0].Params["image"] = "v2"
			s.options.Ignore = []string{"image"}
		}},
		"hardware": {Undecided, "the hardware was", func(s *scenario) { s.next.Run.Hosts[0].CPUs = 4 }},
		"lengths": {Undecided, "replies had 128 tokens, and have 64", func(s *scenario) {
			s.next.Cells[0].Tokens.Output /= 2
		}},
		"bad base": {Undecided, "invalid in the base", func(s *scenario) { s.base.Cells[0].Verdict = measure.Invalid }},
		"suspect base": {Pass, "the base cell is suspect: client_lag", func(s *scenario) {
			s.base.Cells[0].Warn(measure.Warning{Verdict: measure.Suspect, Code: "client_lag"})
		}},
		"invalid": {Invalid, "it died", func(s *scenario) {
			s.next.Cells[0].Warn(measure.Warning{Verdict: measure.Invalid, Message: "it died"})
		}},
		"a failure": {Undecided, "error rate rose", func(s *scenario) { s.next.Cells[0].Requests.Failed = 1 }},
		"failures":  {Regression, "error_rate", func(s *scenario) { s.next.Cells[0].Requests.Failed = 20 }},
		"capacity": {Regression, "capacity", func(s *scenario) {
			s.base.Searches = []results.Search{{Key: "rate", Capacity: new(10.0), Above: new(10.5)}}
			s.next.Searches = []results.Search{{Key: "rate", Capacity: new(8.0), Above: new(8.4)}}
		}},
	} {
		s := scenario{base: simulate(rng, 2, 5, 0.001, 1), next: simulate(rng, 2, 5, 0.001, 1), options: usual}
		test.change(&s)
		got := compared(t, s.options, s.next, s.base)
		text := verdictsAndNotes(got)
		if got.Outcome != test.outcome || !strings.Contains(text, test.says) {
			t.Errorf("%s: %s\n%s", name, got.Outcome, text)
		}
	}
}

func verdictsAndNotes(c *Comparison) string {
	var text strings.Builder
	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			fmt.Fprintln(&text, m.Metric, m.Verdict)
		}
		fmt.Fprintln(&text, cell.Notes)
	}
	return text.String()
}

func TestOnlyKnownMetricsAreGated(t *testing.T) {
	for _, name := range []string{"ttft", "error_rate"} {
		want := `--metric: "` + name + `" is none of requests_per_s, output_tokens_per_s, total_tokens_per_s, ` +
			"goodput_per_s, items_per_s, audio_seconds_per_s, rtfx_per_request_p50 and continuity, " +
			"no latency such as ttft_p99, and no share such as accuracy"
		_, err := Runs(nil, nil, Options{Metrics: []string{name}})
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
