package report

import (
	"io"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/term"
)

func regression() *compare.Comparison {
	same := &compare.Change{
		Metric: "requests_per_s", Unit: "req/s", Base: 10, New: 10.1, Repeats: [2]int{5, 5},
		Change: new(0.01), Within: &[2]float64{-0.02, 0.04}, P: new(0.5), Verdict: compare.Same,
	}
	worse := &compare.Change{
		Metric: "ttft_p50", Unit: "ms", Base: 40, New: 50, Repeats: [2]int{5, 5},
		Change: new(0.25), Within: &[2]float64{0.2, 0.3}, P: new(0.0004), Verdict: compare.Worse,
	}
	failing := &compare.Change{Metric: "error_rate", Unit: "%", New: 1, Verdict: compare.Inconclusive, Needed: 3}
	return &compare.Comparison{Outcome: compare.Regression, Threshold: 0.05, Cells: []*compare.Cell{
		{Name: "a", Outcome: compare.Pass, Metrics: []*compare.Change{same}, Notes: []string{"noisy"}},
		{Name: "b", Outcome: compare.Regression, Metrics: []*compare.Change{worse, failing}, Notes: []string{"noisy"}},
	}}
}

func TestComparison(t *testing.T) {
	checkText(t, printed(func(s term.Screen) { Comparison(s, regression()) }), `
cell  metric          base   new  change     95% interval       p    n  verdict
a     requests_per_s  10.0  10.1   +1.0%    -2.0 to +4.0%   0.500  5+5  same
b     ttft_p50 ms     40.0  50.0  +25.0%  +20.0 to +30.0%  <0.001  5+5  worse
      error_rate %       0  1.00       -                -       -    -  inconclusive (needs n=3)

a and 1 more: noisy
Regression: 1 worse, 0 better, 1 the same and 1 inconclusive, at a threshold of 5%.
`)
	empty := &compare.Comparison{Outcome: compare.Undecided, Threshold: 0.025}
	checkText(t, printed(func(s term.Screen) { Comparison(s, empty) }),
		"Undecided: 0 worse, 0 better, 0 the same and 0 inconclusive, at a threshold of 2.5%.\n")
}

func TestComparisonMarkdownLeadsWithWhatDidNotPass(t *testing.T) {
	checkText(t, written(t, func(w io.Writer) error { return ComparisonMarkdown(w, regression()) }), `
**Regression: 1 worse, 0 better, 1 the same and 1 inconclusive, at a threshold of 5%.**

- b and 1 more: noisy

| cell | metric | base | new | change | 95% interval | p | n | verdict |
| :-- | :-- | --: | --: | --: | --: | --: | --: | :-- |
| b | ttft_p50 ms | 40.0 | 50.0 | **+25.0%** | +20.0 to +30.0% | \<0.001 | 5+5 | **worse** |
|  | error_rate % | 0 | 1.00 | - | - | - | - | inconclusive (needs n=3) |
| a | requests_per_s | 10.0 | 10.1 | +1.0% | -2.0 to +4.0% | 0.500 | 5+5 | same |
`)
}

func TestTheConclusionSaysThatAnSLOIsLost(t *testing.T) {
	for outcome, want := range map[compare.Outcome]string{
		compare.Pass:       "No regression in the gated metrics, but the SLO is lost in 1 cell: ",
		compare.Regression: "Regression, and the SLO is lost in 1 cell: ",
	} {
		if got := Conclusion(&compare.Comparison{Outcome: outcome, LostSLOs: 1}); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheConclusionNamesNoThresholdForQualityAlone(t *testing.T) {
	cell := &compare.Cell{Metrics: []*compare.Change{{Metric: "accuracy", Verdict: compare.Same}}}
	c := &compare.Comparison{Outcome: compare.Pass, Threshold: 0.05, Cells: []*compare.Cell{cell}}
	checkText(t, Conclusion(c), "No regression: 0 worse, 0 better, 1 the same and 0 inconclusive.")
}
