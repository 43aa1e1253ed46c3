package peers

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// GuideLLM reads benchmarks.json. Each of its benchmarks becomes a cell.
var GuideLLM = compat.JSONReader("(?:guidellm_version|type_)", readGuideLLM)

var guideLLMStatistics = statistics{
	mean: "mean", sd: "std_dev", min: "min", max: "max",
	p50: "median", p90: "percentiles.p90", p95: "percentiles.p95", p99: "percentiles.p99",
}

func readGuideLLM(path string) ([]*results.Results, error) {
	doc, err := readJSON(path)
	if err != nil || !doc.Get("benchmarks").IsArray() {
		return nil, err
	}
	if version := doc.Get("metadata.version"); version.Int() > 2 {
		return nil, fmt.Errorf("%s has version %s of GuideLLM's format, and inferbench reads up to 2", path, version)
	}
	var cells []results.Cell
	for i, benchmark := range doc.Get("benchmarks").Array() {
		totals := first(benchmark, "metrics.request_totals", "request_totals")
		if !totals.IsObject() {
			return nil, fmt.Errorf("%s: benchmark %d has no request_totals", path, i+1)
		}
		params := guideLLMParams(doc, benchmark)
		if slices.ContainsFunc(cells, func(c results.Cell) bool { return c.ID == params.ID() }) {
			params["benchmark"] = float64(i + 1)
		}
		started := startTime(benchmark.Get("start_time"), path)
		cells = append(cells, cellOf(params, started, guideLLMFigures(benchmark, totals)))
	}
	if cells == nil {
		return nil, fmt.Errorf("%s holds no benchmark", path)
	}
	return runOf(path, cells...)
}

func guideLLMParams(doc, benchmark gjson.Result) plan.Params {
	params := plan.Params{"tool": "guidellm"}
	setParam(params, "model", first(benchmark, "config.backend.model", "worker.backend_model"))
	strategy := first(benchmark, "config.strategy", "args.strategy")
	switch kind := first(strategy, "type_", "kind"); kind.Str {
	case "synchronous":
		params["concurrency"] = 1.0
	case "concurrent":
		setParam(params, "concurrency", strategy.Get("streams"))
	case "constant":
		params["arrival"] = "even"
		setParam(params, "rate", strategy.Get("rate"))
	case "poisson":
		setParam(params, "rate", strategy.Get("rate"))
	default:
		setParam(params, "strategy", kind)
	}
	data := first(doc, "config.spec.data.0", "args.data.0", "benchmarks.0.request_loader.data")
	setData(params, data)
	return params
}

// setData takes an object, or the text of an older --data, such as prompt_tokens=256,output_tokens=128.
func setData(params plan.Params, data gjson.Result) {
	if gjson.Valid(data.Str) {
		data = gjson.Parse(data.Str)
	}
	for theirs, ours := range map[string]string{"prompt_tokens": "input_tokens", "output_tokens": "output_tokens"} {
		for _, spread := range []string{"", "_stdev", "_min", "_max"} {
			setLength(params, ours+spread, data, theirs+spread)
		}
	}
	if name := cmp.Or(data.Str, first(data, "source", "path").Str); params["input_tokens"] == nil && name != "" {
		params["dataset"] = plan.PublicURL(name)
	}
}

// guideLLMFigures takes the distributions of the successful requests. The file's requests may be only a sample.
func guideLLMFigures(benchmark, totals gjson.Result) measure.Figures {
	metrics := benchmark.Get("metrics")
	of := func(name string) gjson.Result { return metrics.Get(name + ".successful") }
	summary := func(name string, scale float64) *measure.Summary {
		return summaryOf(of(name), guideLLMStatistics, scale)
	}
	f := measure.Figures{
		Requests: measure.Requests{
			OK:        int(totals.Get("successful").Int()),
			Failed:    int(totals.Get("errored").Int()),
			Cancelled: int(totals.Get("incomplete").Int()), // The end of the run cut them off.
		},
		DurationS: number(benchmark.Get("duration")),
		Tokens: measure.Tokens{
			Input:            tokens(of("prompt_token_count").Get("total_sum")),
			Output:           tokens(of("output_token_count").Get("total_sum")),
			InputPerRequest:  summary("prompt_token_count", 1),
			OutputPerRequest: summary("output_token_count", 1),
		},
		Throughput: measure.Throughput{
			Requests: number(of("requests_per_second").Get("mean")),
			Output:   number(of("output_tokens_per_second").Get("mean")),
		},
		TTFT:  summary("time_to_first_token_ms", 1),
		TTFAT: summary("time_to_first_output_token_ms", 1),
		// Its time_per_output_token_ms includes the wait for the first token, so that is not TPOT.
		TPOT: summary("inter_token_latency_ms", 1),
		E2E:  summary("request_latency", 1e3),
	}
	f.Throughput.Input = perSecond(f.Tokens.Input, f.DurationS)
	return f
}

func setLength(params plan.Params, ours string, data gjson.Result, theirs string) {
	setParam(params, ours, data.Get(theirs))
	for field := range strings.SplitSeq(data.Str, ",") {
		text, named := strings.CutPrefix(strings.TrimSpace(field), theirs+"=")
		if length, err := strconv.Atoi(text); named && err == nil {
			params[ours] = float64(length)
		}
	}
}
