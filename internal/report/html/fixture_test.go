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
		hardware := telemetry.Hardware{CPU: "A CPU", CPUs: 16, GPUs: []telemetry.GPU{{Name: name}}}
		r.Run.Hosts = append(r.Run.Hosts, results.Host{Name: name, Hardware: hardware})
	}
	for i := range n {
		r.Cells = append(r.Cells, sweepCell(i, night, noise))
	}
	return archive.Run{Results: r, Path: "missing"}
}

// sweepCell is a fifth slower from the 16th night on. Every eleventh cell is invalid.
func sweepCell(i, night int, noise *rand.Rand) results.Cell {
	users := 1 << (i % 4 * 2)
	host := i / 4 % 5
	model := i / 20 % 5
	params := plan.Params{
		"concurrency":  users,
		"host":         sweepHosts[host],
		"model":        fmt.Sprintf("acme/chat-%db", 7+6*model),
		"input_tokens": 128 << (i / 100),
	}
	tpot := (8 + 0.4*float64(users)) * float64(2+model) / float64(2+host*3%7)
	if night >= 15 {
		tpot *= 1.2
	}
	c := results.Cell{
		ID:       params.ID(),
		Name:     params.Describe([]string{"host", "model", "concurrency"}),
		Params:   params,
		Host:     sweepHosts[host],
		Dir:      fmt.Sprint("cells/", i),
		Flags:    []string{"--model", params.Text("model"), "--concurrency", params.Text("concurrency")},
		Finished: true,
	}
	c.Verdict = measure.Valid
	c.Figures = madeUp(users, tpot, 2000)
	tonight := tpot * (1 + 0.02*noise.NormFloat64())
	for range 5 {
		c.Repeats = append(c.Repeats, madeUp(users, tonight*(1+0.02*noise.NormFloat64()), 400))
	}
	c.Cost = cost.Of(&c.Figures, cost.Price{PerHour: sweepPrices[host]}, 0, cost.Evidence{})
	if i%11 == 7 {
		c.Requests.OK, c.Requests.Failed = 1400, 600
		c.Errors = []measure.ErrorKind{{Kind: "http_503", Count: 600, Message: hostile}}
		c.Warn(measure.Warning{
			Code:    "errors",
			Verdict: measure.Invalid,
			Message: "600 of 2000 requests failed",
			Fix:     "See the server's log.",
		})
	}
	return c
}

func madeUp(users int, tpot float64, requests int) measure.Figures {
	spread := func(ms float64) *measure.Summary {
		return &measure.Summary{Mean: 1.1 * ms, P50: ms, P90: 1.4 * ms, P99: 2 * ms}
	}
	ttft := tpot * (3 + float64(users)/6)
	e2e := ttft + 127*tpot
	rate := 1000 * float64(users) / e2e
	limit := measure.LimitResult{Name: "ttft_p99", Limit: 300, Value: new(2 * ttft), Met: 2*ttft <= 300}
	return measure.Figures{
		Requests:   measure.Requests{Sent: requests, OK: requests},
		Throughput: measure.Throughput{Requests: &rate, Output: new(128 * rate), Total: new(256 * rate)},
		TTFT:       spread(ttft),
		TPOT:       spread(tpot),
		ITL:        spread(tpot),
		E2E:        spread(e2e),
		SLO:        &measure.SLOResult{Met: limit.Met, Limits: []measure.LimitResult{limit}},
	}
}

// saved gives a run a folder, with ten minutes of every kind of telemetry for each cell.
func saved(t testing.TB, r archive.Run) archive.Run {
	r.Path = t.TempDir()
	noise := rand.New(rand.NewPCG(2, 0))
	about := func(v float64) float64 { return math.Round(v*(900+200*noise.Float64())) / 1000 }
	samples := madeUpTelemetry(t, about)
	for _, c := range r.Cells {
		put(t, filepath.Join(r.Path, c.Dir, store.DetailFile), encode(t, madeUpDetail(c, about)))
		put(t, filepath.Join(r.Path, c.Dir, store.TelemetryFile), samples)
	}
	put(t, filepath.Join(r.Path, store.ResultsFile), encode(t, r.Results))
	return r
}

func madeUpTelemetry(t testing.TB, about func(float64) float64) []byte {
	var lines []byte
	for i := range 600 {
		s := telemetry.Sample{Repeat: i / 120, At: record.Micros(i%120) * 1e6, Values: map[string]float64{
			"cpu_percent":        about(30),
			"memory_mib":         about(20000),
			"gpu_percent":        about(85),
			"gpu_memory_mib":     about(70000),
			"gpu_watts":          about(400),
			"running":            about(16),
			"queued":             about(3),
			"kv_cache_percent":   about(40),
			"cache_hit_tokens":   float64(i * 1234),
			"cache_query_tokens": float64(i * 23456),
			"preemptions":        float64(i / 50),
		}}
		lines = append(lines, encode(t, s)...)
		lines = append(lines, '\n')
	}
	return lines
}

func madeUpDetail(c results.Cell, about func(float64) float64) measure.Detail {
	d := measure.New(measure.Spec{}).Detail()
	for name, s := range map[string]*measure.Summary{"ttft": c.TTFT, "tpot": c.TPOT, "itl": c.ITL, "e2e": c.E2E} {
		for _, p := range d.Percentiles {
			ms := math.Round(1000*s.P50*math.Pow((p+1)/(101-p), 0.17)) / 1000
			d.Latency[name] = append(d.Latency[name], ms)
		}
	}
	for range c.Repeats {
		line := measure.Timeline{StepS: 3, MeasuredS: 6}
		for range 40 {
			line.InFlight = append(line.InFlight, about(16))
			line.Requests = append(line.Requests, about(*c.Throughput.Requests))
			line.Output = append(line.Output, about(*c.Throughput.Output))
			line.Failures = append(line.Failures, 0)
			line.Wait = append(line.Wait, new(about(c.TTFT.Mean)))
		}
		d.Timelines = append(d.Timelines, line)
	}
	return d
}

func nights(cells, n int) []archive.Run {
	var runs []archive.Run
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
	r.Run.Name = hostile
	r.Run.Label = hostile
	r.Run.Hosts[0].Name = hostile
	for i := range r.Cells {
		c := &r.Cells[i]
		c.Name = hostile
		c.Host = hostile
		c.Params["model"] = hostile + fmt.Sprint(i/4)
		c.Flags = []string{"--model", hostile}
	}
	return r
}
