package live

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/trial"
)

// statusAt is a repeat of 10 s that does 10 requests a second, of 100 tokens each, and freezes after 4 s.
func statusAt(second int) trial.Status {
	worked := min(second, 4)
	return trial.Status{
		Place:    trial.Place{Cell: "rate=10\x1b[2J", CellID: "a1", Number: 1, Of: 3, Repeats: 1, InOrder: true},
		Elapsed:  time.Duration(second) * time.Second,
		Left:     time.Duration(10-second) * time.Second,
		InFlight: 8,
		Tokens:   int64(1000 * worked),
		Totals:   trial.Totals{OK: 10 * worked, Failed: 3, Output: int64(1000 * worked)},
		Errors:   map[string]int{"timeout": 1, "http_429": 2},
		Recent: []trial.Reading{
			{Name: "ttft_p50", Value: 20},
			{Name: "ttft_p99", Value: float64(200 * worked), Limit: 500},
			{Name: "tpot_p50", Value: 9, Limit: 50},
		},
		Server: map[string]float64{"queued": 5, "running": 3},
	}
}

// A still is an output that keeps the last scene.
type still struct{ scene }

func (*still) log(string)     {}
func (s *still) draw(n scene) { s.scene = n }

func frozenBoard() (*Board, *still) {
	out := new(still)
	board := &Board{out: out}
	board.Kept(results.Cell{Result: measure.Result{Figures: measure.Figures{SLO: &measure.SLOResult{}}}})
	for second := 1; second <= 6; second++ {
		board.Status(statusAt(second))
	}
	return board, out
}

func TestALoadAloneIsShownInDetail(t *testing.T) {
	_, out := frozenBoard()
	got := strings.Join(panel{width: 80}.lines(out.scene, 24), "\n")
	const want = `[2/3] rate=10 [2J
  43 done, 8 in flight, 5s left
  throughput       0 tok/s                  ████▁▁
  ttft_p50         20.0 ms                  ██████
  ttft_p99          800 ms  over 500 ms     ▃▅▆███
  tpot_p50         9.00 ms  within 50.0 ms  ██████
  server queue           5  3 running       ██████
  errors: 2 http_429, 1 timeout
  nothing has come for 2s
cells finished: 1, missed the SLO: 1, not valid: 1, about 15s left in all`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTimeoutsDoNotEndASilence(t *testing.T) {
	var l load
	for second := range 4 {
		l = l.next(trial.Status{
			Place:    trial.Place{Cell: "c"},
			Elapsed:  time.Duration(second+1) * time.Second,
			InFlight: 8,
			Tokens:   100,
			Totals:   trial.Totals{OK: 10, Failed: second},
			Errors:   map[string]int{"timeout": second},
			Recent:   []trial.Reading{{Name: "ttft_p50", Value: 20}},
		})
	}
	if got := l.silence(); got != 3*time.Second {
		t.Errorf("nothing has come for %v, want 3s", got)
	}
}

func TestNoLineOutgrowsItsWindow(t *testing.T) {
	_, out := frozenBoard()
	for width := range 100 {
		for _, height := range []int{0, 1, 4, 24} {
			lines := panel{term.Screen{Colour: true}, width}.lines(out.scene, height)
			if len(lines) > height {
				t.Fatalf("%d lines in a window of %d", len(lines), height)
			}
			for _, line := range lines {
				if ansi.StringWidth(line) >= width {
					t.Fatalf("%q in a window of %d", line, width)
				}
			}
		}
	}
}

func TestEachHostAndShardHasALine(t *testing.T) {
	out := new(still)
	board := &Board{out: out}
	board.Host("gpu", "launching", "")
	board.Host("pods", "starting the shards", "")
	for _, shard := range []int{2, 1} {
		status := statusAt(3)
		status.Host, status.Shard = "pods", shard
		board.Status(status)
	}
	const figures = " [2/3] 33 done, 3 errors (2 http_429, 1 timeout), 8 in flight, 1000 tok/s, " +
		"ttft_p99 600 ms (over 500 ms), 8s left\n"
	want := "gpu: launching\npods shard 0" + figures + "pods shard 1" + figures + "about 18s left in all"
	if got := strings.Join(panel{width: 200}.lines(out.scene, 24), "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	board.Host("gpu", "", "")
	board.Host("pods", "", "")
	if !out.empty() {
		t.Errorf("hosts that have ended leave %+v", out.scene)
	}
}

func TestAPipeGetsANewStageAtOnceAndFewDetails(t *testing.T) {
	var text strings.Builder
	board := NewBoard(term.Open(&text), false)
	board.Host("gpu", "setup", "line 1")
	board.Host("gpu", "setup", "line 2")
	board.Host("gpu", "cells", "a: b")
	if want := "gpu: setup: line 1\ngpu: cells: a: b\n"; text.String() != want {
		t.Errorf("got %q, want %q", &text, want)
	}
}

func TestTheEndpointAddsUpRepeatsAndEndsOnTheResult(t *testing.T) {
	endpoint, err := Listen("0")
	if err != nil || !strings.HasPrefix(endpoint.URL, "http://127.0.0.1:") {
		t.Fatalf("%+v: %v", endpoint, err)
	}
	defer endpoint.Close()
	wantLines := func(lines ...string) {
		t.Helper()
		response, err := http.Get(endpoint.URL)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		for _, line := range lines {
			line = strings.Replace(line, "CELL", `cell="a \"b\"",`, 1)
			if !strings.Contains(string(page), "\ninferbench_"+line+"\n") {
				t.Errorf("no %s in\n%s", line, page)
			}
		}
	}
	board := NewBoard(term.Open(io.Discard), true, endpoint)
	for _, at := range [][2]int{{0, 1}, {0, 4}, {1, 1}, {1, 2}} {
		status := statusAt(at[1])
		status.Cell, status.Repeat = `a "b"`, at[0]
		board.Status(status)
	}
	wantLines(
		`requests_total{CELLid="a1",outcome="ok"} 60`,
		`errors_total{CELLid="a1",kind="http_429"} 4`,
		`requests_in_flight{CELLid="a1",sender="local"} 8`,
		`recent_latency_seconds{CELLid="a1",sender="local",statistic="ttft_p99"} 0.4`)

	cell := results.Cell{ID: "a1", Name: `a "b"`}
	cell.Verdict, cell.Requests.OK, cell.Tokens.Input = measure.Valid, 77, measure.NoCount
	cell.E2E = &measure.Summary{Count: 77, Mean: 1000}
	board.Finished(cell)
	wantLines(
		`requests_total{CELLid="a1",outcome="ok"} 77`,
		`tokens_total{CELLdirection="input",id="a1"} 0`,
		`latency_seconds_sum{CELLid="a1",latency="e2e"} 77`,
		`cell_verdict{CELLid="a1",verdict="valid"} 1`)
}
