package vllmbench

import (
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

// ReadResult reads a result file, which may hold several results. Each becomes a run of one cell.
// A statistic that the file lacks is 0.
func ReadResult(path string) ([]*results.Results, error) {
	file, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var runs []*results.Results
	decoder := json.NewDecoder(file)
	written := compat.WrittenAt(path)
	for {
		run, err := readNext(decoder, written)
		if errors.Is(err, io.EOF) && runs != nil {
			return runs, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: result %d: %w", path, len(runs)+1, err)
		}
		runs = append(runs, run)
	}
}

func readNext(decoder *json.Decoder, written time.Time) (*results.Results, error) {
	var fields map[string]any
	if err := decoder.Decode(&fields); err != nil {
		return nil, err
	}
	return savedOf(fields, written).Results()
}

var (
	// paramNames maps the keys of a result to the names of a cell's params.
	paramNames = map[string]string{
		"model_id":          "model",
		"backend":           "backend",
		"num_prompts":       "requests",
		"request_rate":      "rate",
		"max_concurrency":   "concurrency",
		"burstiness":        "burstiness",
		"ramp_up_strategy":  "ramp",
		"ramp_up_start_rps": "ramp_from",
		"ramp_up_end_rps":   "ramp_to",
	}
	// notMetadata are the other keys of the tools' own that hold text. Any further text is the user's metadata.
	// That becomes params too, because a file says nothing else about its workload.
	notMetadata = []string{"date", "label", "endpoint_type", "tokenizer_id", "inferbench_verdict"}
)

func savedOf(fields map[string]any, written time.Time) Saved {
	text := func(key string) string {
		s, _ := fields[key].(string)
		return s
	}
	date, err := time.ParseInLocation(dateLayout, text("date"), time.Local)
	if err != nil {
		date = written
	}
	s := Saved{
		Params:  plan.Params{},
		Figures: map[string]float64{},
		Date:    date,
		Label:   text("label"),
		Verdict: measure.Verdict(text("inferbench_verdict")),
	}
	for key, value := range fields {
		if n, isNumber := value.(float64); isNumber {
			s.Figures[key] = n
		}
		name, isParam := paramNames[key]
		switch {
		case isParam && value != nil:
			s.Params[name] = value
		case text(key) != "" && !slices.Contains(notMetadata, key):
			s.Params["metadata."+key] = value
		}
	}
	// Older files have no burstiness. Dropping the default lets their cells match those of newer ones.
	if s.Params["burstiness"] == 1.0 {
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
	Verdict        measure.Verdict // empty unless inferbench wrote the file
}

// Results returns the result as a run of one cell.
func (s Saved) Results() (*results.Results, error) {
	hasFigures := s.figure("request_throughput") != nil || s.figure("completed") != nil
	if s.Params["model"] == nil || !hasFigures {
		return nil, errors.New("it names no model, or has no figures")
	}
	f := s.cellFigures()
	cell := results.Cell{
		Name:    s.Params.Describe(s.Params.Names()),
		ID:      s.Params.ID(),
		Params:  s.Params,
		Started: s.Date.UTC(),
		Server:  results.Server{Version: s.Version},
		Result:  compat.ResultOf(f),
	}
	cell.Verdict = cell.Verdict.Worse(s.Verdict)
	compat.WarnOfFailures(&cell.Result)
	run := results.New(results.Run{Started: cell.Started, Label: s.Label, Complete: true})
	run.Cells = append(run.Cells, cell)
	return run, nil
}

func (s Saved) cellFigures() measure.Figures {
	f := measure.Figures{
		Requests:  s.requests(),
		Errors:    []measure.ErrorKind{},
		DurationS: s.figure("duration"),
		Tokens:    measure.Tokens{Input: s.count("total_input_tokens"), Output: s.count("total_output_tokens")},
		Throughput: measure.Throughput{
			Requests: s.figure("request_throughput"),
			Input:    s.figure("input_throughput"),
			Output:   s.figure("output_throughput"),
			Total:    s.figure("total_token_throughput"),
		},
	}
	for _, m := range latencies {
		*f.LatencyField(m.ours) = s.summary(m)
	}
	return f
}

func (s Saved) requests() measure.Requests {
	asked, _ := s.Params["requests"].(float64)
	completed, ok := s.Figures["completed"]
	if !ok {
		completed = asked // An offline run has no such count: it completes every request, or writes no file.
	}
	return measure.Requests{
		Sent:   int(max(asked, completed)),
		OK:     int(completed),
		Failed: int(max(0, asked-completed)),
	}
}

func (s Saved) figure(key string) *float64 {
	if v, ok := s.Figures[key]; ok {
		return &v
	}
	return nil
}

func (s Saved) count(key string) measure.Count {
	if v, ok := s.Figures[key]; ok {
		return measure.Count(v)
	}
	return measure.NoCount
}

// summary returns nil for a latency that was not saved, and for one without samples, which vLLM writes as zeros.
func (s Saved) summary(m latency) *measure.Summary {
	// get returns the first of the statistics that the file has.
	get := func(statistics ...string) float64 {
		for _, statistic := range statistics {
			if v, ok := s.Figures[m.key(statistic)]; ok {
				return v
			}
		}
		return 0
	}
	l := measure.Summary{
		Mean: get("mean"),
		SD:   get("std"),
		Min:  get("p0"),
		P50:  get("median", "p50"),
		P90:  get("p90"),
		P95:  get("p95"),
		P99:  get("p99"),
		Max:  get("p100"),
	}
	if max(l.Mean, l.SD, l.Min, l.P50, l.P90, l.P95, l.P99, l.Max) > 0 {
		return &l
	}
	return nil
}
