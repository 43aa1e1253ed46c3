package results

import (
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// A Metric is one number of a cell, or of one of its repeats, under the name that exports and comparisons use.
type Metric struct {
	Name, Title, Unit string
	// Short is the title for a narrow column. It is empty where Title is short enough.
	Short string
	// Higher says that more is better.
	Higher bool
	// Tokens says that the metric is only as exact as the count of tokens.
	Tokens bool
	// Rare says that only some protocols have it, so that exports leave it out where no cell does.
	Rare bool
	// Of returns nil where the figures lack the metric.
	Of func(*measure.Figures) *float64
}

// The names of the metrics that are not latencies.
const (
	RequestRate = "requests_per_s"
	OutputRate  = "output_tokens_per_s"
	TotalRate   = "total_tokens_per_s"
	Goodput     = "goodput_per_s"
	ErrorRate   = metric.ErrorRate
)

// Metrics are in the order that reports show them. A line here, or a latency in metric.Exported,
// puts a new metric in the CSV, the HTML report and its dashboard, and compare's --metric.
var Metrics = slices.Concat(
	[]Metric{
		{Name: RequestRate, Title: "Requests", Unit: "req/s", Higher: true, Of: requestRate},
		{Name: OutputRate, Title: "Output", Unit: "tok/s", Higher: true, Tokens: true, Of: outputRate},
		{Name: TotalRate, Title: "Input and output", Unit: "tok/s", Higher: true, Tokens: true, Of: totalRate},
		{Name: Goodput, Title: "Goodput", Unit: "req/s", Higher: true, Of: goodput},
	},
	latencyMetrics(),
	mediaMetrics(),
	[]Metric{{Name: ErrorRate, Title: "Errors", Unit: "%", Of: errorPercent}},
)

func requestRate(f *measure.Figures) *float64 { return f.Throughput.Requests }
func outputRate(f *measure.Figures) *float64  { return f.Throughput.Output }
func totalRate(f *measure.Figures) *float64   { return f.Throughput.Total }

func goodput(f *measure.Figures) *float64 {
	if f.SLO == nil {
		return nil
	}
	return f.SLO.Goodput
}

func errorPercent(f *measure.Figures) *float64 {
	ended := f.Requests.OK + f.Requests.Failed
	if ended <= 0 {
		return nil
	}
	return new(100 * float64(f.Requests.Failed) / float64(ended))
}

// A Statistic is one number of a latency's summary.
type Statistic struct {
	Name string
	Of   func(*measure.Summary) float64
}

// The statistics that reports show.
var (
	Mean = Statistic{"mean", func(s *measure.Summary) float64 { return s.Mean }}
	P50  = Statistic{"p50", func(s *measure.Summary) float64 { return s.P50 }}
	P90  = Statistic{"p90", func(s *measure.Summary) float64 { return s.P90 }}
	P99  = Statistic{"p99", func(s *measure.Summary) float64 { return s.P99 }}

	Statistics = []Statistic{Mean, P50, P90, P99}
)

// LatencyName returns the name of the metric that is one statistic of a latency, such as "ttft_p99".
func LatencyName(l metric.Latency, s Statistic) string { return l.Name() + "_" + s.Name }

func latencyMetrics() []Metric {
	var metrics []Metric
	for _, l := range metric.Exported {
		for _, s := range Statistics {
			metrics = append(metrics, latencyMetric(l, s))
		}
	}
	return metrics
}

func latencyMetric(l metric.Latency, s Statistic) Metric {
	return Metric{
		Name:   LatencyName(l, s),
		Title:  l.Title() + " " + s.Name,
		Short:  l.Short() + " " + s.Name,
		Unit:   l.Unit(),
		Tokens: l.CountsTokens(),
		Of: func(f *measure.Figures) *float64 {
			summary := f.Latency(l)
			// Another tool's file may lack a statistic, which is then 0.
			if summary != nil && (s.Of(summary) > 0 || l == metric.Underrun) {
				return new(s.Of(summary))
			}
			return nil
		},
	}
}

// FindMetric returns the metric of that name, or nil.
func FindMetric(name string) *Metric {
	for i := range Metrics {
		if Metrics[i].Name == name {
			return &Metrics[i]
		}
	}
	return judgedMetric(name)
}

// Samples returns a metric's value in each of the cell's repeats that has it.
func (c *Cell) Samples(m *Metric) []float64 {
	repeats := c.Repeats
	if len(repeats) == 0 { // Another tool's result has no repeats.
		repeats = []measure.Figures{c.Figures}
	}
	var values []float64
	for i := range repeats {
		if v := m.Of(&repeats[i]); v != nil {
			values = append(values, *v)
		}
	}
	return values
}

// LatencyLimits returns each limit on a latency that any of the cells was held against.
// Their Max is not set, since the cells may differ in it: see Cell.Limit.
func LatencyLimits(cells []Cell) []metric.Limit {
	var limits []metric.Limit
	seen := map[string]bool{}
	for i := range cells {
		for _, judged := range cells[i].limits() {
			if seen[judged.Name] {
				continue
			}
			seen[judged.Name] = true
			limit, err := metric.NewLimit(judged.Name, 0)
			if err == nil { // The error rate is not a latency.
				limits = append(limits, limit)
			}
		}
	}
	return limits
}

// Limit returns how the cell did against the limit of that name, or the zero value if it had no such limit.
func (c *Cell) Limit(name string) measure.LimitResult {
	for _, l := range c.limits() {
		if l.Name == name {
			return l
		}
	}
	return measure.LimitResult{}
}

func (c *Cell) limits() []measure.LimitResult {
	if c.SLO == nil {
		return nil
	}
	return c.SLO.Limits
}

// LoggedTimes returns the times from a server's own log that any of the cells has.
func LoggedTimes(cells []Cell) []telemetry.LoggedTime {
	summaries := make([]telemetry.Summary, len(cells))
	for i := range cells {
		summaries[i] = cells[i].Telemetry
	}
	return telemetry.LoggedTimes(summaries)
}
