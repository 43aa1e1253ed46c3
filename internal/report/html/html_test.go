package html

import (
	"bytes"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

func pageOf(runs ...archive.Run) *page { return newPage(runs) }

func TestTextStaysText(t *testing.T) {
	plain := written(t, sweep(8, 0))
	got := written(t, hostileRun())
	for _, markup := range []string{"</script", "<!--", "<img", "%!"} {
		want := bytes.Count(plain, []byte(markup))
		if n := bytes.Count(got, []byte(markup)); n != want {
			t.Errorf("%s appears %d times, want %d", markup, n, want)
		}
	}
}

func TestMissingAndDamagedFiles(t *testing.T) {
	r := saved(t, sweep(4, 0))
	r.Cells[1].Dir = "cells"
	r.Cells[2].Dir = store.ResultsFile // as for another tool's result
	put(t, filepath.Join(r.Path, r.Cells[3].Dir, store.DetailFile), []byte(`{"percen`))
	put(t, filepath.Join(r.Path, r.Cells[3].Dir, store.TelemetryFile), []byte("nonsense\n"))
	wantUnread := []int{0, 0, 0, 2}
	for i, c := range pageOf(r).Cells {
		whole := i == 0
		if (c.Detail != nil) != whole || (c.Telemetry != nil) != whole || len(c.Unread) != wantUnread[i] {
			t.Errorf("cell %d: detail %t, telemetry of %d repeats, unread %q",
				i, c.Detail != nil, len(c.Telemetry), c.Unread)
		}
	}
	if bytes.Contains(written(t, r), []byte(filepath.Base(filepath.Dir(r.Path)))) {
		t.Error("the report gives a local path")
	}
}

func TestThinningKeepsGaps(t *testing.T) {
	r := thin([]telemetry.Sample{
		{At: 0, Values: map[string]float64{"queued": 2, "new": 7}},
		{At: 1e6, Values: map[string]float64{"queued": 5}},
		{At: 2e6, Values: map[string]float64{"queued": 123456}},
	}, 2)
	want := `{"at_s":[0.5,2],"curves":[{"title":"new","unit":"new","values":[7,null]},` +
		`{"title":"Queued","unit":"requests","values":[3.5,123456]}],"merged":2}`
	if got := string(encode(t, r)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFrontIsWhatNothingBeats(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	for range 200 {
		var points [][2]float64
		var cells, want []int
		for i := range 12 {
			points = append(points, [2]float64{float64(random.IntN(5)), float64(random.IntN(5))})
			cells = append(cells, i)
		}
		for i, p := range points {
			if !slices.ContainsFunc(points, func(q [2]float64) bool { return q != p && q[0] >= p[0] && q[1] <= p[1] }) {
				want = append(want, i)
			}
		}
		got := paretoFront(cells, func(i int) (float64, float64) { return points[i][0], points[i][1] })
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Fatalf("the front of %v is %v, want %v", points, got, want)
		}
	}
}

func TestFrontsKeepToValidCellsOfOneWorkload(t *testing.T) {
	r := sweep(4, 0)
	// These two would beat every other cell, but one is invalid and one has another workload.
	r.Cells[1].Figures = madeUp(64, 0.1, 1)
	r.Cells[1].Verdict = measure.Invalid
	r.Cells[2].Figures = madeUp(64, 0.1, 1)
	r.Cells[2].Params["input_tokens"] = 1
	all := pageOf(r).Workloads
	for i, want := range [][]int{{0, 3}, {2}} {
		if w := all[i]; !slices.Equal(w.Latencies[0].Front, want) || !slices.Equal(w.PerUser.Front, want) {
			t.Errorf("%s has the fronts %v and %v, want %v", w.Name, w.Latencies[0].Front, w.PerUser.Front, want)
		}
	}
}

func TestOpenLoopPlotsWhatTheSLOJudged(t *testing.T) {
	r := sweep(1, 0)
	c := &r.Cells[0]
	c.E2EFromDue = c.E2E
	c.SLO.Limits[0].Value = new(999.0)
	p := pageOf(r)
	first := p.Workloads[0].Latencies[0]
	value := p.Cells[0].Values[first.Y]
	if value != 999 || first.Title != "TTFT p99 from due" || !slices.Equal(first.Limits, []float64{300}) {
		t.Errorf("the first plot is %+v, of %v", first, value)
	}
}

func TestWhatIsUnknownIsNeverZero(t *testing.T) {
	r := sweep(16, 0)
	r.Cells[0].TTFT.P90 = 0
	p := pageOf(r)
	if _, ok := p.Cells[0].Values["ttft_p90"]; ok {
		t.Error("a missing statistic has a value")
	}
	if slices.ContainsFunc(p.Figures, func(f figure) bool { return f.Name == "joules_per_output_token" }) {
		t.Error("a figure that no cell has is shown")
	}
	// The cheapest cell of the first host, at concurrency 64, misses the SLO.
	if hosts := p.Workloads[0].Hosts; *hosts[0].Best != 2 || hosts[3].Price != "unknown" {
		t.Errorf("the hosts are %s", encode(t, hosts))
	}
}

func TestNoiseBand(t *testing.T) {
	runs := nights(1, 7)
	for i, rate := range []float64{9, 10, 500, 11, 20, 10, 10} {
		c := &runs[i].Cells[0]
		c.Repeats = c.Repeats[:2]
		c.Repeats[0].Throughput.Requests = new(rate - 1)
		c.Repeats[1].Throughput.Requests = new(rate + 1)
	}
	runs[2].Cells[0].Verdict = measure.Invalid
	runs[6].Run.Hosts[0].GPUs[0].Name = "another"
	points := pageOf(runs...).History.Tracks[0].Trends[0].Points
	for i, p := range points {
		if banded := len(p) == 5; banded != (i == 4 || i == 5) {
			t.Errorf("run %d has the point %v", i, p)
		}
	}
	reach := 4.3027 * math.Sqrt(1+1.0/3) // t for two degrees of freedom; 9, 10 and 11 have a deviation of 1
	want := point{20, 19, 21, 10 - reach, 10 + reach}
	if !slices.EqualFunc(points[4], want, func(a, b float64) bool { return math.Abs(a-b) < 0.001 }) {
		t.Errorf("got %v, want %v", points[4], want)
	}
	if pageOf(runs[0]).History != nil {
		t.Error("one run has a history")
	}
}

func TestAStepIsNotNoise(t *testing.T) {
	rate := pageOf(nights(1, 22)...).History.Tracks[0].Trends[0] // a fifth slower from the 16th night
	points := rate.Points
	steppedDown := rate.Verdicts[15] == "worse" && rate.Verdicts[16] == "worse"
	if !steppedDown || rate.Verdicts[21] != "" || points[21][4] > points[14][0] {
		t.Errorf("the last points are %v", points[14:])
	}
}

func TestSimulatedCellsAreLabelled(t *testing.T) {
	demo, mixed := sweep(2, 0), sweep(2, 0)
	demo.Run.Simulated = true
	mixed.Run.Simulated = true
	mixed.Cells[1].Params["engine"] = "sim"
	for lead, r := range map[string]archive.Run{"These figures": demo, "Some of": mixed} {
		if got := pageOf(r).Simulated; !strings.HasPrefix(got, lead) || !strings.HasSuffix(got, "prices are made up.") {
			t.Errorf("the label is %q", got)
		}
	}
	if got := pageOf(sweep(2, 0)).Simulated; got != "" {
		t.Errorf("a real run has the label %q", got)
	}
}

func TestFiveHundredCellsFitInTenMegabytes(t *testing.T) {
	few := len(written(t, saved(t, sweep(20, 0))))
	none := len(written(t, sweep(0, 0)))
	if size := none + (few-none)*25; size > 10e6 {
		t.Errorf("500 cells would take %d bytes", size)
	}
}

// BenchmarkSmall is the fixed cost that the report adds to a run: a few cells, with no files to read.
func BenchmarkSmall(b *testing.B) {
	r := sweep(8, 0)
	size := 0
	for b.Loop() {
		size = len(written(b, r))
	}
	b.ReportMetric(float64(size)/1e6, "MB/report")
}

// BenchmarkLarge reads 500 cells of a million requests in all, and writes their report.
// Its memory is all that the process ever took from the system.
func BenchmarkLarge(b *testing.B) {
	dir := saved(b, sweep(500, 0)).Path
	size := 0
	for b.Loop() {
		runs, err := archive.Read([]string{dir}, nil)
		if err != nil {
			b.Fatal(err)
		}
		size = len(written(b, runs...))
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(size)/1e6, "MB/report")
	b.ReportMetric(float64(memory.Sys)/(1<<20), "peak-MiB")
	if size > 10e6 || memory.Sys > 300<<20 {
		b.Errorf("the report has %d bytes and took %d MiB: want under 10 MB and 300 MiB", size, memory.Sys>>20)
	}
}

func TestLoggedTimesAreColumnsWhereACellHasThem(t *testing.T) {
	r := sweep(2, 0)
	r.Cells[0].Telemetry = telemetry.Summary{
		telemetry.QueueMS:      {P50: new(3.0)},
		telemetry.PredictionMS: {P50: new(7.0)},
	}
	figures := figuresOf(r.Cells)
	for name, want := range map[string]bool{"queue_p50": true, "handler_p50": false, "prediction_p50": true} {
		got := slices.ContainsFunc(figures, func(f figure) bool { return f.Name == name && f.Column })
		if got != want {
			t.Errorf("%s is a column: %t", name, got)
		}
	}
	if got := pageOf(r).Cells[0].Values; got["queue_p50"] != 3 || got["prediction_p50"] != 7 {
		t.Errorf("the values are %v", got)
	}
}

func TestTheScriptsAreGivenTheLatencies(t *testing.T) {
	p := pageOf(sweep(1, 0))
	want := `[["ttft","TTFT"],["ttft_from_due","TTFT from due"],["tpot","TPOT"],["itl","ITL"],` +
		`["e2e","End to end"],["e2e_from_due","End to end from due"],` +
		`["ttfa","First audio"],["ttfa_from_due","First audio from due"],["underrun","Underrun"]]`
	if got := string(encode(t, p.Latencies)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if !slices.Equal(p.Statistics, []string{"mean", "p50", "p90", "p99"}) {
		t.Errorf("the statistics are %q", p.Statistics)
	}
}
