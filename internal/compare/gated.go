package compare

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/results"
)

// defaultGates has the candidates for throughput, for the wait and for the pace of tokens, the best first.
// Only one of each is gated, because every further test makes all of them weaker.
var defaultGates = [][]string{
	{results.ItemRate, results.AudioRate, results.OutputRate, results.RequestRate},
	{
		results.LatencyName(metric.TTFAFromDue, results.P50),
		results.LatencyName(metric.TTFA, results.P50),
		results.LatencyName(metric.TTFTFromDue, results.P50),
		results.LatencyName(metric.TTFT, results.P50),
		results.LatencyName(metric.TTFT, results.Mean),
		results.LatencyName(metric.E2EFromDue, results.P50),
		results.LatencyName(metric.E2E, results.P50),
		results.LatencyName(metric.E2E, results.Mean),
	},
	{
		results.LatencyName(metric.TPOT, results.P50),
		results.LatencyName(metric.TPOT, results.Mean),
		results.LatencyName(metric.RTF, results.P50),
	},
}

// gatedIn returns the metrics that were asked for. By default they are the first of each default gate that a cell has,
// and the figures that its SLO judges.
// It takes the default gates from the base, and the SLO from the new cell if that has one.
func (o Options) gatedIn(base, next *results.Cell) []string {
	if o.Metrics != nil {
		return withoutScores(o.Metrics)
	}
	var names []string
	for _, candidates := range o.gates() {
		for _, name := range candidates {
			if v := results.FindMetric(name).Of(&base.Figures); v != nil && *v > 0 {
				names = append(names, name)
				break
			}
		}
	}
	if slo := cmp.Or(next.SLO, base.SLO).Asked(); slo != nil {
		for _, limit := range slo.Limits {
			names = append(names, results.JudgedPrefix+limit.Name)
		}
	}
	return names
}

// checkMetrics refuses an unknown metric, and the error rate, which is always gated by a test of its own.
func (o Options) checkMetrics() error {
	for _, name := range withoutScores(o.Metrics) {
		if results.FindMetric(name) == nil || name == results.ErrorRate {
			return fmt.Errorf("--metric: %q is none of %s, no latency such as ttft_p99, and no share such as accuracy",
				name, throughputNames())
		}
	}
	return nil
}

// throughputNames lists the metrics that are neither a latency nor the error rate.
func throughputNames() string {
	var names []string
	for _, m := range results.Metrics {
		if m.Higher {
			names = append(names, m.Name)
		}
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
