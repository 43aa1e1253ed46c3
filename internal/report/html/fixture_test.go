package html

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

const hostile = `</script><!-- <img src=x onerror="console.error(1)"> %s a|b '=1+1`

var (
	sweepHosts  = []string{"l4", "a100", "h100", "on-premises", "l40s"}
	sweepPrices = []float64{0.8, 2.9, 5.2, 0, 1.9}
)

// sweep makes up a run of n cells, each of 2,000 requests in five repeats. It has no files.
// Loads vary first, then hosts, models and workloads.
func sweep(n, night int) archive.Run {
	noise := rand.New(rand.NewPCG(1, uint64(night)))
	r := results.New(results.Run{
		Version: "1.0.0", Plan: "made-up", Complete: true, Label: fmt.Sprintf("%07x", noise.Uint32()>>4),
		Started: time.Date(2026, 3, 1+night, 2, 0, 0, 0, time.UTC),
	})
	for _, name := range sweepHosts[:min(len(sweepHosts), (n+3)/4)] {
		r.Run.Hosts = append(r.Run.Hosts, results.Host{Name: name, Hardware: telemetry.Hardware{CPU: "A CPU", CPUs: 16, GPUs: []telemetry.GPU{{Name: name}}}})
	}
	for i := range n {
		users, host, model, input := 1<<(i%4*2), i/4%5, i/20%5, 128<<(i/100)
		params := plan.Params{"concurrency": users, "host": sweepHosts[host], "model": fmt.Sprintf("acme/chat-%db", 7+6*model), "input_tokens": input}
		pace := (8 + 0.4*float64(users)) * float64(2+model) / float64(2+host*3%7)
		if night >= 15 {
			pace *= 1.2
		}
		c := results.Cell{ID: params.ID(), Params: params, Host: sweepHosts[host], Dir: fmt.Sprint("cells/", i), Finished: true}
		c.Name = params.Describe([]string{"host", "model", "concurrency"})
		c.Flags = []string{"--model", params.Text("model"), "--concurrency", params.Text("concurrency")}
		c.Verdict, c.Figures = measure.Valid, madeUp(users, pace, 2000)
		pace *= 1 + 0.02*noise.NormFloat64()
		for range 5 {
			c.Repeats = append(c.Repeats, madeUp(users, pace*(1+0.02*noise.NormFloat64()), 400))
		}
		c.Cost = cost.Of(&c.Figures, cost.Price{PerHour: sweepPrices[host]}, 0, 0)
		if i%11 == 7 {
			c.Requests.OK, c.Requests.Failed = 1400, 600
			c.Errors = []measure.ErrorKind{{Kind: "http_503", Count: 600, Message: hostile}}
			c.Warn(measure.Warning{Code: "errors", Verdict: measure.Invalid, Message: "600 of 2000 requests failed", Fix: "See the server's log."})
		}
		r.Cells = append(r.Cells, c)
	}
	return archive.Run{Results: r, Path: "missing"}
}

func madeUp(users int, pace float64, requests int) measure.Figures {
	spread := func(ms float64) *measure.Summary {
		return &measure.Summary{Mean: 1.1 * ms, P50: ms, P90: 1.4 * ms, P99: 2 * ms}
	}
	ttft := pace * (3 + float64(users)/6)
	rate := 1000 * float64(users) / (ttft + 127*pace)
	met := 2*ttft <= 300
	return measure.Figures{
		Requests:   measure.Requests{Sent: requests, OK: requests},
		Throughput: measure.Throughput{Requests: &rate, Output: new(128 * rate), Total: new(256 * rate)},
		TTFT:       spread(ttft), TPOT: spread(pace), ITL: spread(pace), E2E: spread(ttft + 127*pace),
		SLO: &measure.SLOResult{Met: met, Limits: []measure.LimitResult{{Name: "ttft_p99", Limit: 300, Value: new(2 * ttft), Met: met}}},
	}
}

// saved gives a run a folder, with ten minutes of every kind of telemetry for each cell.
func saved(t testing.TB, r archive.Run) archive.Run {
	r.Path = t.TempDir()
	noise := rand.New(rand.NewPCG(2, 0))
	about := func(v float64) float64 { return math.Round(v*(900+200*noise.Float64())) / 1000 }
	var samples []byte
	for i := range 600 {
		s := telemetry.Sample{Repeat: i / 120, At: record.Micros(i%120) * 1e6, Values: map[string]float64{
			"cpu_percent": about(30), "memory_mib": about(20000), "gpu_percent": about(85), "gpu_memory_mib": about(70000),
			"gpu_watts": about(400), "running": about(16), "queued": about(3), "kv_cache_percent": about(40),
			"cache_hit_tokens": float64(i * 1234), "cache_query_tokens": float64(i * 23456), "preemptions": float64(i / 50),
		}}
		samples = append(append(samples, encode(t, s)...), '\n')
	}
	for _, c := range r.Cells {
		d := measure.New(measure.Spec{}).Detail()
		for name, s := range map[string]*measure.Summary{"ttft": c.TTFT, "tpot": c.TPOT, "itl": c.ITL, "e2e": c.E2E} {
			for _, p := range d.Percentiles {
				d.Latency[name] = append(d.Latency[name], math.Round(1000*s.P50*math.Pow((p+1)/(101-p), 0.17))/1000)
			}
		}
		for range c.Repeats {
			line := measure.Timeline{StepS: 3, MeasuredS: 6}
			for range 40 {
				line.InFlight, line.Requests = append(line.InFlight, about(16)), append(line.Requests, about(*c.Throughput.Requests))
				line.Output, line.Failures = append(line.Output, about(*c.Throughput.Output)), append(line.Failures, 0)
				line.Wait = append(line.Wait, new(about(c.TTFT.Mean)))
			}
			d.Timelines = append(d.Timelines, line)
		}
		put(t, filepath.Join(r.Path, c.Dir, store.DetailFile), encode(t, d))
		put(t, filepath.Join(r.Path, c.Dir, store.TelemetryFile), samples)
	}
	put(t, filepath.Join(r.Path, store.ResultsFile), encode(t, r.Results))
	return r
}

func nights(cells, n int) (runs []archive.Run) {
	for night := range n {
		runs = append(runs, sweep(cells, night))
	}
	return runs
}

func encode(t testing.TB, v any) []byte {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func put(t testing.TB, path string, text []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
}

func written(t testing.TB, runs ...archive.Run) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, runs); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// hostileRun has markup wherever a user or a server can put text.
func hostileRun() archive.Run {
	r := sweep(8, 0)
	r.Run.Name, r.Run.Label, r.Run.Hosts[0].Name = hostile, hostile, hostile
	for i := range r.Cells {
		c := &r.Cells[i]
		c.Name, c.Host, c.Params["model"], c.Flags = hostile, hostile, hostile+fmt.Sprint(i/4), []string{"--model", hostile}
	}
	return r
}
