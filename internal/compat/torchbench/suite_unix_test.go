//go:build linux || darwin

package torchbench_test

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/compat/torchbench"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/store"
	ts "github.com/inferbench/inferbench/internal/torchserve"
	"github.com/inferbench/inferbench/internal/torchserve/torchtest"
)

// clientColumns works out the columns from TS throughput to TS latency mean, for 20 requests, two at a time.
func (c checkout) clientColumns(cellDir string) []string {
	var times []record.Micros
	first, last := record.Micros(math.MaxInt64), record.Micros(0)
	err := store.ReadRecords(filepath.Join(c.dir, cellDir), func(r *record.Record) {
		if r.Warmup {
			return
		}
		began := r.Sent - r.Connect
		times = append(times, r.End-began)
		first = min(first, began)
		last = max(last, r.End)
	})
	if err != nil {
		c.Fatal(err)
	}
	slices.Sort(times)
	ms := func(i int) string { return fmt.Sprintf("%d", (times[i]+500)/1000) }
	wall := float64(last-first) / 1e6
	return []string{fmt.Sprintf("%.2f", 20/wall), ms(10), ms(18), ms(19), fmt.Sprintf("%.3f", 2*wall*1e3/20)}
}

// countdown returns two values for the warm-up, and then 20 down to 1, each plus a fraction.
func countdown(fraction float64) []float64 {
	values := []float64{9000, 9000}
	for v := 20.0; v > 0; v-- {
		values = append(values, v+fraction)
	}
	return values
}

const (
	suite = `
models: [m.yaml]
hardware: &hardware cpu
metrics_cmd: [cmd: cat tmp/benchmark/logs/stats_metrics.json >> uploaded; echo, --namespace: [nightly_, *hardware]]
report_cmd: [cmd: echo, source: from, dest: [to, *hardware]]
`
	modelFile = `
net:
  eager: &usual
    url: "http://127.0.0.1:1/net_v2.mar"
    input: in.jpg
    batch_size: [1]
    workers: [1]
    batch_delay: 7
    requests: 20
    concurrency: 2
    processors: [cpu]
    handler_profiling: true
  broken: {<<: *usual, url: "http://127.0.0.1:1/refused.mar"}
  absent: {<<: *usual, input: none.jpg}
net_2:
  eager: {<<: *usual, url: "http://127.0.0.1:1/other.mar", batch_size: [2], handler_profiling: false}
`
)

func TestASuiteFromKnownLogValues(t *testing.T) {
	server := torchtest.Options{VaryLength: true, Refuse: "refused", Values: map[string][]float64{
		ts.PredictionTime:       countdown(0.25),
		ts.HandlerTime:          countdown(0.5),
		ts.QueueTime:            countdown(0),
		ts.WorkerThreadTime:     {3},
		ts.CPUUtilization:       {10, 20},
		ts.MemoryUtilization:    {30},
		ts.GPUUtilization:       {40},
		ts.GPUMemoryUtilization: {90},
		ts.GPUMemoryUsed:        {8.6e7},
		ts.Preprocess:           {1.111},
		ts.Inference:            {2.226},
		ts.Postprocess:          {0.5},
	}}
	c := newCheckout(t, server, map[string]string{
		"s.yaml":                          suite,
		"benchmarks/models_config/m.yaml": modelFile,
		"ts/version.txt":                  "0.12.0\n",

		"tmp/ts_benchmark/broken_net_w1_b1/ab_report.csv": "old",
		"tmp/ts_benchmark/mine.txt":                       "mine",
		"tmp/benchmark/mine.txt":                          "mine",
	})
	c.run("as auto-benchmark --input s.yaml --tmp_dir tmp --out run").Want(1,
		"broken_net_w1_b1: ", torchtest.Refusal,
		"absent_net_w1_b1: input: ",
		"--namespace nightly_cpu\n",
		"from to/cpu/0.12.0\n",
	)

	// The cell's report.
	const cellDir = "tmp/ts_benchmark/eager_net_w1_b1/"
	client := c.clientColumns(c.glob("run/cells/eager-net-w1-b1-*")[0])
	header := torchbench.Header + ",handler_preprocess_mean,handler_inference_mean,handler_postprocess_mean"
	row := "AB,0," + strings.Join(client, ",") + ",0.0," +
		"1,7,1,[.mar](http://127.0.0.1:1/net_v2.mar),2,[input](in.jpg),20," +
		"11.25,19.25,20.25,11.0,19.0,20.0,10.75,11.0,10.5,3.0,15.0,30.0,40.0,90.0,86000000.0,1.11,2.23,0.5"
	c.want(cellDir+"ab_report.csv", header+"\r\n"+row+"\r\n")

	// Its archives, and what was uploaded.
	packed := c.unpack(cellDir + "benchmark.tar.gz")
	stats := packed["tmp/benchmark/logs/stats_metrics.json"]
	wantStats(t, stats, client)
	uploaded := c.read("uploaded")
	if !strings.HasSuffix(uploaded, stats) || strings.Count(uploaded, "MetricName") != 28 {
		t.Errorf("metrics_cmd saw %s", uploaded)
	}
	if len(packed) != 18 {
		t.Errorf("the archive holds %v", slices.Sorted(maps.Keys(packed)))
	}
	if text := packed["tmp/benchmark/predict.txt"]; !strings.HasPrefix(text, "20.25\n19.25\n") {
		t.Errorf("predict.txt is %q", text)
	}
	if text := packed["tmp/benchmark/conf/config.properties"]; !strings.Contains(text, "cpu_launcher_enable=true") {
		t.Errorf("config.properties is %q", text)
	}
	log := c.unpack(cellDir + "logs.tar.gz")["/logs/ts_log.log"]
	if !strings.Contains(log, "PredictionTime") {
		t.Errorf("the log is %q", log)
	}

	// The suite's summary.
	page := c.read("tmp/ts_benchmark/report.md")
	sections := strings.Split(page, "\n## ")
	if len(sections) != 3 || !strings.Contains(sections[0], "on cpu\n====") {
		t.Fatalf("report.md is:\n%s", page)
	}
	if !strings.HasPrefix(sections[1], "eager_net\n") || strings.Count(sections[1], "|0.12.0|AB|") != 1 {
		t.Errorf("the first group of report.md is:\n%s", sections[1])
	}

	// The stale report is gone, and the user's files are untouched.
	output := strings.ReplaceAll(strings.Join(c.glob("tmp/ts_benchmark/*"), " "), "tmp/ts_benchmark/", "")
	if output != "eager_net_2_w1_b2 eager_net_w1_b1 mine.txt report.md" {
		t.Errorf("the output is %s", output)
	}
	c.want("tmp/benchmark/mine.txt", "mine")
	c.want("benchmarks/config.properties", properties)

	// The server was given the suite's settings.
	calls := strings.Join(torchtest.Calls(c.mockDir), "\n")
	for _, want := range []string{"max_batch_delay=7", "property cpu_launcher_args=--use_logical_core"} {
		if !strings.Contains(calls, want) {
			t.Errorf("no %q in what the server saw:\n%s", want, calls)
		}
	}

	// The other commands can read the output.
	c.run("as update-artifacts --input_dir tmp/ts_benchmark --output_dir past").Want(0)
	c.run("as validate-report --input-report-dir tmp/ts_benchmark --input-artifacts-dir past").
		Want(0, "Model eager_net_w1_b1 successfully validated")
	c.run("report past --format text").Want(0, "eager_net_2_w1_b2")
	c.run("report run --format csv").
		Want(0, "queue_p50_ms", "handler_mean_ms", "prediction_p99_ms,first_error", ",10.75,")
}

// wantStats checks the stats_metrics.json of TestASuiteFromKnownLogValues. client is from clientColumns.
func wantStats(t *testing.T, stats string, client []string) {
	t.Helper()
	wants := []struct{ name, unit, value string }{
		{"throughput", "Count/Second", client[0]},
		{"total_latency_P50", "Milliseconds", client[1]},
		{"total_latency_P90", "Milliseconds", client[2]},
		{"total_latency_P99", "Milliseconds", client[3]},
		{"model_latency_P50", "Milliseconds", "11.25"},
		{"model_latency_P90", "Milliseconds", "19.25"},
		{"model_latency_P99", "Milliseconds", "20.25"},
		{"queue_time_P50", "Milliseconds", "11"},
		{"queue_time_P90", "Milliseconds", "19"},
		{"queue_time_P99", "Milliseconds", "20"},
		{"cpu_percentage_mean", "Percent", "15"},
		{"memory_percentage_mean", "Percent", "30"},
		{"gpu_percentage_mean", "Percent", "40"},
		{"gpu_memory_used_mean", "Megabytes", "8.6e7"},
	}
	entries := gjson.Parse(stats).Array()
	if len(entries) != len(wants) {
		t.Fatalf("the metrics are %s", stats)
	}
	for i, want := range wants {
		got := entries[i]
		matches := got.Get("MetricName").Str == "net_v2._"+want.name &&
			got.Get("Unit").Str == want.unit &&
			got.Get("Value").Num == gjson.Parse(want.value).Num &&
			got.Get("Dimensions|@ugly").Raw == `[{"Name":"batch_size","Value":"1"}]`
		if !matches {
			t.Errorf("got %s, want %v", got.Raw, want)
		}
	}
}
