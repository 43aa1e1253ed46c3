package vllmbench

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/textfile"
)

// Reader reads the result files of vllm bench serve.
var Reader = compat.JSONReader("model_id", ReadResult)

// ReadResult reads a result file as one run of one cell for each result in it. A statistic that it lacks is 0.
func ReadResult(path string) (runs []*results.Results, err error) {
	file, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var top map[string]any
		var run *results.Results
		if err = decoder.Decode(&top); err == nil {
			run, err = savedOf(top).Results()
		}
		if errors.Is(err, io.EOF) && runs != nil {
			return runs, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: result %d: %w", path, len(runs)+1, err)
		}
		runs = append(runs, run)
	}
}

var (
	paramNames = map[string]string{
		"model_id": "model", "backend": "backend", "num_prompts": "requests", "request_rate": "rate", "max_concurrency": "concurrency",
		"burstiness": "burstiness", "ramp_up_strategy": "ramp", "ramp_up_start_rps": "ramp_from", "ramp_up_end_rps": "ramp_to",
	}
	// Any other text is the user's metadata, which is all that a file says of its workload.
	notMetadata = []string{"date", "label", "endpoint_type", "tokenizer_id", "inferbench_verdict"}
)

func savedOf(top map[string]any) Saved {
	text := func(key string) string { s, _ := top[key].(string); return s }
	s := Saved{Params: plan.Params{}, Figures: map[string]float64{}, Label: text("label"), Verdict: measure.Verdict(text("inferbench_verdict"))}
	s.Date, _ = time.ParseInLocation(dateLayout, text("date"), time.Local) // the figures stand without it
	for key, value := range top {
		if n, isNumber := value.(float64); isNumber {
			s.Figures[key] = n
		}
		if name := paramNames[key]; name != "" && value != nil {
			s.Params[name] = value
		} else if text(key) != "" && !slices.Contains(notMetadata, key) {
			s.Params["metadata."+key] = value
		}
	}
	if s.Params["burstiness"] == 1.0 { // older files do not have it
		delete(s.Params, "burstiness")
	}
	return s
}

// Saved is a result that vLLM's benchmark, or a fork of it, wrote to a file.
type Saved struct {
	Params plan.Params
	// Figures go by vLLM's names.
	Figures        map[string]float64
	Date           time.Time
	Label, Version string
	Verdict        measure.Verdict // ours, where we wrote the file
}

// Results returns it as a run of one cell.
func (s Saved) Results() (*results.Results, error) {
	f := measure.Figures{
		Errors: []measure.ErrorKind{}, DurationS: s.figure("duration"),
		Tokens: measure.Tokens{Input: s.count("total_input_tokens"), Output: s.count("total_output_tokens")},
		Throughput: measure.Throughput{
			Requests: s.figure("request_throughput"), Input: s.figure("input_throughput"),
			Output: s.figure("output_throughput"), Total: s.figure("total_token_throughput"),
		},
		TTFT: s.summary("ttft"), TPOT: s.summary("tpot"), ITL: s.summary("itl"), E2E: s.summary("e2el"),
	}
	if s.Params["model"] == nil || f.Throughput.Requests == nil && s.figure("completed") == nil {
		return nil, errors.New("it names no model, or has no figures")
	}
	asked, _ := s.Params["requests"].(float64)
	completed := *cmp.Or(s.figure("completed"), &asked) // an offline run completes all or writes nothing
	f.Requests = measure.Requests{Sent: int(max(asked, completed)), OK: int(completed), Failed: int(max(0, asked-completed))}

	cell := results.Cell{
		Name: s.Params.Describe(s.Params.Names()), ID: s.Params.ID(), Params: s.Params, Started: s.Date.UTC(),
		Server: results.Server{Version: s.Version},
		Result: measure.Result{Verdict: measure.Valid.Worse(s.Verdict), Warnings: []measure.Warning{}, Figures: f, Repeats: []measure.Figures{f}},
	}
	if r := f.Requests; r.Failed > 0 {
		w := measure.Warning{Code: "requests_failed", Verdict: measure.Suspect, Message: fmt.Sprintf("%d of %d requests did not complete", r.Failed, r.Sent), Fix: "Run it again."}
		if r.Failed*20 > r.Sent {
			w.Verdict = measure.Invalid
		}
		cell.Verdict, cell.Warnings = cell.Verdict.Worse(w.Verdict), append(cell.Warnings, w)
	}
	run := results.New(results.Run{Started: cell.Started, Label: s.Label, Complete: true})
	run.Cells = append(run.Cells, cell)
	return run, nil
}

func (s Saved) figure(key string) *float64 {
	if v, has := s.Figures[key]; has {
		return &v
	}
	return nil
}

func (s Saved) count(key string) measure.Count {
	if v, has := s.Figures[key]; has {
		return measure.Count(v)
	}
	return measure.NoCount
}

// summary is nil for a metric that was not saved, and for one without samples, which vLLM writes as zeros.
func (s Saved) summary(name string) *measure.Summary {
	measured := false
	get := func(statistics ...string) float64 {
		for _, statistic := range statistics {
			if v, has := s.Figures[latency{name: name}.key(statistic)]; has {
				measured = measured || v > 0
				return v
			}
		}
		return 0
	}
	summary := &measure.Summary{
		Mean: get("mean"), SD: get("std"), Min: get("p0"), P50: get("median", "p50"), P90: get("p90"), P95: get("p95"), P99: get("p99"), Max: get("p100"),
	}
	if !measured {
		return nil
	}
	return summary
}
