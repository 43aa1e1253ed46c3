package peers

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/textfile"
)

// AIPerfRows reads profile_export.jsonl, which has a line for each request.
var AIPerfRows = compat.JSONReader("request_start_ns", readAIPerfRows)

const maxRowBytes = 16 << 20

// readAIPerfRows prefers the summary beside the rows, which alone says what the load was.
func readAIPerfRows(path string) ([]*results.Results, error) {
	stem := strings.TrimSuffix(path, filepath.Ext(path))
	if strings.HasSuffix(stem, "_raw") {
		return nil, nil // It has the same requests' bodies.
	}
	for _, summary := range []string{stem + "_aiperf.json", stem + ".json"} {
		if _, err := os.Stat(summary); err == nil && summary != path {
			return nil, archive.SeeInstead(summary)
		}
	}
	file, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows := aiperfRows{began: math.MaxInt64}
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxRowBytes)
	number := 1
	for ; lines.Scan(); number++ {
		if err := rows.add(lines.Text()); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", path, number, err)
	}
	if rows.ended == 0 {
		return nil, fmt.Errorf("%s holds no request of the profiling phase", path)
	}
	return runOf(path, cellOf(plan.Params{"tool": "aiperf"}, time.Unix(0, rows.began), rows.figures()))
}

// aiperfRows adds up the requests of a file.
type aiperfRows struct {
	counts        measure.Figures
	latencies     [metric.Count]measure.Histogram
	input, output measure.Histogram
	began, ended  int64 // in nanoseconds, which a float cannot hold
}

func (a *aiperfRows) add(line string) error {
	if strings.TrimSpace(line) == "" {
		return nil
	}
	row := gjson.Parse(line)
	about := row.Get("metadata")
	if !gjson.Valid(line) || !about.Get("request_start_ns").Exists() {
		return errors.New("this is not a whole record of a request")
	}
	if phase := about.Get("benchmark_phase").Str; phase != "" && phase != "profiling" {
		a.counts.Requests.Warmup++
		return nil
	}
	a.began = min(a.began, about.Get("request_start_ns").Int())
	a.ended = max(a.ended, about.Get("request_end_ns").Int())
	if failure := row.Get("error"); failure.IsObject() {
		countError(&a.counts, failure, 1)
		return nil
	}
	a.counts.Requests.OK++
	metrics := row.Get("metrics")
	addValues(&a.input, metrics.Get("input_sequence_length"), 1)
	addValues(&a.output, metrics.Get("output_sequence_length"), 1)
	for latency, name := range aiperfLatencies {
		scale, err := inMilliseconds(name, metrics.Get(name))
		if err != nil {
			return err
		}
		addValues(&a.latencies[latency], metrics.Get(name), scale)
	}
	return nil
}

// addValues takes a metric's value, or its list of them.
func addValues(h *measure.Histogram, m gjson.Result, scale float64) {
	for _, value := range m.Get("value").Array() {
		if v := number(value); v != nil {
			h.Add(*v * scale)
		}
	}
}

func (a *aiperfRows) figures() measure.Figures {
	f := a.counts
	for latency := range aiperfLatencies {
		*f.LatencyField(latency) = a.latencies[latency].Summary()
	}
	f.Tokens.InputPerRequest, f.Tokens.OutputPerRequest = a.input.Summary(), a.output.Summary()
	f.Tokens.Input, f.Tokens.Output = total(f.Tokens.InputPerRequest), total(f.Tokens.OutputPerRequest)
	f.DurationS = new(float64(a.ended-a.began) / 1e9)
	f.Throughput = measure.Throughput{
		Requests: perSecond(measure.Count(f.Requests.OK), f.DurationS),
		Input:    perSecond(f.Tokens.Input, f.DurationS),
		Output:   perSecond(f.Tokens.Output, f.DurationS),
	}
	return f
}

func total(lengths *measure.Summary) measure.Count {
	if lengths == nil {
		return measure.NoCount
	}
	return measure.Count(math.Round(lengths.Mean * float64(lengths.Count)))
}
