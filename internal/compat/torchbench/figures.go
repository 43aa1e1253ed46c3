package torchbench

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/torchserve"
)

// A serverMetric is a metric that TorchServe logs.
type serverMetric struct {
	file string // the stem of its text file's name and of its column's
	name string // in the server's log
	host bool   // logged once a minute, and not for each request or batch
}

var (
	allMetrics = []serverMetric{
		{"predict", torchserve.PredictionTime, false},
		{"handler_time", torchserve.HandlerTime, false},
		{"waiting_time", torchserve.QueueTime, false},
		{"worker_thread", torchserve.WorkerThreadTime, false},
		{"cpu_percentage", torchserve.CPUUtilization, true},
		{"memory_percentage", torchserve.MemoryUtilization, true},
		{"gpu_percentage", torchserve.GPUUtilization, true},
		{"gpu_memory_percentage", torchserve.GPUMemoryUtilization, true},
		{"gpu_memory_used", torchserve.GPUMemoryUsed, true},
		{"handler_preprocess", torchserve.Preprocess, false},
		{"handler_inference", torchserve.Inference, false},
		{"handler_postprocess", torchserve.Postprocess, false},
	}
	basicMetrics = allMetrics[:9] // without the handler's stages
)

func (s settings) metrics() []serverMetric {
	if s.on("handler_profiling") {
		return allMetrics
	}
	return basicMetrics
}

// A sample is the measured part of a cell. As in ab and locust, its failures count like any other request.
type sample struct {
	dir     string // the cell's, in the run folder
	started time.Time
	wall    float64 // seconds
	// A request's latency is its time connecting plus its time processing. All three are in ms, and sorted.
	latencies, connecting, processing []float64
	failed, non2xx                    int
	// server holds the log's values in their order, by their files' names.
	server map[string][]float64
}

// readSample reads a cell's records and its server's log. It refuses a cell whose figures should not reach a chart.
func readSample(runDir string, c *results.Cell, requests int) (*sample, error) {
	if err := checkComplete(c, requests); err != nil {
		return nil, err
	}
	s := &sample{dir: filepath.Join(runDir, c.Dir), server: map[string][]float64{}}
	first, last := record.Micros(math.MaxInt64), record.Micros(0)
	_, err := replay.Cell(runDir, *c, replay.Options{Each: func(r *record.Record) {
		if !r.Warmup {
			s.add(r)
			first = min(first, r.Sent-r.Connect)
			last = max(last, r.End)
		}
	}})
	if err != nil {
		return nil, err
	}
	if len(s.latencies) != requests {
		return nil, fmt.Errorf("%s has %d of its %d records", s.dir, len(s.latencies), requests)
	}
	s.started = c.Started.Add(time.Duration(first) * time.Microsecond)
	s.wall = float64(last-first) / 1e6
	for _, times := range [][]float64{s.latencies, s.connecting, s.processing} {
		slices.Sort(times)
	}
	events, err := torchserve.Measured(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, m := range allMetrics {
		s.server[m.file] = events.Values(m.name)
	}
	return s, nil
}

// checkComplete returns why a cell did not get to the end of its requests, or nil if it did.
func checkComplete(c *results.Cell, requests int) error {
	if c.Finished && c.Requests.OK+c.Requests.Failed == requests {
		return nil
	}
	for _, w := range c.Warnings {
		if w.Verdict == measure.Invalid {
			return errors.New(w.Message)
		}
	}
	return fmt.Errorf("it was cut short, with %d of its %d requests answered", c.Requests.OK, requests)
}

func (s *sample) add(r *record.Record) {
	ms := func(t record.Micros) float64 { return float64(max(0, t)) / 1e3 }
	s.latencies = append(s.latencies, ms(r.End-r.Sent+r.Connect))
	s.connecting = append(s.connecting, ms(r.Connect))
	s.processing = append(s.processing, ms(r.End-r.Sent))
	if r.Error != "" {
		s.failed++
	}
	if r.Status >= 300 {
		s.non2xx++
	}
}

// newReport works out ab_report.csv.
func newReport(c *cell, s *sample) *row {
	label, throughput, meanLatency := s.backendColumns(c)
	n := float64(len(s.latencies))
	r := newRow()
	r.add("Benchmark", label)
	r.add("TS failed requests", strconv.Itoa(s.failed))
	r.add("TS throughput", throughput)
	r.addPercentiles("TS latency P", s.latencies, func(ms float64) string { return strconv.Itoa(roundMS(ms)) })
	r.add("TS latency mean", meanLatency)
	r.add("TS error rate", formatFloat(100*float64(s.failed)/n))
	r.add("Batch size", c.settings["batch_size"])
	r.add("Batch delay", c.settings["batch_delay"])
	r.add("Workers", c.settings["workers"])
	r.add("Model", "[.mar]("+c.settings["url"]+")")
	r.add("Concurrency", c.settings["concurrency"])
	r.add("Input", "[input]("+c.settings["input"]+")")
	r.add("Requests", c.settings["requests"])
	r.addPercentiles("Model_p", s.server["predict"], formatFloat)
	r.addPercentiles("Queue time p", s.server["waiting_time"], formatFloat)
	for _, m := range c.metrics() {
		rounded := math.RoundToEven(100*mean(s.server[m.file])) / 100
		r.add(m.file+"_mean", formatFloat(rounded))
	}
	return r
}

// backendColumns returns the three columns that ab and locust each fill in their own way.
func (s *sample) backendColumns(c *cell) (label, throughput, meanLatency string) {
	n := float64(len(s.latencies))
	if !c.locust() {
		return "AB", fmt.Sprintf("%.2f", n/s.wall), fmt.Sprintf("%.3f", s.timePerRequest(c.concurrency()))
	}
	var sum float64
	for ms, count := range s.histogram() {
		sum += float64(ms * count)
	}
	return "Locust", formatFloat(n / max(s.wall, 0.1)), formatFloat(sum / n)
}

// addPercentiles adds the columns of p50, p90 and p99, each named by the prefix and its number.
func (r *row) addPercentiles(prefix string, values []float64, format func(float64) string) {
	sorted := slices.Sorted(slices.Values(values))
	for _, p := range []int{50, 90, 99} {
		r.add(prefix+strconv.Itoa(p), format(percentile(sorted, p)))
	}
}

// timePerRequest is ab's mean, in ms, which comes from the wall time and not from the latencies.
func (s *sample) timePerRequest(concurrency int) float64 {
	return float64(concurrency) * s.wall * 1e3 / float64(len(s.latencies))
}

// histogram counts latencies in the buckets that locust has: to 1 ms below
// 100 ms, to 10 ms below 1 s, to 100 ms below 10 s, and to 1 s above that.
func (s *sample) histogram() map[int]int {
	counts := map[int]int{}
	for _, ms := range s.latencies {
		step := 1.0
		for step < 1000 && ms >= 100*step {
			step *= 10
		}
		counts[int(math.RoundToEven(ms/step)*step)]++
	}
	return counts
}

// percentile picks a value, as ab and benchmark-ab.py do, and does not interpolate.
func percentile(sorted []float64, p int) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[min(p*len(sorted)/100, len(sorted)-1)]
}

func roundMS(ms float64) int { return int(math.Round(ms)) }

// mean returns 0 for no values.
func mean(values []float64) float64 {
	var sum float64
	for _, v := range values {
		sum += v
	}
	return sum / float64(max(1, len(values)))
}
