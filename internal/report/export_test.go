package report

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

func decoded[T any](t *testing.T, text string) T {
	t.Helper()
	var v T
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

func checkJSON(t *testing.T, got, want string) {
	t.Helper()
	if !reflect.DeepEqual(decoded[any](t, got), decoded[any](t, want)) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func benchmarksOf(t *testing.T, r *results.Results, bigger bool) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return Benchmarks(w, r, bigger) })
}

func cloudWatchOf(t *testing.T, r *results.Results) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return CloudWatch(w, r) })
}

func TestBenchmarksWhereBiggerIsBetter(t *testing.T) {
	c := streamed(cellAt(1, 10))
	c.Repeats = []measure.Figures{cellAt(1, 8).Figures, cellAt(1, 10).Figures, cellAt(1, 12).Figures}
	r := runOf(c, invalid(cellAt(2, 20)), probe(cellAt(3, 30)))
	checkJSON(t, benchmarksOf(t, r, true), `[
		{"name": "requests_per_s model=m concurrency=1",
		 "unit": "req/s", "value": 10, "range": "± 2", "extra": "valid"},
		{"name": "output_tokens_per_s model=m concurrency=1",
		 "unit": "tok/s", "value": 1000, "range": "± 200", "extra": "valid"}]`)
	checkJSON(t, benchmarksOf(t, runOf(), true), `[]`)
}

func TestBenchmarksWhereSmallerIsBetter(t *testing.T) {
	open := with(streamed(cellAt(1, 10)), "title", "open")
	open.TTFTFromDue = summary(45)
	open.E2EFromDue = summary(805)
	failing := invalid(with(streamed(cellAt(2, 20)), "title", "failing"))
	failing.Requests = measure.Requests{OK: 75, Failed: 25}
	r := runOf(open, failing)
	r.Run.Simulated = true
	checkJSON(t, benchmarksOf(t, r, false), `[
		{"name": "ttft_p50 SIMULATED open", "unit": "ms", "value": 40, "extra": "valid"},
		{"name": "ttft_p99 SIMULATED open", "unit": "ms", "value": 80, "extra": "valid"},
		{"name": "ttft_from_due_p99 SIMULATED open", "unit": "ms", "value": 90, "extra": "valid"},
		{"name": "tpot_p50 SIMULATED open", "unit": "ms", "value": 8, "extra": "valid"},
		{"name": "tpot_p99 SIMULATED open", "unit": "ms", "value": 16, "extra": "valid"},
		{"name": "e2e_p50 SIMULATED open", "unit": "ms", "value": 800, "extra": "valid"},
		{"name": "e2e_p99 SIMULATED open", "unit": "ms", "value": 1600, "extra": "valid"},
		{"name": "error_rate SIMULATED open", "unit": "%", "value": 0, "extra": "valid"},
		{"name": "error_rate SIMULATED failing", "unit": "%", "value": 25, "extra": "invalid"}]`)
}

func TestCloudWatch(t *testing.T) {
	a := with(cellAt(1, 10), "title", "café\n")
	a.Throughput.Output = nil
	a.E2E = &measure.Summary{P50: 800}
	a.Started = time.Date(2026, 3, 1, 2, 5, 0, 0, time.UTC)
	b := invalid(with(cellAt(2, 20), "title", strings.Repeat("x", 1025)))
	b.Host = " "
	r := runOf(a, b)
	r.Run.Started = time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)

	const ofA = `"Timestamp": "2026-03-01T02:05:00Z",
		"Dimensions": [{"Name": "Host", "Value": "local"}, {"Name": "Cell", "Value": "caf??"}]`
	ofB := `"Timestamp": "2026-03-01T02:00:00Z",
		"Dimensions": [{"Name": "Host", "Value": "-"}, {"Name": "Cell", "Value": "` + strings.Repeat("x", 1024) + `"}]`
	checkJSON(t, cloudWatchOf(t, r), `[
		{"MetricName": "requests_per_s", "Value": 10, "Unit": "Count/Second", `+ofA+`},
		{"MetricName": "e2e_p50", "Value": 800, "Unit": "Milliseconds", `+ofA+`},
		{"MetricName": "error_rate", "Value": 0, "Unit": "Percent", `+ofA+`},
		{"MetricName": "error_rate", "Value": 0, "Unit": "Percent", `+ofB+`}]`)
	checkJSON(t, cloudWatchOf(t, runOf()), `[]`)
}
