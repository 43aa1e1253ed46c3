package results

import (
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// A Metric is one number of a cell, or of one of its repeats, under the name that exports and comparisons use.
type Metric struct {
	Name, Title, Unit string
	Higher            bool // more is better
	Of                func(*measure.Figures) *float64
}

// Metrics are in the order that reports show them.
var Metrics = slices.Concat(
	[]Metric{
		{"requests_per_s", "Requests", "req/s", true, func(f *measure.Figures) *float64 { return f.Throughput.Requests }},
		{"output_tokens_per_s", "Output", "tok/s", true, func(f *measure.Figures) *float64 { return f.Throughput.Output }},
		{"total_tokens_per_s", "Input and output", "tok/s", true, func(f *measure.Figures) *float64 { return f.Throughput.Total }},
		{"goodput_per_s", "Goodput", "req/s", true, func(f *measure.Figures) *float64 {
			if f.SLO == nil {
				return nil
			}
			return f.SLO.Goodput
		}},
	},
	latency("ttft", "TTFT", func(f *measure.Figures) *measure.Summary { return f.TTFT }),
	latency("tpot", "TPOT", func(f *measure.Figures) *measure.Summary { return f.TPOT }),
	latency("itl", "ITL", func(f *measure.Figures) *measure.Summary { return f.ITL }),
	latency("e2e", "End to end", func(f *measure.Figures) *measure.Summary { return f.E2E }),
	latency("ttft_from_due", "TTFT from due", func(f *measure.Figures) *measure.Summary { return f.TTFTFromDue }),
	latency("e2e_from_due", "End to end from due", func(f *measure.Figures) *measure.Summary { return f.E2EFromDue }),
	[]Metric{{"error_rate", "Errors", "%", false, func(f *measure.Figures) *float64 {
		if ended := f.Requests.OK + f.Requests.Failed; ended > 0 {
			return new(100 * float64(f.Requests.Failed) / float64(ended))
		}
		return nil
	}}},
)

func latency(name, title string, of func(*measure.Figures) *measure.Summary) (metrics []Metric) {
	for i, stat := range []string{"mean", "p50", "p90", "p99"} {
		metrics = append(metrics, Metric{name + "_" + stat, title + " " + stat, "ms", false, func(f *measure.Figures) *float64 {
			// Another tool's file may lack a statistic, which is then 0.
			if s := of(f); s != nil {
				if v := [...]float64{s.Mean, s.P50, s.P90, s.P99}[i]; v > 0 {
					return &v
				}
			}
			return nil
		}})
	}
	return metrics
}

// FindMetric returns the metric of that name, or nil.
func FindMetric(name string) *Metric {
	if i := slices.IndexFunc(Metrics, func(m Metric) bool { return m.Name == name }); i >= 0 {
		return &Metrics[i]
	}
	return nil
}

// Samples returns a metric's value in each of the cell's repeats that has it.
func (c *Cell) Samples(m *Metric) (values []float64) {
	repeats := c.Repeats
	if len(repeats) == 0 { // another tool's result
		repeats = []measure.Figures{c.Figures}
	}
	for i := range repeats {
		if v := m.Of(&repeats[i]); v != nil {
			values = append(values, *v)
		}
	}
	return values
}

// LoggedTimes returns the times from a server's own log that any of the cells has.
func LoggedTimes(cells []Cell) []telemetry.LoggedTime {
	summaries := make([]telemetry.Summary, len(cells))
	for i := range cells {
		summaries[i] = cells[i].Telemetry
	}
	return telemetry.LoggedTimes(summaries)
}
