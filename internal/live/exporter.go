package live

import (
	"cmp"
	"maps"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/trial"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("inferbench_"+name, help, append([]string{"cell", "id"}, labels...), nil)
}

var (
	requestsTotal = describe("requests_total", "Measured requests that have ended.", "outcome")
	errorsTotal   = describe("errors_total", "Measured requests that failed.", "kind")
	tokensTotal   = describe("tokens_total", "Tokens of the measured requests that succeeded.", "direction")
	latencyTotal  = describe("latency_seconds", "Latencies of the measured requests that succeeded.", "latency")

	inFlight      = describe("requests_in_flight", "Requests that have been sent and have not ended.", "sender")
	recentLatency = describe("recent_latency_seconds", "A statistic of the latest requests.", "sender", "statistic")
	latencyLimit  = describe("latency_limit_seconds", "The SLO's limit on that statistic.", "sender", "statistic")

	cellVerdict = describe("cell_verdict", "1 for the verdict of a cell that has ended.", "verdict")
	cellMet     = describe("cell_slo_met", "Whether a cell that has ended met its SLO.")
)

// summed are the latencies that each request has one of.
var summed = []metric.Latency{metric.TTFT, metric.TPOT, metric.E2E, metric.TTFTFromDue, metric.E2EFromDue}

// An exporter is a Listener that Prometheus's client collects from.
type exporter struct {
	mu    sync.Mutex
	cells map[string]*exportedCell // by ID
	live  map[sender]trial.Status
}

// A sender is a machine that sends load.
type sender struct {
	host  string
	shard int
}

// An exportedCell has the latest status of each of its repeats on each machine, and then its result.
type exportedCell struct {
	name   string
	parts  map[part]trial.Status
	result *results.Cell
}

type part struct {
	sender
	repeat int
}

func newExporter() *exporter {
	return &exporter{cells: map[string]*exportedCell{}, live: map[sender]trial.Status{}}
}

func (e *exporter) cell(id, name string) *exportedCell {
	if e.cells[id] == nil {
		e.cells[id] = &exportedCell{name: name, parts: map[part]trial.Status{}}
	}
	return e.cells[id]
}

// Status implements Listener.
func (e *exporter) Status(s trial.Status) {
	e.mu.Lock()
	defer e.mu.Unlock()
	from := sender{s.Host, s.Shard}
	e.cell(s.CellID, s.Cell).parts[part{from, s.Repeat}] = s
	e.live[from] = s
	if s.Ended {
		delete(e.live, from)
	}
}

// Finished implements Listener.
func (e *exporter) Finished(c results.Cell) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cell(c.ID, c.Name).result = &c
	maps.DeleteFunc(e.live, func(_ sender, s trial.Status) bool { return s.CellID == c.ID })
}

// Describe implements prometheus.Collector. Which figures there are is not known ahead.
func (e *exporter) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (e *exporter) Collect(metrics chan<- prometheus.Metric) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for id, c := range e.cells {
		c.collect(series{metrics, c.name, id})
	}
	for _, s := range e.live {
		collectLive(series{metrics, s.Cell, s.CellID}, s)
	}
}

// A series takes the figures of one cell.
type series struct {
	metrics  chan<- prometheus.Metric
	cell, id string
}

// labels makes the text valid, since the client panics at any other.
func (s series) labels(more []string) []string {
	labels := append([]string{s.cell, s.id}, more...)
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "?")
	}
	return labels
}

func (s series) count(d *prometheus.Desc, value float64, labels ...string) {
	s.metrics <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, value, s.labels(labels)...)
}

func (s series) gauge(d *prometheus.Desc, value float64, labels ...string) {
	s.metrics <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, s.labels(labels)...)
}

func collectLive(to series, s trial.Status) {
	from := cmp.Or(source(s), plan.LocalHost)
	to.gauge(inFlight, float64(s.InFlight), from)
	for _, r := range s.Recent {
		if metric.UnitOf(r.Name) != "ms" {
			continue
		}
		to.gauge(recentLatency, r.Value/1e3, from, r.Name)
		if r.Limit > 0 {
			to.gauge(latencyLimit, r.Limit/1e3, from, r.Name)
		}
	}
}

func (c *exportedCell) collect(to series) {
	totals, errors := c.totals()
	to.count(requestsTotal, float64(totals.OK), "ok")
	to.count(requestsTotal, float64(totals.Failed), "failed")
	to.count(requestsTotal, float64(totals.Cancelled), "cancelled")
	to.count(tokensTotal, float64(totals.Input), "input")
	to.count(tokensTotal, float64(totals.Output), "output")
	for kind, count := range errors {
		to.count(errorsTotal, float64(count), kind)
	}
	for _, latency := range summed {
		if sum := totals.Latencies[latency]; sum.Count > 0 {
			labels := to.labels([]string{latency.Name()})
			to.metrics <- prometheus.MustNewConstSummary(latencyTotal, uint64(sum.Count), sum.MS/1e3, nil, labels...)
		}
	}
	if c.result == nil {
		return
	}
	to.gauge(cellVerdict, 1, string(c.result.Verdict))
	if slo := c.result.SLO; slo != nil && slo.Met {
		to.gauge(cellMet, 1)
	} else if slo != nil {
		to.gauge(cellMet, 0)
	}
}

// totals are those of the result once there is one, since the last news of a remote repeat may never have come.
func (c *exportedCell) totals() (trial.Totals, map[string]int) {
	var totals trial.Totals
	errors := map[string]int{}
	for _, s := range c.parts {
		totals.Add(s.Totals)
		for kind, count := range s.Errors {
			errors[kind] += count
		}
	}
	r := c.result
	if r == nil {
		return totals, errors
	}
	totals.OK, totals.Failed, totals.Cancelled = r.Requests.OK, r.Requests.Failed, r.Requests.Cancelled
	totals.Input, totals.Output = max(0, int64(r.Tokens.Input)), max(0, int64(r.Tokens.Output))
	for _, latency := range summed {
		// A sum made from a rounded mean could fall a little, which Prometheus would take for a restart.
		if s := r.Latency(latency); s != nil && s.Count != totals.Latencies[latency].Count {
			totals.Latencies[latency] = trial.LatencySum{Count: s.Count, MS: s.Mean * float64(s.Count)}
		}
	}
	clear(errors)
	for _, e := range r.Errors {
		errors[e.Kind] += e.Count
	}
	return totals, errors
}
