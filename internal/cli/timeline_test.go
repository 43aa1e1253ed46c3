package cli_test

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/sim"
	"github.com/inferbench/inferbench/internal/store"
)

// timelineOf returns the first timeline of a cell, and its records.
func timelineOf(t *testing.T, cellDir string) (measure.Timeline, []record.Record) {
	t.Helper()
	var detail measure.Detail
	if err := store.ReadJSON(filepath.Join(cellDir, store.DetailFile), &detail); err != nil {
		t.Fatal(err)
	}
	var records []record.Record
	if err := store.ReadRecords(cellDir, func(r *record.Record) { records = append(records, *r) }); err != nil {
		t.Fatal(err)
	}
	return detail.Timelines[0], records
}

func wantNear(t *testing.T, what string, step int, got, want, within float64) {
	t.Helper()
	if math.Abs(got-want) > within {
		t.Errorf("%s in step %d is %v, and the records give %v", what, step, got, want)
	}
}

func TestTimelinesEqualARecountOfTheRecords(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t, func(c *sim.Config) { c.MaxBatch = 4 }))
	for _, load := range []string{"--concurrency 16", "--rate 200", "--concurrency 4 --stream=false"} {
		args := strings.Fields(load + " --requests 200 --output-tokens 4..30 --out out --json")
		p := clitest.Run(t, append([]string{"run", "--url", url}, args...)...).Want(0)
		cell := p.Results().Cells[0]
		line, records := timelineOf(t, filepath.Join(p.Dir, "out", cell.Dir))
		if line.Started.Before(cell.Started) || cell.Slowest[0].RequestID == "" {
			t.Errorf("the repeat began at %v, and its slowest request is %+v", line.Started, cell.Slowest[0])
		}
		recountSteps(t, line, records)
		recountLatency(t, line, records)
	}
}

func recountSteps(t *testing.T, line measure.Timeline, records []record.Record) {
	width := record.Micros(line.StepS * 1e6)
	tokens := make([]float64, len(line.Output))
	ended, busy := slices.Clone(tokens), slices.Clone(tokens)
	for _, r := range records {
		ended[r.End/width]++
		at := r.First
		if at == 0 {
			at = r.End
		}
		for _, gap := range append([]record.Micros{0}, r.Gaps...) {
			at += gap
			tokens[at/width] += float64(r.Output) / float64(len(r.Gaps)+1)
		}
		for step := range record.Micros(len(busy)) {
			busy[step] += float64(max(0, min(r.End, (step+1)*width)-max(r.Sent, step*width)))
		}
	}
	for step := range tokens {
		wantNear(t, "output", step, line.Output[step], tokens[step]/line.StepS, 0.001)
		wantNear(t, "requests", step, line.Requests[step], ended[step]/line.StepS, 0.001)
		wantNear(t, "in flight", step, line.InFlight[step], busy[step]/float64(width), 0.001)
	}
}

func recountLatency(t *testing.T, line measure.Timeline, records []record.Record) {
	e2e := line.Latency["e2e"]
	steps := make([]measure.Histogram, len(e2e.P50))
	for _, r := range records {
		if !r.Warmup {
			steps[r.Sent/record.Micros(line.LatencyStepS*1e6)].Add(float64(r.End-r.Sent) / 1e3)
		}
	}
	for step, h := range steps {
		if e2e.P50[step] == nil {
			wantNear(t, "the longest latency", step, 0, h.Percentile(100), 0)
			continue
		}
		wantNear(t, "p50", step, *e2e.P50[step], h.Percentile(50), h.Percentile(50)/100+0.001)
		wantNear(t, "p99", step, *e2e.P99[step], h.Percentile(99), h.Percentile(99)/100+0.001)
	}
}
