package vllmbench

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
)

// An object is JSON that keeps its keys in order.
type object []field

type field struct {
	key   string
	value any
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(f field) bool { return f.key == key })
}

func (o *object) set(key string, value any) {
	if i := o.index(key); i >= 0 {
		(*o)[i].value = value
		return
	}
	*o = append(*o, field{key, value})
}

func (o object) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, f := range o {
		pair, err := json.Marshal(map[string]any{f.key: f.value})
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, pair[1:len(pair)-1]...)
	}
	return append(text, '}'), nil
}

const dateLayout = "20060102-150405"

func (o *options) modelID(cell results.Cell) string {
	return cmp.Or(o.model, cell.Params.Text("model"))
}

// result is what vLLM would write. A figure that has no sample is null, where vLLM writes 0.
func (o *options) result(f *figures, ended time.Time) object {
	r := o.setup(o.modelID(f.Cell), ended)
	r.set("duration", orNull(f.DurationS))
	r.set("completed", f.Requests.OK)
	r.set("failed", f.Requests.Failed)
	r.set("total_input_tokens", f.Tokens.Input)
	r.set("request_throughput", orNull(f.Throughput.Requests))
	r.set("request_goodput", orNull(f.goodput()))
	if o.generates() {
		r.set("total_output_tokens", f.Tokens.Output)
		r.set("output_throughput", orNull(f.Throughput.Output))
		r.set("max_output_tokens_per_s", orNull(f.peakTokens))
	}
	r.set("total_token_throughput", orNull(f.Throughput.Total))
	r.set("max_concurrent_requests", f.peakInFlight())
	for _, m := range o.selected() {
		o.latency(&r, f, m)
	}
	if o.ramp != "" {
		r.set("rps_change_events", o.rateChanges(f.records, ended))
	}
	if o.detailed {
		o.details(&r, f.records)
	}
	r.set("inferbench_verdict", f.Verdict)
	return r
}

func (o *options) setup(model string, ended time.Time) object {
	r := object{
		{"date", ended.Format(dateLayout)}, {"endpoint_type", o.backend}, {"backend", o.backend}, {"label", unlessZero(o.label)},
		{"model_id", model}, {"tokenizer_id", cmp.Or(o.tokenizer, model)}, {"num_prompts", o.prompts},
	}
	for _, pair := range o.metadata {
		r.set(pair.key, pair.value)
	}
	r.set("request_rate", orInf(o.rate))
	r.set("burstiness", orInf(o.burstiness))
	r.set("max_concurrency", unlessZero(o.maxFlight))
	if o.ramp != "" {
		r.set("ramp_up_strategy", o.ramp)
		r.set("ramp_up_start_rps", o.rampFrom)
		r.set("ramp_up_end_rps", o.rampTo)
	}
	return r
}

func (o *options) selected() []latency {
	return slices.DeleteFunc(slices.Clone(latencies), func(m latency) bool { return !slices.Contains(o.metrics, m.name) })
}

func (m latency) key(statistic string) string { return statistic + "_" + m.name + "_ms" }

func percentileName(p float64) string { return "p" + plan.Format(p) }

func (o *options) latency(r *object, f *figures, m latency) {
	var mean, median, sd any
	s := f.Latency(m.ours)
	if s != nil {
		mean, median, sd = s.Mean, s.P50, s.SD
	}
	r.set(m.key("mean"), mean)
	r.set(m.key("median"), median)
	r.set(m.key("std"), sd)
	for _, p := range o.percentiles {
		var value any
		if s != nil {
			value = f.percentile(m, p)
		}
		r.set(m.key(percentileName(p)), value)
	}
}

// details adds a list for each figure of a request. A failed one has no output, so that the lists add up to the totals.
func (o *options) details(r *object, records []*record.Record) {
	list := func(key string, ofSuccess func(*record.Record) any, ofFailure any) {
		values := make([]any, len(records))
		for i, rec := range records {
			if values[i] = ofFailure; rec.Error == "" || ofFailure == nil {
				values[i] = ofSuccess(rec)
			}
		}
		r.set(key, values)
	}
	list("input_lens", func(r *record.Record) any { return r.Input }, nil)
	list("start_times", func(r *record.Record) any { return seconds(r.Sent) }, nil)
	list("errors", failure, nil)
	if o.generates() {
		list("output_lens", func(r *record.Record) any { return r.Output }, 0)
		list("ttfts", firstToken, nil)
		list("itls", gaps, []float64{})
		list("generated_texts", func(*record.Record) any { return "" }, nil)
	}
}

func failure(r *record.Record) any {
	if r.Error == "" {
		return ""
	}
	return r.Error + ": " + r.Message
}

func firstToken(r *record.Record) any {
	if r.Error != "" || r.First == 0 {
		return nil
	}
	return seconds(r.First - r.Sent)
}

func gaps(r *record.Record) any {
	all := make([]float64, len(r.Gaps))
	for i, gap := range r.Gaps {
		all[i] = seconds(gap)
	}
	return all
}

// rateChanges says when the ramp passed each whole rate. Records have no date, so it is worked back from the run's end.
func (o *options) rateChanges(records []*record.Record, ended time.Time) []object {
	var last record.Micros
	for _, r := range records {
		last = max(last, r.End)
	}
	events, next := []object{}, o.rampFrom
	for _, r := range records {
		due := ended.Add(time.Duration(r.Due-last) * time.Microsecond).Format("2006-01-02T15:04:05.000000")
		for rate := o.rampFrom + (o.rampTo-o.rampFrom)*r.Index/max(1, o.prompts-1); next <= rate; next++ {
			events = append(events, object{{"rps", next}, {"timestamp", due}})
		}
	}
	return events
}

func seconds(t record.Micros) float64 { return float64(t) / 1e6 }

func orNull(v *float64) any {
	if v == nil {
		return nil
	}
	return *v
}

func unlessZero[T comparable](v T) any {
	if v == *new(T) {
		return nil
	}
	return v
}

func orInf(v float64) any {
	if math.IsInf(v, 1) {
		return "inf"
	}
	return v
}
