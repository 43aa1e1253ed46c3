package torchbench

import (
	"io"
	"strings"

	"github.com/inferbench/inferbench/internal/store"
)

// statistics are the columns that stats_metrics.json has, with their names and units there.
var statistics = []struct{ name, column, unit string }{
	{"throughput", "TS throughput", "Count/Second"},
	{"total_latency_P50", "TS latency P50", "Milliseconds"},
	{"total_latency_P90", "TS latency P90", "Milliseconds"},
	{"total_latency_P99", "TS latency P99", "Milliseconds"},
	{"model_latency_P50", "Model_p50", "Milliseconds"},
	{"model_latency_P90", "Model_p90", "Milliseconds"},
	{"model_latency_P99", "Model_p99", "Milliseconds"},
	{"queue_time_P50", "Queue time p50", "Milliseconds"},
	{"queue_time_P90", "Queue time p90", "Milliseconds"},
	{"queue_time_P99", "Queue time p99", "Milliseconds"},
	{"cpu_percentage_mean", "cpu_percentage_mean", "Percent"},
	{"memory_percentage_mean", "memory_percentage_mean", "Percent"},
	{"gpu_percentage_mean", "gpu_percentage_mean", "Percent"},
	{"gpu_memory_used_mean", "gpu_memory_used_mean", "Megabytes"},
}

// A datum is what 'aws cloudwatch put-metric-data' takes.
type datum struct {
	MetricName string
	Dimensions []dimension
	Unit       string
	Value      decimal
}

type dimension struct{ Name, Value string }

// A decimal is a number that JSON writes as Python would.
type decimal float64

func (d decimal) MarshalJSON() ([]byte, error) { return []byte(formatFloat(float64(d))), nil }

// writeStats writes stats_metrics.json.
func (r *row) writeStats(w io.Writer) error {
	prefix := r.metricPrefix()
	data := make([]datum, len(statistics))
	for i, s := range statistics {
		data[i] = datum{
			MetricName: prefix + "_" + s.name,
			Dimensions: []dimension{{Name: "batch_size", Value: r.text["Batch size"]}},
			Unit:       s.unit,
			Value:      decimal(r.numbers[s.column]),
		}
	}
	return store.EncodeJSON(w, data)
}

// metricPrefix returns the name of the model's archive, with "mar)" cut off the end of its link.
// That leaves a dot, as in "vgg11.", which must stay because users' series already have it in their names.
func (r *row) metricPrefix() string {
	link := r.text["Model"]
	name := []rune(link[strings.LastIndex(link, "/")+1:])
	end := max(0, len(name)-len("mar)"))
	return string(name[:end])
}
