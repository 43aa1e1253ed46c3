package nmvllm

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/vllmbench"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// Reader reads nm-vllm's result files.
var Reader = compat.JSONReader("benchmarking_context", ReadResult)

// vllmNames turns the names of nm-vllm's figures into those of vLLM's. The two names
// that map to themselves keep the shorter names after them from matching their starts.
var vllmNames = strings.NewReplacer(
	"request_inthroughput", "request_throughput",
	"request_latency", "e2el_ms",
	"token_throughput", "total_token_throughput",
	"total_input_tokens", "total_input_tokens",
	"total_input", "total_input_tokens",
	"total_output_tokens", "total_output_tokens",
	"total_output", "total_output_tokens",
)

// ReadResult reads a result file, of either version, as one run of one cell. A statistic that it lacks is 0.
func ReadResult(path string) ([]*results.Results, error) {
	r, err := readJSON(path)
	if err != nil {
		return nil, err
	}
	file := vllmbench.Saved{
		Params:  paramsOf(r),
		Figures: figuresOf(r),
		Date:    dateOf(r, path),
		Version: r.Get("vllm_version").Str,
		Verdict: measure.Verdict(r.Get("inferbench.verdict").Str),
	}
	run, err := file.Results()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return []*results.Results{run}, nil
}

// figuresOf returns a result's numbers under vLLM's names. The first version
// has them at the top level, and the second under metadata and metrics.
func figuresOf(r gjson.Result) map[string]float64 {
	figures := map[string]float64{}
	for _, part := range []gjson.Result{r, r.Get("metadata"), r.Get("metrics")} {
		for key, value := range part.ForEach {
			if value.IsObject() {
				value = value.Get("value")
			}
			if value.Type == gjson.Number {
				figures[vllmNames.Replace(key.Str)] = value.Num
			}
		}
	}
	return figures
}

// dateOf returns the file's own time for a date that cannot be read.
func dateOf(r gjson.Result, path string) time.Time {
	if epoch := r.Get("epoch_time"); epoch.Num > 0 {
		return time.UnixMilli(int64(epoch.Num * 1e3))
	}
	date, err := time.ParseInLocation(stampLayout, r.Get("date").Str, time.Local)
	if err != nil {
		return compat.WrittenAt(path)
	}
	return date
}

var (
	// ignoredArgs are not copied into a cell's params: they change no figure, or paramsOf reads them another way.
	ignoredArgs = []string{
		"description", "version", "base_url", "host", "port", "endpoint",
		"save_directory", "disable_tqdm", "log_model_io",
		"server_args", "server_tensor_parallel_size", "tensor_parallel_size", "use_all_available_gpus",
		"num_warmup_prompts", "nr_qps_pair", "num_prompts", "request_rate",
	}
	// serverArg finds the settings that matter in server_args, which is a Python dict as text.
	serverArg = regexp.MustCompile(`'(max-model-len|sparsity)': '?([\w.-]+)`)
)

// paramsOf returns a result's params, which are the same for the same cell however its config spelt it.
func paramsOf(r gjson.Result) plan.Params {
	params := plan.Params{"script": strings.TrimSuffix(r.Get("script_name").Str, ".py")}
	args := r.Get("script_args")
	for key, value := range args.ForEach {
		name := strings.TrimSuffix(key.Str, "_")
		isSet := value.Type != gjson.Null && value.Type != gjson.False
		if isSet && !slices.Contains(ignoredArgs, name) {
			params[name] = value.Value()
		}
	}
	for _, match := range serverArg.FindAllStringSubmatch(args.Get("server_args").Str, -1) {
		setParam(params, strings.ReplaceAll(match[1], "-", "_"), match[2])
	}
	setParam(params, "model", r.Get("model").String())
	setParam(params, "dataset", r.Get("dataset").String())
	setParam(params, "tensor_parallel", r.Get("tensor_parallel_size").String())
	setParam(params, "requests", firstText(args, "nr_qps_pair_.0", "num_prompts_", "num_prompts"))
	setParam(params, "rate", firstText(args, "nr_qps_pair_.1", "request_rate_"))
	if args.Get("tokenizer").Str == r.Get("model").Str {
		delete(params, "tokenizer")
	}
	if r.Get("mean_tpot_ms").Exists() {
		// The first version divides TPOT by one token more, so its cells must not match those of the second.
		params["tpot_over"] = "all tokens"
	}
	return params
}

// setParam stores text as a number where JSON would read it as one. It skips empty text and Python's None.
func setParam(params plan.Params, name, text string) {
	if text == "" || text == "None" {
		return
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && json.Valid([]byte(text)) {
		params[name] = n
		return
	}
	params[name] = text
}

// firstText returns the text at the first of the paths that has any.
func firstText(r gjson.Result, paths ...string) string {
	for _, path := range paths {
		if text := r.Get(path).String(); text != "" {
			return text
		}
	}
	return ""
}
