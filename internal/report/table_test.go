package report

import (
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/term"
)

func tableOf(r *results.Results) string {
	return printed(func(s term.Screen) { Table(s, r) })
}

// columnsOf gives each column's entries by its heading, and the headings in order. A width of 0 is unlimited.
func columnsOf(width int, cells ...results.Cell) (entries map[string]string, headings string) {
	entries = map[string]string{}
	var order []string
	for _, column := range fittedColumns(cells, VaryingParams(cells), width) {
		heading := strings.TrimSpace(column.Title + " " + column.Unit)
		var values []string
		for _, row := range column.Rows {
			values = append(values, row.Value)
		}
		entries[heading] = strings.Join(values, " ")
		order = append(order, heading)
	}
	return entries, strings.Join(order, ", ")
}

// checkColumns wants "" of a column that must be absent.
func checkColumns(t *testing.T, want map[string]string, cells ...results.Cell) {
	t.Helper()
	got, headings := columnsOf(0, cells...)
	for heading, entries := range want {
		if got[heading] != entries {
			t.Errorf("%s has %q, want %q; the columns are %s", heading, got[heading], entries, headings)
		}
	}
}

func TestTable(t *testing.T) {
	checkText(t, tableOf(runOf(streamed(cellAt(1, 2)), streamed(cellAt(16, 12.34)))), `
model=m
concurrency   ok  req/s  tok/s    TTFT    TTFT    TPOT     ITL     E2E     E2E  verdict
                           out  p50 ms  p99 ms  p50 ms  p99 ms  p50 ms  p99 ms
1            100   2.00    200    40.0    80.0    8.00    12.0     800    1600  valid
16           100   12.3   1234    40.0    80.0    8.00    12.0     800    1600  valid
`)
	checkText(t, tableOf(runOf()), "")
}

func TestCellsThatDifferOnlyInASecretShowTheirIDs(t *testing.T) {
	withSecret := func(id string, concurrency int) results.Cell {
		c := cellAt(concurrency, 2)
		c.ID = id
		c.Params["env.API_TOKEN"] = secret.Masked
		return c
	}
	checkColumns(t, map[string]string{"id": "a b"}, withSecret("a", 1), withSecret("b", 1))
	checkColumns(t, map[string]string{"id": ""}, withSecret("a", 1), withSecret("b", 2))
}

func TestTableEndsWithWarningsAndTheAnswer(t *testing.T) {
	failing := invalid(judged(cellAt(8, 10), false))
	failing.Requests = measure.Requests{Sent: 100, OK: 70, Failed: 30}
	r := runOf(priced(judged(cellAt(1, 5), true), 3.6), failing)
	r.Run.Simulated = true
	checkText(t, tableOf(r), `
SIMULATED model=m
concurrency   ok  failed  req/s  tok/s   all-in        $  SLO     verdict
                                   out  $/M out   /k req
1            100       0   5.00    500     2.00    0.200  met     valid
8             70      30   10.0   1000        -  unknown  missed  invalid

missed the SLO:
  c8: Every limit was kept, but the server did not keep up with the rate.

invalid: errors
  c8: it failed
  Fix errors.

The cheapest cell that meets the SLO is c1: $0.200 per 1,000 requests, at 500 output tokens a second.
  1 of 2 cells is invalid, and left out.
`)
}

func TestTableOfASearchKeepsOnlyTheWarningsThatBearOnIt(t *testing.T) {
	confirming := warned(probe(cellAt(8, 10)), measure.Suspect, "buffered", "in bursts")
	overloading := warned(probe(cellAt(9, 11)), measure.Suspect, "queue_growth", "as it was meant to")
	overloading = warned(overloading, measure.Suspect, "client_lag", "behind")
	r := runOf(judged(confirming, true), judged(invalid(overloading), false))
	r.Searches = []results.Search{{Key: "concurrency", Capacity: new(8.0), Above: new(9.0), Cell: "id8"}}
	_, after, _ := strings.Cut(tableOf(r), "\n\n")
	checkText(t, after, `
suspect: buffered
  c8: in bursts
  Fix buffered.

suspect: client_lag
  c9: behind
  Fix client_lag.

invalid: errors
  c9: it failed
  Fix errors.

Capacity: concurrency 8, confirmed. 9 misses the SLO.
`)
	if n := len(r.Cells[1].Warnings); n != 3 {
		t.Errorf("the results are left with %d of the probe's 3 warnings", n)
	}
}

func TestHeadingGivesAnOverheadThatAllCellsShare(t *testing.T) {
	r := runOf(cellAt(1, 2), cellAt(8, 10))
	r.Cells[0].Tokens.Overhead = new(7.2)
	for want, other := range map[string]float64{"model=m (the server adds 7 tokens a prompt)": 6.6, "model=m": 7.6} {
		r.Cells[1].Tokens.Overhead = &other
		got, _, _ := strings.Cut(tableOf(r), "\n")
		checkText(t, got, want)
	}
}

func TestParameterColumns(t *testing.T) {
	a := with(cellAt(1, 2), "args.max-num-seqs", 64)
	b := with(cellAt(8, 10), "args.max-num-seqs", 256)
	checkColumns(t, map[string]string{"args max-num-seqs": "64 256", "concurrency": "1 8", "model": ""}, a, b)

	// Titles replace the parameters only if they tell every cell apart.
	a = with(a, "title", "small")
	checkColumns(t, map[string]string{"title": "small -", "concurrency": "1 8"}, a, b)
	b = with(b, "title", "large")
	checkColumns(t, map[string]string{"title": "small large", "concurrency": ""}, a, b)
}

func TestThroughputColumns(t *testing.T) {
	embedding := cellAt(1, 2)
	embedding.Throughput = measure.Throughput{Requests: new(2.0), Input: new(256.0), Total: new(256.0)}
	embedding = priced(embedding, 3.6)
	checkColumns(t, map[string]string{
		"tok/s in": "256", "tok/s out": "", "tok/s total": "", "$ /k req": "0.500",
	}, embedding)

	offline := with(cellAt(1, 2), "offline", true)
	offline.Throughput.Input = new(300.0)
	offline.Throughput.Total = new(500.0)
	offline.Steady = &measure.Steady{Throughput: measure.Throughput{Output: new(210.0)}}
	offline.JoulesPerOutputToken = new(1.5)
	checkColumns(t, map[string]string{
		"tok/s in": "", "tok/s out": "200", "tok/s total": "500", "tok/s steady": "210", "J/tok out": "1.50",
	}, offline)
}

func TestLatencyColumns(t *testing.T) {
	reasoning := streamed(cellAt(1, 2))
	reasoning.TTFAT = summary(300)
	reasoning.TTFTFromDue = summary(45)
	reasoning.E2EFromDue = summary(805)
	reasoning.Tokens.PerChunk = new(1.2)
	unstreamed := cellAt(2, 2)
	unstreamed.E2EFromDue = summary(500)
	// Another tool's file has no count, and 0 for a statistic that it lacks.
	foreign := cellAt(3, 2)
	foreign.TTFT = &measure.Summary{P50: 33}
	checkColumns(t, map[string]string{
		"TTFT p50 ms":      "40.0 - 33.0",
		"TTFT p99 ms":      "80.0 - -",
		"from due p99 ms":  "90.0 1000 -",
		"answer p50 ms":    "300 - -",
		"ITL/chunk p99 ms": "12.0 - -",
		"ITL p99 ms":       "",
	}, reasoning, unstreamed, foreign)
}

func TestEstimatedFiguresAreMarked(t *testing.T) {
	c := streamed(cellAt(1, 2))
	c.Tokens.Estimated = true
	c = judged(c, true, measure.LimitResult{Name: "tpot_p90", Value: new(12.0)})
	checkColumns(t, map[string]string{
		"tok/s out": "~200", "TPOT p50 ms": "~8.00", "TPOT p90 ms": "~12.0", "req/s": "2.00", "TTFT p50 ms": "40.0",
	}, c)
}

func TestCacheColumns(t *testing.T) {
	prefix := cellAt(1, 2)
	prefix.Prefix = &measure.Prefix{ReusableTokens: 5000}
	prefix.Tokens.Cached = new(int64(4000))
	images := cellAt(2, 2)
	images.Images = &measure.Images{HitRate: 0.25}
	images.Tokens.Cached = new(int64(1000))
	cold := cellAt(3, 2)
	cold.Tokens.Cached = new(int64(10))
	checkColumns(t, map[string]string{
		"reusable tok %": "50.0 - -", "image hits %": "- 25.0 -", "cached tok %": "40.0 10.0 -",
	}, prefix, images, cold)
}

func TestLoggedTimesAreColumnsInTheirOrder(t *testing.T) {
	a, b := cellAt(1, 2), cellAt(2, 2)
	a.Telemetry = telemetry.Summary{telemetry.PredictionMS: {P50: new(7.0)}, "cpu_percent": {Mean: new(50.0)}}
	b.Telemetry = telemetry.Summary{telemetry.QueueMS: {P50: new(3.0)}}
	_, headings := columnsOf(0, a, b)
	checkText(t, headings, "concurrency, ok, req/s, tok/s out, queue p50 ms, predict p50 ms, verdict")
	checkColumns(t, map[string]string{"queue p50 ms": "- 3.00", "predict p50 ms": "7.00 -"}, a, b)
}

func TestEveryLimitOfAnSLOHasAColumn(t *testing.T) {
	a := judged(streamed(cellAt(1, 2)), true,
		measure.LimitResult{Name: "ttft_p99", Value: new(80.0)},
		measure.LimitResult{Name: "e2e_p99.9", Value: new(1900.0)})
	a.SLO.Goodput = new(1.5)
	b := judged(streamed(cellAt(2, 2)), false, measure.LimitResult{Name: "ttfat_max", Value: new(95.0)})
	_, headings := columnsOf(0, a, b)
	checkText(t, headings, "concurrency, ok, req/s, tok/s out, TTFT p50 ms, TTFT p99 ms, TPOT p50 ms, ITL p99 ms, "+
		"E2E p50 ms, E2E p99 ms, goodput req/s, E2E p99.9 ms, TTFAT max ms, SLO, verdict")
	checkColumns(t, map[string]string{
		"E2E p99.9 ms": "1900 -", "TTFAT max ms": "- 95.0", "goodput req/s": "1.50 -",
	}, a, b)
}

func TestANarrowTerminalLosesTheLeastUsefulColumnsFirst(t *testing.T) {
	const always = "concurrency, ok, req/s, tok/s out, TTFT p50 ms, TTFT p99 ms, TPOT p50 ms, "
	// The whole table is that of TestTable: 87 wide, of which each latency takes 8.
	for width, want := range map[int]string{
		87: always + "ITL p99 ms, E2E p50 ms, E2E p99 ms, verdict",
		86: always + "E2E p50 ms, E2E p99 ms, verdict",
		78: always + "E2E p50 ms, verdict",
		70: always + "verdict",
		20: always + "verdict",
	} {
		if _, got := columnsOf(width, streamed(cellAt(1, 2))); got != want {
			t.Errorf("at a width of %d:\ngot  %s\nwant %s", width, got, want)
		}
	}

	limited := judged(streamed(cellAt(1, 2)), true, measure.LimitResult{Name: "itl_p99", Value: new(12.0)})
	_, got := columnsOf(20, limited)
	checkText(t, got, always+"ITL p99 ms, SLO, verdict")

	// Without a stream, E2E is the only latency, and stays. The whole table is 78 wide.
	logging := cellAt(1, 2)
	logging.E2E = summary(800)
	logging.Telemetry = telemetry.Summary{telemetry.QueueMS: {P50: new(3.0)}, telemetry.HandlerMS: {P50: new(5.0)}}
	_, got = columnsOf(70, logging)
	checkText(t, got, "concurrency, ok, req/s, tok/s out, E2E p50 ms, E2E p99 ms, queue p50 ms, verdict")
	_, got = columnsOf(20, logging)
	checkText(t, got, "concurrency, ok, req/s, tok/s out, E2E p50 ms, E2E p99 ms, verdict")
}

func TestTurnTable(t *testing.T) {
	c := cellAt(1, 2)
	c.Turns = []measure.Turn{
		{Turn: 1, OK: 60, Input: new(100.0), TTFT: summary(40), TPOT: summary(8), E2E: summary(800)},
		{Turn: 2, OK: 40, Input: new(300.0), Cached: new(192.0), E2E: summary(900)},
	}
	_, after, _ := strings.Cut(tableOf(runOf(c)), "\n\n")
	checkText(t, after, `
By turn: c1
turn  ok   input  cached    TTFT    TTFT    TPOT     E2E
          tokens  tokens  p50 ms  p99 ms  p50 ms  p50 ms
   1  60     100       -    40.0    80.0    8.00     800
   2  40     300     192       -       -       -     900
`)
}
