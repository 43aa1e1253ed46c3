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

// simulate makes a run in which every metric of every repeat has noise of its own. Slow scales the first cell's TTFT alone.
func simulate(rng *rand.Rand, cells, repeats int, noise, slow float64) archive.Run {
	r := results.New(results.Run{Hosts: []results.Host{{Name: "local"}}})
	r.Run.Hosts[0].CPUs = 8
	around := func(v float64) float64 { return v * math.Exp(noise*rng.NormFloat64()) }
	for i := range cells {
		c := results.Cell{Name: fmt.Sprint("cell ", i), Host: "local", Params: plan.Params{"concurrency": i, "image": "v1"}}
		for range repeats {
			c.Repeats = append(c.Repeats, measure.Figures{
				Requests: measure.Requests{OK: 1000}, Tokens: measure.Tokens{Input: 128e3, Output: 128e3},
				Throughput: measure.Throughput{Output: new(around(1000))},
				TTFT:       &measure.Summary{P50: around(100 * slow)}, TPOT: &measure.Summary{P50: around(20)},
			})
		}
		c.ID, c.Figures, c.Verdict, slow = c.Params.ID(), c.Repeats[0], measure.Valid, 1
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
	if t.Logf("of %d tables, %d false alarms and %d slowdowns caught", tables, alarms, caught); alarms > tables*5/100 || caught < tables*90/100 {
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
	exp := func(logs ...float64) (s []float64) {
		for _, v := range logs {
			s = append(s, math.Exp(v))
		}
		return s
	}
	// Means 2 and 5 with variance 1: t is 3.674 on 4 degrees of freedom.
	d := differ(spreadOf(sample{exp(1, 2, 3)}), spreadOf(sample{exp(4, 5, 6)}))
	ps := []*float64{new(0.04), new(0.01), new(0.03)}
	holm(ps)
	// All 3 failures among the second 10 of 20 requests: C(10,3)/C(20,3).
	if got := fmt.Sprintf("%.4f %.3f %.2f %.2f %.2f %.4f", d.p(), d.margin(), *ps[0], *ps[1], *ps[2], moreFailures(0, 10, 3, 10)); got != "0.0213 2.267 0.06 0.03 0.06 0.1053" {
		t.Error(got)
	}
}

func TestNothingPassesInSilence(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for name, c := range map[string]struct {
		change  func(base, next *archive.Run, o *Options)
		outcome Outcome
		say     string
	}{
		"unchanged": {func(_, _ *archive.Run, _ *Options) {}, Pass, "same"},
		"small":     {func(_, n *archive.Run, _ *Options) { *n = simulate(rng, 2, 5, 0.001, 1.04) }, Pass, "same"},
		"faster":    {func(_, n *archive.Run, _ *Options) { *n = simulate(rng, 2, 5, 0.001, 0.5) }, Pass, "better"},
		"one each":  {func(b, n *archive.Run, _ *Options) { *b, *n = simulate(rng, 2, 1, 0, 1), simulate(rng, 2, 1, 0, 2) }, Undecided, "at least 3 a side"},
		"noisy": {func(_, n *archive.Run, _ *Options) {
			n.Cells[0].Repeats[0].TTFT.P50 *= 4
		}, Undecided, "repeats a side are needed"},
		"missing":  {func(_, n *archive.Run, _ *Options) { n.Cells = n.Cells[:1] }, Undecided, "the new run lacks"},
		"added":    {func(b, _ *archive.Run, _ *Options) { b.Cells = b.Cells[:1] }, Pass, "the base lacks"},
		"renamed":  {func(_, n *archive.Run, _ *Options) { n.Cells[0].Params["image"] = "v2" }, Undecided, "differs in image"},
		"ignored":  {func(_, n *archive.Run, o *Options) { n.Cells[0].Params["image"], o.Ignore = "v2", []string{"image"} }, Pass, "same"},
		"hardware": {func(_, n *archive.Run, _ *Options) { n.Run.Hosts[0].CPUs = 4 }, Undecided, "the hardware was"},
		"lengths":  {func(_, n *archive.Run, _ *Options) { n.Cells[0].Tokens.Output /= 2 }, Undecided, "replies had 128 tokens, and have 64"},
		"bad base": {func(b, _ *archive.Run, _ *Options) { b.Cells[0].Verdict = measure.Invalid }, Undecided, "invalid in the base"},
		"invalid": {func(_, n *archive.Run, _ *Options) {
			n.Cells[0].Warn(measure.Warning{Verdict: measure.Invalid, Message: "it died"})
		}, Invalid, "it died"},
		"a failure": {func(_, n *archive.Run, _ *Options) { n.Cells[0].Requests.Failed = 1 }, Undecided, "error rate rose"},
		"failures":  {func(_, n *archive.Run, _ *Options) { n.Cells[0].Requests.Failed = 20 }, Regression, "error_rate"},
		"capacity": {func(b, n *archive.Run, _ *Options) {
			b.Searches = []results.Search{{Key: "rate", Capacity: new(10.0), Above: new(10.5)}}
			n.Searches = []results.Search{{Key: "rate", Capacity: new(8.0), Above: new(8.4)}}
		}, Regression, "capacity"},
	} {
		base, next, o := simulate(rng, 2, 5, 0.001, 1), simulate(rng, 2, 5, 0.001, 1), usual
		c.change(&base, &next, &o)
		got := compared(t, o, next, base)
		var text strings.Builder
		for _, cell := range got.Cells {
			for _, m := range cell.Metrics {
				fmt.Fprintln(&text, m.Metric, m.Verdict)
			}
			fmt.Fprintln(&text, cell.Notes)
		}
		if got.Outcome != c.outcome || !strings.Contains(text.String(), c.say) {
			t.Errorf("%s: %s\n%s", name, got.Outcome, &text)
		}
	}
}

func TestOnlyKnownMetricsAreGated(t *testing.T) {
	for _, name := range []string{"ttft", "error_rate"} {
		want := `--metric: "` + name + `" is none of requests_per_s, output_tokens_per_s, total_tokens_per_s ` +
			"and goodput_per_s, and no latency such as ttft_p99"
		_, err := Runs(nil, nil, Options{Metrics: []string{name}})
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
