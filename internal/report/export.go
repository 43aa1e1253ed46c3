package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// Inert keeps a spreadsheet from taking text as a formula.
func Inert(text string) string {
	if _, err := strconv.ParseFloat(text, 64); err != nil && strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r") == 0 {
		return "'" + text
	}
	return text
}

// CSV writes a row for each cell of each run. A missing figure is empty.
func CSV(w io.Writer, runs []archive.Run) error {
	union, times := plan.Params{}, loggedTimes(runs)
	for _, r := range runs {
		for _, c := range r.Cells {
			maps.Copy(union, c.Params)
		}
	}
	delete(union, "host")
	params, out := union.Names(), csv.NewWriter(w)
	write := func(row []string) {
		for i := range row {
			row[i] = Inert(row[i])
		}
		_ = out.Write(row) // Error has it
	}
	header := slices.Concat(strings.Fields("started label simulated cell host"), params, strings.Fields("verdict warnings slo_met ok failed"))
	for _, m := range results.Metrics {
		header = append(header, m.Name+map[string]string{"ms": "_ms", "%": "_percent"}[m.Unit])
	}
	header = append(header, strings.Fields("usd_per_million_output_tokens usd_per_million_total_tokens usd_per_thousand_requests joules_per_output_token")...)
	for _, logged := range times {
		stem := logged.Stem()
		header = append(header, stem+"_mean_ms", stem+"_p50_ms", stem+"_p90_ms", stem+"_p99_ms")
	}
	write(append(header, "first_error"))
	for _, r := range runs {
		for _, c := range r.Cells {
			write(csvRow(r, &c, params, times))
		}
	}
	out.Flush()
	return out.Error()
}

// loggedTimes returns the server's own times that some cell has.
func loggedTimes(runs []archive.Run) []telemetry.LoggedTime {
	var cells []results.Cell
	for _, r := range runs {
		cells = append(cells, r.Cells...)
	}
	return results.LoggedTimes(cells)
}

func csvRow(r archive.Run, c *results.Cell, params []string, times []telemetry.LoggedTime) []string {
	row := []string{r.Run.Started.UTC().Format(time.RFC3339), r.Run.Label, strconv.FormatBool(r.Run.Simulated), c.Name, c.Host}
	for _, name := range params {
		row = append(row, c.Params.Text(name))
	}
	var codes []string
	for _, w := range c.Warnings {
		codes = append(codes, w.Code)
	}
	var met, failure string
	if c.SLO != nil {
		met = strconv.FormatBool(c.SLO.Met)
	}
	if len(c.Errors) > 0 {
		failure = c.Errors[0].Message
	}
	row = append(row, string(c.Verdict), strings.Join(codes, " "), met, strconv.Itoa(c.Requests.OK), strconv.Itoa(c.Requests.Failed))
	var figures []*float64
	for _, m := range results.Metrics {
		figures = append(figures, m.Of(&c.Figures))
	}
	figures = append(figures, c.Cost.MillionOutput, c.Cost.MillionTotal, c.Cost.Thousand, c.JoulesPerOutputToken)
	for _, logged := range times {
		t := c.Telemetry[logged.Name]
		figures = append(figures, t.Mean, t.P50, t.P90, t.P99)
	}
	for _, v := range figures {
		if row = append(row, ""); v != nil {
			row[len(row)-1] = plan.Format(*v)
		}
	}
	return append(row, failure)
}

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

// eachTracked leaves out invalid cells and probes: a dashboard would draw their figures as if they were true.
func eachTracked(r *results.Results, do func(c *results.Cell, m *results.Metric, value float64)) {
	for i := range r.Cells {
		for _, name := range tracked {
			c, m := &r.Cells[i], results.FindMetric(name)
			if v := m.Of(&c.Figures); v != nil && !c.IsProbe() && (c.Verdict != measure.Invalid || name == results.ErrorRate) {
				do(c, m, *v)
			}
		}
	}
}

// series names a cell by all its parameters, so that its chart goes on when the plan gains another cell.
func series(r *results.Results, c *results.Cell) string {
	title, _ := c.Params["title"].(string)
	return pick(r.Run.Simulated, "SIMULATED ", "") + cmp.Or(title, c.Params.Describe(c.Params.Names()))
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
	eachTracked(r, func(c *results.Cell, m *results.Metric, value float64) {
		e := entry{Name: m.Name + " " + series(r, c), Unit: m.Unit, Value: value, Extra: string(c.Verdict)}
		if repeats := c.Samples(m); len(repeats) > 1 {
			e.Range = fmt.Sprintf("± %.3g", stat.StdDev(repeats, nil))
		}
		if m.Higher == bigger {
			entries = append(entries, e)
		}
	})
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
	// A dimension is up to 1,024 characters of printable ASCII.
	printable := func(text string) string {
		text = strings.Map(func(r rune) rune { return pick(r < ' ' || r > '~', '?', r) }, text)
		return cmp.Or(strings.TrimSpace(fmt.Sprintf("%.1024s", text)), "-")
	}
	data := []datum{}
	eachTracked(r, func(c *results.Cell, m *results.Metric, value float64) {
		unit := cmp.Or(map[string]string{"ms": "Milliseconds", "%": "Percent"}[m.Unit], "Count/Second")
		at := pick(c.Started.IsZero(), r.Run.Started, c.Started)
		data = append(data, datum{m.Name, []dimension{{"Host", printable(c.Host)}, {"Cell", printable(series(r, c))}}, at, value, unit})
	})
	return store.EncodeJSON(w, data)
}
