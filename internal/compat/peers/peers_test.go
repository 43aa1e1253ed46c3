package peers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/compat/peers"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

var readers = []archive.Reader{peers.GuideLLM, peers.AIPerfRows, peers.AIPerf}

func folder(t *testing.T, namesAndTexts ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(namesAndTexts); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, namesAndTexts[i]), []byte(namesAndTexts[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func cellsAt(t *testing.T, path string) []results.Cell {
	t.Helper()
	runs, err := archive.Read([]string{path}, readers)
	if err != nil || len(runs) != 1 {
		t.Fatalf("%d runs: %v", len(runs), err)
	}
	return runs[0].Cells
}

func want(t *testing.T, expected string, got ...any) {
	t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != expected {
		t.Errorf("got %s, want %s", text, expected)
	}
}

const aiperfSummary = `{"schema_version": "1.4", "aiperf_version": "0.12.0",
"request_throughput": {"unit": "requests/sec", "avg": 9.8},
"request_latency": {"unit": "sec", "avg": 0.5, "p50": 0.25, "p90": 0.75, "p95": 1, "p99": 2, "max": 3, "count": 98},
"request_count": {"unit": "requests", "avg": 98.0},
"time_to_first_token": {"unit": "ms", "avg": 50, "p50": 40, "p99": 90},
"inter_token_latency": {"unit": "ms", "avg": 7, "p50": 6, "p99": 9},
"inter_chunk_latency": {"unit": "ms", "avg": 14, "p50": 12, "p99": 80},
"output_token_throughput": {"unit": "tokens/sec", "avg": 627.2},
"total_output_tokens": {"unit": "tokens", "avg": 4000}, "total_osl": {"unit": "tokens", "avg": 6272},
"total_isl": {"unit": "tokens", "avg": 9800}, "benchmark_duration": {"unit": "sec", "avg": 10},
"error_request_count": {"unit": "requests", "avg": 12},
"error_summary": [{"error_details": {"code": 503, "type": "Service Unavailable", "message": "busy"}, "count": 2},
 {"error_details": {"code": 499, "type": "RequestCancellationError", "message": "cancelled"}, "count": 10}],
"input_config": CONFIG, "was_cancelled": false, "start_time": "2026-03-01T10:00:00.123456"}`

const (
	aiperfOldConfig = `{"endpoint": {"model_names": ["m"], "api_key": "secret"}, "loadgen": {"concurrency": 4},
"input": {"prompt": {"input_tokens": {"mean": 100}, "output_tokens": {"mean": 64}}}}`
	aiperfNewConfig = `{"models": {"items": [{"name": "m"}]},
"datasets": [{"prompts": {"isl": {"mean": 100}, "osl": {"mean": 64}}}],
"phases": [{"name": "warmup", "concurrency": 1}, {"name": "profiling", "type": "concurrency", "concurrency": 4}]}`
)

const aiperfRows = `{"metadata": {"request_start_ns": 1759813200000000001, "request_end_ns": 1759813209000000001,
"benchmark_phase": "warmup"}, "metrics": {"request_latency": {"value": 9000, "unit": "ms"}}, "error": null}|
{"metadata": {"request_start_ns": 1759813210000000001, "request_end_ns": 1759813211000000001,
"benchmark_phase": "profiling"}, "metrics": {"request_latency": {"value": 1000, "unit": "ms"},
"inter_chunk_latency": {"value": [10, 30], "unit": "ms"}, "inter_token_latency": {"value": 5, "unit": "ms"},
"output_token_count": {"value": 2}, "output_sequence_length": {"value": 9}}, "error": null}||
{"metadata": {"request_start_ns": 1759813211000000001, "request_end_ns": 1759813212000000001},
"metrics": {}, "error": {"code": 500, "message": "no"}}|`

func rows() string { return strings.NewReplacer("\n", "", "|", "\r\n").Replace(aiperfRows) }

func TestAIPerfsNamesAreMapped(t *testing.T) {
	for _, config := range []string{aiperfOldConfig, aiperfNewConfig} {
		dir := folder(t,
			"profile_export_aiperf.json", "\ufeff"+strings.Replace(aiperfSummary, "CONFIG", config, 1),
			"profile_export.jsonl", rows(),
			"profile_export_aiperf_aggregate.json", `{"aiperf_version": "0.12.0", "metrics": {}}`)
		for _, path := range []string{dir, filepath.Join(dir, "profile_export.jsonl")} {
			c := cellsAt(t, path)[0]
			want(t, "map[concurrency:4 input_tokens:100 model:m output_tokens:64 tool:aiperf]", c.Params)
			want(t, "40 6 12 250 2000", c.TTFT.P50, c.TPOT.P50, c.ITL.P50, c.E2E.P50, c.E2E.P99)
			want(t, "9800 6272 627.2 980", c.Tokens.Input, c.Tokens.Output, *c.Throughput.Output, *c.Throughput.Input)
			want(t, "110 98 2 10", c.Requests.Sent, c.Requests.OK, c.Requests.Failed, c.Requests.Cancelled)
			want(t, "suspect [{http_503 2 busy}] 2026", c.Verdict, c.Errors, c.Started.Year())
		}
	}
}

func TestAIPerfsStartTimeInOtherForms(t *testing.T) {
	given := time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
	written := given.AddDate(0, 1, 0)
	for text, expected := range map[string]time.Time{
		`"2026-03-01T10:00:00Z"`:      given,
		`"2026-03-01 12:00:00+02:00"`: given,
		`1772359200`:                  given,
		`1e30`:                        written,
		`"yesterday"`:                 written,
		`null`:                        written,
	} {
		summary := strings.NewReplacer("CONFIG", "{}", `"2026-03-01T10:00:00.123456"`, text).Replace(aiperfSummary)
		path := filepath.Join(folder(t, "a.json", summary), "a.json")
		if err := os.Chtimes(path, written, written); err != nil {
			t.Fatal(err)
		}
		if got := cellsAt(t, path)[0].Started; !got.Equal(expected) {
			t.Errorf("%s gives %v, want %v", text, got, expected)
		}
	}
}

func TestAIPerfsSpreadsAreParameters(t *testing.T) {
	config := `{"loadgen": {"request_rate": 2, "arrival_smoothness": 0.5}, ` +
		`"input": {"prompt": {"input_tokens": {"mean": 9, "stddev": 3}, "output_tokens": {"stddev": 0}}}}`
	dir := folder(t, "profile_export_aiperf.json", strings.Replace(aiperfSummary, "CONFIG", config, 1))
	want(t, "map[burstiness:0.5 input_tokens:9 input_tokens_stdev:3 rate:2 tool:aiperf]", cellsAt(t, dir)[0].Params)
}

func TestAIPerfsRowsAloneAreAddedUp(t *testing.T) {
	c := cellsAt(t, folder(t, "profile_export.jsonl", rows()))[0]
	want(t, "1 1 1 invalid", c.Requests.OK, c.Requests.Failed, c.Requests.Warmup, c.Verdict)
	want(t, "1000 5 20 <nil>", c.E2E.Max, c.TPOT.Mean, c.ITL.Mean, c.TTFT)
	want(t, "2 9 4.5", *c.DurationS, c.Tokens.Output, *c.Throughput.Output)
	if c.Tokens.Input != measure.NoCount {
		t.Errorf("the file has no input tokens, and the cell %d", c.Tokens.Input)
	}
}

func TestAnAIPerfRunThatWasStoppedIsSuspect(t *testing.T) {
	const stopped = `{"request_latency": {"unit": "ms", "avg": 5}, "request_count": {"avg": 3}, "was_cancelled": true}`
	c := cellsAt(t, folder(t, "a.json", stopped))[0]
	want(t, "suspect true", c.Verdict, c.HasWarning("interrupted"))
}

const guideLLMMetrics = `"start_time": 1772359200.5, "duration": 10, "metrics": {TOTALS
"requests_per_second": {"successful": {"mean": 2, "median": 50}},
"request_latency": {"successful": {"mean": 1.5, "median": 1.25, "percentiles": {"p99": 3}}, "total": {"mean": 9}},
"prompt_token_count": {"successful": {"mean": 256, "total_sum": 5120}},
"output_token_count": {"successful": {"mean": 128, "total_sum": 2560}},
"time_to_first_token_ms": {"successful": {"mean": 0, "median": 0}},
"time_per_output_token_ms": {"successful": {"mean": 11.7, "median": 11.7}},
"inter_token_latency_ms": {"successful": {"mean": 10, "median": 9}},
"output_tokens_per_second": {"successful": {"mean": 256, "median": 99}}}`

const guideLLMTotals = `"request_totals": {"successful": 20, "errored": 0, "incomplete": 4, "total": 24},`

func TestGuideLLMsNamesAreMapped(t *testing.T) {
	metrics := strings.Replace(guideLLMMetrics, "TOTALS", guideLLMTotals, 1)
	benchmark := func(strategy string) string {
		return `{"config": {"strategy": ` + strategy + `, "backend": {"model": "m"}}, ` + metrics + `}`
	}
	recent := `{"metadata": {"version": 2, "guidellm_version": "0.7.3"},
"config": {"spec": {"data": [{"kind": "synthetic_text", "prompt_tokens": 256, "output_tokens": 128}]}},
"benchmarks": [` + benchmark(`{"type_": "concurrent", "streams": 4}`) + "," +
		benchmark(`{"type_": "constant", "rate": 2.5}`) + "," + benchmark(`{"type_": "constant", "rate": 2.5}`) + `]}`
	early := `{"benchmarks": [{"type_": "generative_benchmark", "args": {"strategy": {"type_": "concurrent",
"streams": 4}}, "worker": {"backend_model": "m"}, "request_loader": {"data": "prompt_tokens=256,output_tokens=128"},` +
		guideLLMTotals + strings.Replace(guideLLMMetrics, "TOTALS", "", 1) + `}]}`
	notFinite := strings.Replace(recent, `"duration"`, `"slope": NaN, "limit": -Infinity, "duration"`, 1)
	for _, text := range []string{recent, early, notFinite} {
		c := cellsAt(t, folder(t, "benchmarks.json", text))[0]
		want(t, "map[concurrency:4 input_tokens:256 model:m output_tokens:128 tool:guidellm]", c.Params)
		want(t, "<nil> 9 <nil> 1250 3000", c.TTFT, c.TPOT.P50, c.ITL, c.E2E.P50, c.E2E.P99)
		want(t, "2 256 5120 2560", *c.Throughput.Requests, *c.Throughput.Output, c.Tokens.Input, c.Tokens.Output)
		want(t, "20 0 4 valid", c.Requests.OK, c.Requests.Failed, c.Requests.Cancelled, c.Verdict)
	}
	cells := cellsAt(t, folder(t, "benchmarks.json", recent))
	want(t, "2.5 even false", cells[1].Params["rate"], cells[1].Params["arrival"], cells[1].ID == cells[2].ID)
}

func TestBadFilesAreNamed(t *testing.T) {
	summary := strings.Replace(aiperfSummary, "CONFIG", "{}", 1)
	for _, c := range []struct{ name, text, cause string }{
		{"a.json", summary[:600], "a.json is not whole JSON"},
		{"a.json", strings.Replace(summary, `"1.4"`, `"2.0"`, 1), "version 2.0"},
		{"a.json", strings.Replace(summary, `"ms"`, `"furlongs"`, 1), `time_to_first_token has the unit "furlongs"`},
		{"a.json", strings.Replace(summary, `"avg": 0.5`, `"avg": "0.5"`, 1), "no number for their request_latency"},
		{"a.jsonl", rows() + `{"metadata": {"req`, "a.jsonl:5: this is not a whole record"},
		{"b.json", `{"metadata": {"version": 3, "guidellm_version": "9"}, "benchmarks": []}`, "version 3"},
		{"b.json", `{"metadata": {"guidellm_version": "1"}, "benchmarks": [{}]}`, "benchmark 1 has no request_totals"},
	} {
		_, err := archive.Read([]string{folder(t, c.name, c.text)}, readers)
		if err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want %s", err, c.cause)
		}
	}
}
