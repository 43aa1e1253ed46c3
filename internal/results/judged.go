package results

import (
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
)

// JudgedPrefix comes before a limit's name, in the name of the figure that the limit judges: slo_ttft_p99.
const JudgedPrefix = "slo_"

// judgedMetric returns nil unless the name is JudgedPrefix and the name of a limit on a latency.
func judgedMetric(name string) *Metric {
	limitName, judged := strings.CutPrefix(name, JudgedPrefix)
	limit, err := metric.NewLimit(limitName, 0)
	if !judged || err != nil {
		return nil
	}
	return &Metric{
		Name:   name,
		Title:  limit.Latency.Title() + " " + limit.Statistic() + " (SLO)",
		Unit:   limit.Latency.Unit(),
		Tokens: limit.Latency.CountsTokens(),
		Of:     func(f *measure.Figures) *float64 { return Judged(f, limit) },
	}
}

// Judged returns the figure that a limit bounds, which in an open loop runs from the due time.
// Figures that were not held against that limit have it only if it is one that every summary has.
func Judged(f *measure.Figures, limit metric.Limit) *float64 {
	if f.SLO != nil {
		for _, l := range f.SLO.Limits {
			if l.Name == limit.Name {
				return l.Value
			}
		}
	}
	latency := limit.Latency
	if f.E2EFromDue != nil {
		latency = latency.FromDue()
	}
	s := f.Latency(latency)
	if s == nil {
		return nil
	}
	stored := map[string]float64{"mean": s.Mean, "p50": s.P50, "p90": s.P90, "p95": s.P95, "p99": s.P99, "max": s.Max}
	if v, ok := stored[limit.Statistic()]; v > 0 || ok && latency == metric.Underrun {
		return &v
	}
	return nil
}
