package report

import (
	"encoding/csv"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// csvOf returns the header of the runs' CSV, and each row's values by their column.
func csvOf(t *testing.T, all ...*results.Results) (header string, rows []map[string]string) {
	t.Helper()
	var runs []archive.Run
	for _, r := range all {
		runs = append(runs, archive.Run{Results: r})
	}
	text := written(t, func(w io.Writer) error { return CSV(w, runs) })
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return strings.Join(records[0], " "), rows
}

func checkRow(t *testing.T, row, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got, ok := row[name]; !ok || got != value {
			t.Errorf("%s is %q (a column: %t), want %q", name, got, ok, value)
		}
	}
}

func TestInert(t *testing.T) {
	for _, text := range []string{"", "a=b", "-1.5", "+3", "1e-3", "x@y"} {
		checkText(t, Inert(text), text)
	}
	for _, text := range []string{"=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1"} {
		checkText(t, Inert(text), "'"+text)
	}
	for _, text := range []string{"\t=1", "\r=1", "\x1b=1"} {
		checkText(t, Inert(text), "' =1")
	}
}

func TestCSVHeader(t *testing.T) {
	c := with(cellAt(1, 2), "host", "local")
	c.Telemetry = telemetry.Summary{telemetry.PredictionMS: {P50: new(7.0)}, telemetry.QueueMS: {P50: new(3.0)}}
	header, _ := csvOf(t, runOf(cellAt(1, 2)), runOf(c))
	checkText(t, header, "started label simulated cell host model concurrency verdict warnings slo_met ok failed "+
		"requests_per_s output_tokens_per_s total_tokens_per_s goodput_per_s "+
		"ttft_mean_ms ttft_p50_ms ttft_p90_ms ttft_p99_ms "+
		"tpot_mean_ms tpot_p50_ms tpot_p90_ms tpot_p99_ms "+
		"itl_mean_ms itl_p50_ms itl_p90_ms itl_p99_ms "+
		"e2e_mean_ms e2e_p50_ms e2e_p90_ms e2e_p99_ms "+
		"ttft_from_due_mean_ms ttft_from_due_p50_ms ttft_from_due_p90_ms ttft_from_due_p99_ms "+
		"e2e_from_due_mean_ms e2e_from_due_p50_ms e2e_from_due_p90_ms e2e_from_due_p99_ms "+
		"error_rate_percent "+
		"usd_per_million_output_tokens usd_per_million_total_tokens usd_per_thousand_requests "+
		"joules_per_output_token "+
		"queue_mean_ms queue_p50_ms queue_p90_ms queue_p99_ms "+
		"prediction_mean_ms prediction_p50_ms prediction_p90_ms prediction_p99_ms "+
		"first_error")
}

func TestCSVRows(t *testing.T) {
	c := priced(judged(streamed(cellAt(8, 5)), false), 3.6)
	c = warned(invalid(c), measure.Suspect, "client_lag", "behind")
	c.Requests = measure.Requests{Sent: 80, OK: 70, Failed: 10}
	c.Errors = []measure.ErrorKind{{Message: "=HYPERLINK(\"x\"),\nmore"}, {Message: "the second"}}
	c.Telemetry = telemetry.Summary{telemetry.QueueMS: {Mean: new(2.5), P50: new(2.0), P90: new(4.0), P99: new(9.0)}}
	first := runOf(c)
	first.Run.Label = "@night, \"one\""
	first.Run.Started = time.Date(2026, 3, 1, 3, 0, 0, 0, time.FixedZone("CET", 3600))
	second := runOf(cellAt(1, 2))
	second.Run.Simulated = true

	_, rows := csvOf(t, first, second)
	if len(rows) != 2 {
		t.Fatalf("got %d rows, want 2", len(rows))
	}
	checkRow(t, rows[0], map[string]string{
		"started": "2026-03-01T02:00:00Z", "label": "'@night, \"one\"", "simulated": "false",
		"cell": "c8", "host": "local", "model": "m", "concurrency": "8",
		"verdict": "invalid", "warnings": "errors client_lag", "slo_met": "false",
		"ok": "70", "failed": "10", "error_rate_percent": "12.5",
		"requests_per_s": "5", "output_tokens_per_s": "500",
		"ttft_mean_ms": "50", "ttft_p50_ms": "40", "ttft_p90_ms": "60", "ttft_p99_ms": "80",
		"tpot_p50_ms": "8", "itl_p50_ms": "6", "e2e_p50_ms": "800",
		"usd_per_million_output_tokens": "2", "usd_per_thousand_requests": "0.2",
		"queue_mean_ms": "2.5", "queue_p50_ms": "2", "queue_p90_ms": "4", "queue_p99_ms": "9",
		"first_error": "'=HYPERLINK(\"x\"),\nmore",
	})
	// A missing figure is empty, and never 0.
	checkRow(t, rows[1], map[string]string{
		"simulated": "true", "error_rate_percent": "0", "slo_met": "", "goodput_per_s": "", "ttft_p50_ms": "",
		"usd_per_thousand_requests": "", "queue_p50_ms": "", "first_error": "",
	})
}
