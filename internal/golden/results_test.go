package golden_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// faults change the records of the cell of that title in results.yaml.
var faults = map[string]func(r *record.Record){
	"failures": func(r *record.Record) {
		switch r.Index % 25 {
		case 3:
			*r = record.Record{Index: r.Index, Due: r.Due, Sent: r.Sent, End: r.First}
			r.Error, r.Status = "http_429", 429
			r.Message = "too many <requests> | *now*"
		case 4:
			r.Error, r.Message = record.Timeout, "timed out"
		}
	},
	"refused": func(r *record.Record) {
		*r = record.Record{Index: r.Index, Warmup: r.Warmup, Due: r.Due, Sent: r.Sent, End: r.First}
		r.Error, r.Status = "http_400", 400
		r.Message = "unknown field ignore_eos"
	},
	"overload": func(r *record.Record) {
		wait := record.Micros(r.Index) * 30e3
		r.First += wait
		r.Answer += wait
		r.End += wait
	},
	"doubtful": func(r *record.Record) {
		r.Input /= 2
		r.Cached = new(r.Input - 1)
		r.Output *= 3
		r.Shared, r.Late = 2, 2
		r.Estimated = r.Index%2 == 0
	},
	"reasoning": func(r *record.Record) { r.Answer += r.Gaps[0] + r.Gaps[1] },
	"turns": func(r *record.Record) {
		r.Turn = r.Index%3 + 1
		r.Reusable = (r.Turn - 1) * 40
		r.Cached = new(r.Reusable)
	},
	"images": func(r *record.Record) { r.Images, r.ImageHit = 1, r.Index%2 == 1 },
}

// addRepeat gives the meter the same made-up records every time.
func addRepeat(meter *measure.Meter, cell plan.Cell, rng *rand.Rand) {
	between := func(least, most int) record.Micros { return record.Micros(least + rng.IntN(most-least)) }
	free := make([]record.Micros, max(1, cell.Load.Concurrency))
	var due record.Micros
	for i := -2; i < cell.Load.Requests; i++ {
		slot := (i + 2) % len(free)
		r := &record.Record{Index: i, Due: free[slot], Status: 200, ReadLag: between(5, 50)}
		if i < 0 {
			r.Index, r.Warmup = i+2, true
		}
		if cell.Load.Scheduled() {
			due += between(0, 1+int(2e6/float64(cell.Load.Rate))+1)
			r.Due = due
		}
		if r.Warmup {
			r.Connect = between(100, 300)
		}
		r.Sent = r.Due + r.Connect + between(10, 90)
		r.First = r.Sent + between(40e3, 160e3)
		r.Answer, r.End = r.First, r.First
		r.AskedInput, r.Counted = 128, 128
		r.Input = 139
		r.Output = int(between(8, 24))
		r.AskedOutput = r.Output
		for range r.Output - 1 {
			r.Gaps = append(r.Gaps, between(5e3, 15e3))
			r.End += r.Gaps[len(r.Gaps)-1]
		}
		if fault := faults[cell.Title]; fault != nil {
			fault(r)
		}
		if !cell.Server.Stream {
			r.First, r.Answer = 0, 0
			r.Gaps = nil
		}
		free[slot] = r.End
		meter.Add(r)
	}
}

func fixedResults(t *testing.T) (*results.Results, []measure.Detail) {
	path := testdata(t, "results.yaml")
	documents, err := yamlfile.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.FromFile(path, documents)
	if err != nil {
		t.Fatal(err)
	}
	cells, err := p.Cells()
	if err != nil {
		t.Fatal(err)
	}
	started := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	all := results.New(results.Run{ID: "golden", Started: started, Complete: true, Hosts: []results.Host{}})
	var details []measure.Detail
	for i, cell := range cells {
		meter := measure.New(results.SpecOf(cell))
		for repeat := range cell.Repeat {
			addRepeat(meter, cell, rand.New(rand.NewPCG(uint64(i), uint64(repeat))))
			var outcome record.Outcome
			if cell.Title == "overload" {
				outcome.Unsent = 9
			}
			meter.EndRepeat(outcome)
		}
		c := results.Cell{Name: cell.Name, Params: cell.Params(), Index: i, Host: cell.Host.Label(), Finished: true}
		c.ID, c.Result = c.Params.ID(), meter.Result()
		if cell.Title == "raw" {
			logged := telemetry.Stat{Mean: new(4.0), Max: new(9.0), P50: new(3.5), Count: 40}
			c.Telemetry = telemetry.Summary{"queue_ms": logged, "handler_ms": logged, "prediction_ms": logged}
		}
		c.Price(cost.Price{PerHour: cell.Host.USDPerHour}, cell.TargetRate)
		all.Cells = append(all.Cells, c)
		details = append(details, meter.Detail())
	}
	return all, details
}

func encode(t *testing.T, v any) string {
	var text bytes.Buffer
	if err := store.EncodeJSON(&text, v); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// oneLineEach keeps a golden file short.
func oneLineEach[T any](t *testing.T, values []T) string {
	var lines strings.Builder
	for _, v := range values {
		lines.WriteString(strings.Join(strings.Fields(encode(t, v)), " ") + "\n")
	}
	return lines.String()
}

func TestResultsAndReportsOfFixedRecords(t *testing.T) {
	all, details := fixedResults(t)
	wantGolden(t, "cells.jsonl", oneLineEach(t, all.Cells))
	wantGolden(t, "details.jsonl", oneLineEach(t, details[:3]))
	path := clitest.File(t, store.ResultsFile, encode(t, all))
	for _, format := range []string{"text", "markdown", "csv"} {
		wantGolden(t, "report."+format, clitest.Run(t, "report", path, "--format", format).Want(0).Out)
	}
}
