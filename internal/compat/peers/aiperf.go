package peers

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// AIPerf reads profile_export_aiperf.json, as a run of one cell.
var AIPerf = compat.JSONReader("(?:aiperf_version|request_latency|error_request_count)", readAIPerf)

var aiperfStatistics = statistics{
	mean: "avg", sd: "std", min: "min", max: "max", p50: "p50", p90: "p90", p95: "p95", p99: "p99",
}

// millisecondsIn holds the units that AIPerf gives times in.
var millisecondsIn = map[string]float64{"ns": 1e-6, "us": 1e-3, "ms": 1, "s": 1e3, "sec": 1e3}

// aiperfLatencies has AIPerf's names. Its inter_token_latency is a mean for each request, which is TPOT.
var aiperfLatencies = map[metric.Latency]string{
	metric.TTFT:  "time_to_first_token",
	metric.TTFAT: "time_to_first_output_token",
	metric.TPOT:  "inter_token_latency",
	metric.ITL:   "inter_chunk_latency",
	metric.E2E:   "request_latency",
}

// inMilliseconds returns what the values of a metric must be multiplied by.
func inMilliseconds(name string, m gjson.Result) (float64, error) {
	scale := millisecondsIn[m.Get("unit").Str]
	if scale == 0 && m.IsObject() {
		return 0, fmt.Errorf("%s has the unit %q, which is not a time", name, m.Get("unit").Str)
	}
	return scale, nil
}

func readAIPerf(path string) ([]*results.Results, error) {
	if !strings.EqualFold(filepath.Ext(path), ".json") {
		return nil, nil
	}
	doc, err := readJSON(path)
	// Its other files, such as the aggregate of several trials, have their metrics further down.
	if err != nil || !first(doc, "request_count.avg", "error_request_count.avg").Exists() {
		return nil, err
	}
	if version := doc.Get("schema_version").Str; version != "" && !strings.HasPrefix(version, "1.") {
		return nil, fmt.Errorf("%s has version %s of AIPerf's format, and inferbench reads 1.x", path, version)
	}
	figures, err := aiperfFigures(doc)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	started := startTime(doc.Get("start_time"), path)
	cell := cellOf(aiperfParams(doc.Get("input_config")), started, figures)
	if doc.Get("was_cancelled").Bool() || doc.Get("is_complete").Type == gjson.False {
		compat.Warn(&cell.Result, measure.Warning{
			Code:    "interrupted",
			Verdict: measure.Suspect,
			Message: "AIPerf was stopped before its end",
			Fix:     "Run it again.",
		})
	}
	return runOf(path, cell)
}

func aiperfParams(config gjson.Result) plan.Params {
	params := plan.Params{"tool": "aiperf"}
	setParam(params, "model", first(config, "models.items.0.name", "endpoint.model_names.0"))
	load := first(config, `phases.#(kind=="profiling")`, `phases.#(name=="profiling")`, "phases.0", "loadgen")
	setParam(params, "concurrency", load.Get("concurrency"))
	setParam(params, "rate", first(load, "rate", "request_rate"))
	if first(load, "type", "request_rate_mode").Str == "constant" {
		params["arrival"] = "even"
	}
	setParam(params, "input_tokens",
		first(config, "datasets.0.prompts.isl.mean", "datasets.0.prompts.isl.value", "input.prompt.input_tokens.mean"))
	setParam(params, "output_tokens",
		first(config, "datasets.0.prompts.osl.mean", "datasets.0.prompts.osl.value", "input.prompt.output_tokens.mean"))
	// These keep cells of another spread apart in compare.
	setParam(params, "burstiness", first(load, "smoothness", "arrival_smoothness"))
	setParam(params, "input_tokens_stdev",
		first(config, "datasets.0.prompts.isl.stddev", "input.prompt.input_tokens.stddev"))
	setParam(params, "output_tokens_stdev",
		first(config, "datasets.0.prompts.osl.stddev", "input.prompt.output_tokens.stddev"))
	setParam(params, "dataset",
		first(config, "datasets.0.path", "datasets.0.dataset", "input.file", "input.public_dataset"))
	return params
}

func aiperfFigures(doc gjson.Result) (measure.Figures, error) {
	average := func(name string) gjson.Result { return doc.Get(name + ".avg") }
	f := measure.Figures{
		Requests: measure.Requests{OK: int(average("request_count").Int())},
		Tokens: measure.Tokens{
			// Its output_token_count leaves reasoning out, and its sequence lengths do not.
			Input:            tokens(first(doc, "total_isl.avg", "input_sequence_length.sum")),
			Output:           tokens(first(doc, "total_osl.avg", "output_sequence_length.sum")),
			InputPerRequest:  summaryOf(doc.Get("input_sequence_length"), aiperfStatistics, 1),
			OutputPerRequest: summaryOf(doc.Get("output_sequence_length"), aiperfStatistics, 1),
		},
		Throughput: measure.Throughput{
			Requests: number(average("request_throughput")),
			Output:   number(average("output_token_throughput")),
		},
	}
	for _, e := range doc.Get("error_summary").Array() {
		countError(&f, e.Get("error_details"), int(e.Get("count").Int()))
	}
	f.Requests.Failed = max(0, int(average("error_request_count").Int())-f.Requests.Cancelled)
	for latency, name := range aiperfLatencies {
		scale, err := inMilliseconds(name, doc.Get(name))
		if err != nil {
			return f, err
		}
		*f.LatencyField(latency) = summaryOf(doc.Get(name), aiperfStatistics, scale)
	}
	scale, err := inMilliseconds("benchmark_duration", doc.Get("benchmark_duration"))
	if took := number(average("benchmark_duration")); took != nil {
		f.DurationS = new(*took * scale / 1e3)
	}
	f.Throughput.Input = perSecond(f.Tokens.Input, f.DurationS)
	return f, err
}

// countError counts requests that ended with one error. AIPerf has those that it cancelled itself among them.
func countError(f *measure.Figures, details gjson.Result, count int) {
	kind := cmp.Or(details.Get("type").Str, "error")
	if kind == "RequestCancellationError" {
		f.Requests.Cancelled += count
		return
	}
	f.Requests.Failed += count
	if code := details.Get("code").Int(); code >= 400 && code < 600 {
		kind = fmt.Sprint("http_", code)
	}
	for i := range f.Errors {
		if f.Errors[i].Kind == kind {
			f.Errors[i].Count += count
			return
		}
	}
	message := fmt.Sprintf("%.300s", details.Get("message").Str)
	f.Errors = append(f.Errors, measure.ErrorKind{Kind: kind, Count: count, Message: message})
}
