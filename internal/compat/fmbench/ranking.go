package fmbench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/term"
)

const rankingHeader = "| Rank | Host | Experiment | Concurrency | $ per 10,000 requests | Latency p95 (s) " +
	"| Requests a minute | Output tokens | Misses | Verdict | Accuracy (model-labelled) |\n" +
	"|--:|---|---|--:|--:|--:|--:|--:|---|---|--:|\n"

func (r row) invalid() bool { return r.Verdict == measure.Invalid || r.Requests.OK == 0 }

// missedBudgets names the budgets of the row's config that it misses. A figure that is unknown counts as a miss.
func (r row) missedBudgets() []string {
	if r.invalid() {
		return []string{"invalid"}
	}
	b := r.benchmark.budgets
	var missed []string
	if r.errorRate() > b.errorRate {
		missed = append(missed, "errors")
	}
	latency := stats(r.E2E).P95 / 1e3
	if math.IsNaN(latency) || latency > b.maxLatency() {
		missed = append(missed, "latency")
	}
	usd := r.usdPerRequest()
	switch {
	case math.IsNaN(usd):
		missed = append(missed, "no price")
	case 10_000*usd > b.cost:
		missed = append(missed, "cost")
	}
	return missed
}

// compareRows orders rows from best to worst: by the fewest budgets missed, then by the lowest cost,
// then by the highest throughput.
func compareRows(a, b row) int {
	misses := func(r row) int {
		if r.invalid() {
			return math.MaxInt
		}
		return len(r.missedBudgets())
	}
	cost := func(r row) float64 {
		usd := r.usdPerRequest()
		if math.IsNaN(usd) {
			return math.Inf(1)
		}
		return usd
	}
	return cmp.Or(
		cmp.Compare(misses(a), misses(b)),
		cmp.Compare(cost(a), cost(b)),
		cmp.Compare(orNaN(b.Throughput.Requests), orNaN(a.Throughput.Requests)),
	)
}

// ranking returns Markdown with a table for each payload of interest.
func ranking(rows []row) string {
	var out strings.Builder
	for _, payload := range payloadsOfInterest(rows) {
		fmt.Fprintf(&out, "## %s, by cost within the budgets\n\n", payload)
		out.WriteString(rankingHeader)
		for i, r := range bestRows(rows, payload) {
			fmt.Fprintf(&out, "| %s |\n", strings.Join(r.rankingFields(i+1), " | "))
		}
		out.WriteString("\n")
	}
	return out.String() + priceList(rows)
}

// priceList returns Markdown that says where each price is from.
func priceList(rows []row) string {
	var lines []string
	for _, r := range rows {
		line := term.Clean(fmt.Sprintf("- %s: %s", cmp.Or(r.instanceType, r.Host), r.Cost.Price.Origin()))
		if r.Cost.Price.Source != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if lines == nil {
		return ""
	}
	return "## Where the prices are from\n\n" + strings.Join(lines, "\n") + "\n\n"
}

// accuracy returns the share of replies that were judged right, or nothing.
func (r row) accuracy() string {
	if r.Quality == nil || r.Quality.Accuracy == nil {
		return ""
	}
	return fmt.Sprintf("%.1f%%", 100**r.Quality.Accuracy)
}

// payloadsOfInterest returns the payloads that match their config's dataset_of_interest.
// A config that has no such payload is ranked on all that it has.
func payloadsOfInterest(rows []row) []string {
	ofInterest := func(r row) bool { return strings.Contains(r.payload, r.benchmark.datasetOfInterest) }
	hasMatch := map[*Benchmark]bool{}
	for _, r := range rows {
		if ofInterest(r) {
			hasMatch[r.benchmark] = true
		}
	}
	var payloads []string
	for _, r := range rows {
		ranked := ofInterest(r) || !hasMatch[r.benchmark]
		if ranked && !slices.Contains(payloads, r.payload) {
			payloads = append(payloads, r.payload)
		}
	}
	return payloads
}

// bestRows returns, for one payload, the best row of each experiment on each host. The best of all comes first.
func bestRows(rows []row, payload string) []row {
	candidates := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.payload != payload })
	slices.SortStableFunc(candidates, compareRows)
	var best []row
	for _, r := range candidates {
		// Names may repeat, so an experiment is known by its node in the config.
		sameExperiment := func(other row) bool { return other.Host == r.Host && other.Node == r.Node }
		if !slices.ContainsFunc(best, sameExperiment) {
			best = append(best, r)
		}
	}
	return best
}

// rankingFields returns the row's line of the table. A row that misses a budget is listed without its rank.
func (r row) rankingFields(position int) []string {
	missed := r.missedBudgets()
	var rank string
	if missed == nil {
		rank = fmt.Sprint(position)
	}
	figure := func(v float64) string {
		if math.IsNaN(v) {
			return ""
		}
		return term.Number(v)
	}
	return []string{
		rank,
		r.Host,
		term.Clean(r.name),
		r.Params.Text("concurrency"),
		figure(10_000 * r.usdPerRequest()),
		figure(stats(r.E2E).P95 / 1e3),
		figure(60 * orNaN(r.Throughput.Requests)),
		figure(stats(r.Tokens.OutputPerRequest).Mean),
		strings.Join(missed, ", "),
		string(r.Verdict),
		r.accuracy(),
	}
}
