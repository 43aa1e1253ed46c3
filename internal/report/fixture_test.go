package report

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// cellAt makes a valid cell of 100 requests, each with 100 tokens in and 100 out, at that many requests a second.
func cellAt(concurrency int, requestsPerS float64) results.Cell {
	c := results.Cell{
		Name:   fmt.Sprint("c", concurrency),
		ID:     fmt.Sprint("id", concurrency),
		Host:   "local",
		Params: plan.Params{"model": "m", "concurrency": concurrency},
	}
	c.Verdict = measure.Valid
	c.Requests = measure.Requests{Sent: 100, OK: 100}
	c.Tokens = measure.Tokens{Input: 10_000, Output: 10_000}
	c.Throughput = measure.Throughput{Requests: &requestsPerS, Output: new(100 * requestsPerS)}
	return c
}

// summary has that median, and a 99th percentile of twice as much.
func summary(p50 float64) *measure.Summary {
	return &measure.Summary{Count: 100, Mean: 1.25 * p50, P50: p50, P90: 1.5 * p50, P99: 2 * p50}
}

// streamed gives a cell the latencies of streamed replies.
func streamed(c results.Cell) results.Cell {
	c.TTFT = summary(40)
	c.TTFAT = summary(40)
	c.TPOT = summary(8)
	c.ITL = summary(6)
	c.E2E = summary(800)
	return c
}

func priced(c results.Cell, usdPerHour float64) results.Cell {
	c.Price(cost.Price{PerHour: usdPerHour}, 0)
	return c
}

func judged(c results.Cell, met bool, limits ...measure.LimitResult) results.Cell {
	limits = append(limits, measure.LimitResult{Name: "error_rate", Met: true})
	c.SLO = &measure.SLOResult{Met: met, Limits: limits}
	return c
}

func warned(c results.Cell, verdict measure.Verdict, code, message string) results.Cell {
	w := measure.Warning{Code: code, Verdict: verdict, Message: message, Fix: "Fix " + code + "."}
	c.Warnings = append(c.Warnings, w)
	c.Verdict = c.Verdict.Worse(verdict)
	return c
}

func invalid(c results.Cell) results.Cell {
	return warned(c, measure.Invalid, "errors", "it failed")
}

func with(c results.Cell, param string, value any) results.Cell {
	c.Params[param] = value
	return c
}

func probe(c results.Cell) results.Cell { return with(c, "probe", 1) }

// runOf makes the results of a complete run.
func runOf(cells ...results.Cell) *results.Results {
	r := results.New(results.Run{Complete: true})
	r.Cells = cells
	return r
}

func printed(show func(term.Screen)) string {
	var out strings.Builder
	show(term.Open(&out))
	return out.String()
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// checkText ignores a line break at the start of want, so that a raw string can begin on a line of its own.
func checkText(t *testing.T, got, want string) {
	t.Helper()
	want = strings.TrimPrefix(want, "\n")
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
