package vllmbench

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
)

// An object is a JSON object that keeps its keys in order.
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
		text = append(text, pair[1:len(pair)-1]...) // without its braces
	}
	return append(text, '}'), nil
}

const dateLayout = "20060102-150405"

func (o *options) modelID(cell results.Cell) string {
	return cmp.Or(o.model, cell.Params.Text("model"))
}

// result returns what vLLM would write, except that a figure with no sample is null where vLLM writes 0.
func (o *options) result(f *figures, ended time.Time) object {
	r := o.settings(o.modelID(f.Cell), ended)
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
		o.addLatency(&r, f, m)
	}
	if o.ramp != "" {
		r.set("rps_change_events", o.rateChanges(f.records, ended))
	}
	if o.detailed {
		o.addDetails(&r, f.records)
	}
	r.set("inferbench_verdict", f.Verdict)
	return r
}

// settings returns the first part of a result, which says what was run.
func (o *options) settings(model string, ended time.Time) object {
	r := object{
		{"date", ended.Format(dateLayout)},
		{"endpoint_type", o.backend},
		{"backend", o.backend},
		{"label", nullIfZero(o.label)},
		{"model_id", model},
		{"tokenizer_id", cmp.Or(o.tokenizer, model)},
		{"num_prompts", o.prompts},
	}
	for _, pair := range o.metadata {
		r.set(pair.key, pair.value)
	}
	r.set("request_rate", orInf(o.rate))
	r.set("burstiness", orInf(o.burstiness))
	r.set("max_concurrency", nullIfZero(o.maxConcurrency))
	if o.ramp != "" {
		r.set("ramp_up_strategy", o.ramp)
		r.set("ramp_up_start_rps", o.rampFrom)
		r.set("ramp_up_end_rps", o.rampTo)
	}
	return r
}

// selected returns the latencies of --percentile-metrics, in vLLM's order.
func (o *options) selected() []latency {
	var selected []latency
	for _, m := range latencies {
		if slices.Contains(o.metrics, m.name) {
			selected = append(selected, m)
		}
	}
	return selected
}

// key returns a statistic's key in a result, such as mean_ttft_ms.
func (m latency) key(statistic string) string { return statistic + "_" + m.name + "_ms" }

func percentileName(p float64) string { return "p" + plan.Format(p) }

func (o *options) addLatency(r *object, f *figures, m latency) {
	var mean, median, sd any
	s := f.Latency(m.ours)
	if s != nil {
		mean = s.Mean
		median = s.P50
		sd = s.SD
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

// addDetails adds the lists of --save-detailed, which have an item for each request.
// A failed request counts as having no output, so that the lists add up to the totals.
func (o *options) addDetails(result *object, records []*record.Record) {
	list := func(key string, item func(*record.Record) any) {
		values := make([]any, len(records))
		for i, r := range records {
			values[i] = item(r)
		}
		result.set(key, values)
	}
	list("input_lens", func(r *record.Record) any { return r.Input })
	list("start_times", func(r *record.Record) any { return seconds(r.Sent) })
	list("errors", errorText)
	if o.generates() {
		list("output_lens", outputLen)
		list("ttfts", ttftSeconds)
		list("itls", gapSeconds)
		list("generated_texts", func(*record.Record) any { return "" })
	}
}

func errorText(r *record.Record) any {
	if r.Error == "" {
		return ""
	}
	return r.Error + ": " + r.Message
}

func outputLen(r *record.Record) any {
	if r.Error != "" {
		return 0
	}
	return r.Output
}

func ttftSeconds(r *record.Record) any {
	if r.Error != "" {
		return nil
	}
	micros := metric.Of(r, false)[metric.TTFT]
	if math.IsNaN(micros) {
		return nil
	}
	return micros / 1e6
}

func gapSeconds(r *record.Record) any {
	if r.Error != "" {
		return []float64{}
	}
	gaps := make([]float64, len(r.Gaps))
	for i, gap := range r.Gaps {
		gaps[i] = seconds(gap)
	}
	return gaps
}

// rateChanges lists when the ramp reached each whole rate. Records hold no date, so the time
// is worked back from the end of the run.
func (o *options) rateChanges(records []*record.Record, ended time.Time) []object {
	var last record.Micros
	for _, r := range records {
		last = max(last, r.End)
	}
	events := []object{}
	next := o.rampFrom
	for _, r := range records {
		due := ended.Add(time.Duration(r.Due-last) * time.Microsecond)
		reached := o.rampFrom + (o.rampTo-o.rampFrom)*r.Index/max(1, o.prompts-1)
		for ; next <= reached; next++ {
			events = append(events, object{{"rps", next}, {"timestamp", due.Format("2006-01-02T15:04:05.000000")}})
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

func nullIfZero[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

// orInf spells infinity as the text "inf", as vLLM does, because JSON has no such number.
func orInf(v float64) any {
	if math.IsInf(v, 1) {
		return "inf"
	}
	return v
}
