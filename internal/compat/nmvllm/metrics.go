package nmvllm

import "github.com/inferbench/inferbench/internal/metric"

// The types of metric.
const (
	biggerIsBetter  = "BiggerIsBetter"
	smallerIsBetter = "SmallerIsBetter"
	observation     = "Observation"
)

// latencies are those that a serving result has, under nm-vllm's names.
var latencies = []struct {
	name     string
	latency  metric.Latency
	withMean bool
}{
	{"request_latency", metric.E2E, false},
	{"ttft_ms", metric.TTFT, true},
	{"tpot_ms", metric.TPOT, true},
}

// metrics returns the result file's metrics. A latency that has no sample is left out.
func (o outcome) metrics() object {
	var all object
	add := func(key, unit string, value float64, metricType string) {
		all = append(all, field{key, object{{"key", key}, {"unit", unit}, {"value", value}, {"type", metricType}}})
	}

	// These rates are plain totals over the duration, as in nm-vllm.
	// The cell's own rates also count what the warm-up did in that time.
	m := o.measured
	seconds := *m.DurationS
	add("request_throughput", "prompts/s", float64(m.Requests.OK)/seconds, biggerIsBetter)
	if o.script == throughput {
		add("token_throughput", "tokens/s", float64(m.Tokens.Input+m.Tokens.Output)/seconds, biggerIsBetter)
		return all
	}
	add("input_throughput", "tokens/s", float64(m.Tokens.Input)/seconds, biggerIsBetter)
	add("output_throughput", "tokens/s", float64(m.Tokens.Output)/seconds, biggerIsBetter)

	for _, l := range latencies {
		summary := m.Latency(l.latency)
		if summary == nil {
			continue
		}
		if l.withMean {
			add("mean_"+l.name, "ms", summary.Mean, smallerIsBetter)
		}
		add("median_"+l.name, "ms", summary.P50, smallerIsBetter)
		add("p90_"+l.name, "ms", summary.P90, observation)
		add("p99_"+l.name, "ms", summary.P99, observation)
	}
	return all
}
