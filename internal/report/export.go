package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// tracked are the metrics that go to other dashboards.
var tracked = []string{
	results.RequestRate,
	results.OutputRate,
	results.Goodput,
	results.LatencyName(metric.TTFT, results.P50),
	results.LatencyName(metric.TTFT, results.P99),
	results.LatencyName(metric.TTFTFromDue, results.P99),
	results.LatencyName(metric.TPOT, results.P50),
	results.LatencyName(metric.TPOT, results.P99),
	results.LatencyName(metric.E2E, results.P50),
	results.LatencyName(metric.E2E, results.P99),
	results.ErrorRate,
}

// A trackedValue is one metric of one cell.
type trackedValue struct {
	cell   *results.Cell
	metric *results.Metric
	value  float64
}

// trackedValues leaves out probes, and all but the error rate of an invalid cell:
// a dashboard would draw their figures as if they were true.
func trackedValues(r *results.Results) []trackedValue {
	var values []trackedValue
	for i := range r.Cells {
		c := &r.Cells[i]
		if c.IsProbe() {
			continue
		}
		for _, name := range tracked {
			if c.Verdict == measure.Invalid && name != results.ErrorRate {
				continue
			}
			m := results.FindMetric(name)
			if v := m.Of(&c.Figures); v != nil {
				values = append(values, trackedValue{c, m, *v})
			}
		}
	}
	return values
}

// seriesName names a cell by all its parameters, so that its chart goes on when the plan gains another cell.
func seriesName(r *results.Results, c *results.Cell) string {
	title, _ := c.Params["title"].(string)
	name := cmp.Or(title, c.Params.Describe(c.Params.Names()))
	if r.Run.Simulated {
		return "SIMULATED " + name
	}
	return name
}

// Benchmarks writes github-action-benchmark's file for its tool customBiggerIsBetter, or customSmallerIsBetter.
func Benchmarks(w io.Writer, r *results.Results, bigger bool) error {
	type entry struct {
		Name  string  `json:"name"`
		Unit  string  `json:"unit"`
		Value float64 `json:"value"`
		Range string  `json:"range,omitempty"`
		Extra string  `json:"extra"`
	}
	entries := []entry{}
	for _, v := range trackedValues(r) {
		if v.metric.Higher != bigger {
			continue
		}
		e := entry{
			Name:  v.metric.Name + " " + seriesName(r, v.cell),
			Unit:  v.metric.Unit,
			Value: v.value,
			Extra: string(v.cell.Verdict) + fromRunText(v.cell.FromRun),
		}
		if repeats := v.cell.Samples(v.metric); len(repeats) > 1 {
			e.Range = fmt.Sprintf("± %.3g", stat.StdDev(repeats, nil))
		}
		entries = append(entries, e)
	}
	return store.EncodeJSON(w, entries)
}

// CloudWatch writes the metric data that 'aws cloudwatch put-metric-data' takes.
func CloudWatch(w io.Writer, r *results.Results) error {
	type dimension struct{ Name, Value string }
	type datum struct {
		MetricName string
		Dimensions []dimension
		Timestamp  time.Time
		Value      float64
		Unit       string
	}
	data := []datum{}
	for _, v := range trackedValues(r) {
		started := v.cell.Started
		if started.IsZero() {
			started = r.Run.Started
		}
		data = append(data, datum{
			MetricName: v.metric.Name,
			Dimensions: []dimension{
				{"Host", dimensionValue(v.cell.Host)},
				{"Cell", dimensionValue(seriesName(r, v.cell))},
			},
			Timestamp: started,
			Value:     v.value,
			Unit:      cloudWatchUnit(v.metric.Unit),
		})
	}
	return store.EncodeJSON(w, data)
}

func cloudWatchUnit(unit string) string {
	switch unit {
	case "ms":
		return "Milliseconds"
	case "%":
		return "Percent"
	case metric.RTF.Unit():
		return "None"
	}
	return "Count/Second"
}

// dimensionValue makes text what CloudWatch takes: from 1 to 1,024 characters of printable ASCII.
func dimensionValue(text string) string {
	text = strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text)
	text = strings.TrimSpace(fmt.Sprintf("%.1024s", text))
	return cmp.Or(text, "-")
}
