// Package export writes a run's requests as one flat table, for a user's own tools.
package export

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// A kind is the type of a column's values.
type kind int

const (
	text    kind = iota // string
	whole               // int64
	decimal             // float64
	flag                // bool
	instant             // time.Time
)

// A column's value is nil where a request has no such figure. A count of none is 0.
type column struct {
	name string
	kind kind
	of   func(*request) any
}

// A request is a record, with what its cell knows of it.
type request struct {
	*record.Record
	run       *results.Run
	cell      *results.Cell
	began     time.Time // its repeat; zero where an early release did not store that
	latencies metric.Sample
}

func textColumn(name string, of func(*request) string) column {
	return column{name, text, func(r *request) any { return of(r) }}
}

func countColumn(name string, of func(*request) int) column {
	return column{name, whole, func(r *request) any { return int64(of(r)) }}
}

func flagColumn(name string, of func(*request) bool) column {
	return column{name, flag, func(r *request) any { return of(r) }}
}

func timeColumn(name string, perUnit float64, of func(*request) record.Micros) column {
	return column{name, decimal, func(r *request) any { return float64(of(r)) / perUnit }}
}

var cellColumns = []column{
	textColumn("run", func(r *request) string { return r.run.ID }),
	textColumn("label", func(r *request) string { return r.run.Label }),
	flagColumn("simulated", func(r *request) bool { return r.run.Simulated }),
	textColumn("cell", func(r *request) string { return r.cell.Name }),
	textColumn("cell_id", func(r *request) string { return r.cell.ID }),
	textColumn("host", func(r *request) string { return r.cell.Host }),
	textColumn("verdict", func(r *request) string { return string(r.cell.Verdict) }),
}

var requestColumns = []column{
	countColumn("repeat", func(r *request) int { return r.Repeat }),
	flagColumn("warmup", func(r *request) bool { return r.Warmup }),
	countColumn("index", func(r *request) int { return r.Index }),
	countColumn("turn", func(r *request) int { return r.Turn }),
	countColumn("agent", func(r *request) int { return r.Agent }),
	countColumn("stage", func(r *request) int { return r.Stage }),
	textColumn("class", func(r *request) string { return r.MixClass }),
	flagColumn("ok", func(r *request) bool { return r.Error == "" }),
	textColumn("error", func(r *request) string { return r.Error }),
	countColumn("status", func(r *request) int { return r.Status }),
	textColumn("finish", func(r *request) string { return r.Finish }),
	textColumn("request_id", func(r *request) string { return r.RequestID }),
	{"sent_at", instant, sentAt},
	timeColumn("due_s", 1e6, func(r *request) record.Micros { return r.Due }),
	timeColumn("sent_s", 1e6, func(r *request) record.Micros { return r.Sent }),
	timeColumn("end_s", 1e6, func(r *request) record.Micros { return r.End }),
	timeColumn("connect_ms", 1e3, func(r *request) record.Micros { return r.Connect }),
	latencyColumn("ttft_ms", metric.TTFT),
	latencyColumn("ttfat_ms", metric.TTFAT),
	latencyColumn("tpot_ms", metric.TPOT),
	latencyColumn("itl_max_ms", metric.ITL),
	latencyColumn("e2e_ms", metric.E2E),
	latencyColumn("ttft_from_due_ms", metric.TTFTFromDue),
	latencyColumn("e2e_from_due_ms", metric.E2EFromDue),
	latencyColumn("ttfa_ms", metric.TTFA),
	latencyColumn("rtf", metric.RTF),
	countColumn("input_tokens", func(r *request) int { return r.Input }),
	countColumn("output_tokens", func(r *request) int { return r.Output }),
	countColumn("reasoning_tokens", func(r *request) int { return r.Reasoning }),
	{"cached_tokens", whole, cachedTokens},
	countColumn("reusable_tokens", func(r *request) int { return r.Reusable }),
	flagColumn("tokens_estimated", func(r *request) bool { return r.Estimated }),
	countColumn("images", func(r *request) int { return r.Images }),
	countColumn("items", func(r *request) int { return r.Items }),
}

func sentAt(r *request) any {
	if r.began.IsZero() {
		return nil
	}
	return r.began.Add(time.Duration(r.Sent) * time.Microsecond).UTC()
}

func cachedTokens(r *request) any {
	if r.Cached == nil {
		return nil // The server did not say, which is not the same as none.
	}
	return int64(*r.Cached)
}

// latencyColumn is empty for a request that failed, as the cell's figures leave it out.
func latencyColumn(name string, latency metric.Latency) column {
	return column{name, decimal, func(r *request) any {
		micros := r.latencies[latency]
		if r.Error != "" || math.IsNaN(micros) || math.IsInf(micros, 0) {
			return nil
		}
		return micros / 1e3
	}}
}

// paramColumns has a column for each parameter that any cell has, with its default where a cell left it out.
func paramColumns(runs []archive.Run) []column {
	var cells []*results.Cell
	union := plan.Params{}
	for _, run := range runs {
		for i, c := range run.Cells {
			cells = append(cells, &run.Cells[i])
			maps.Copy(union, c.Params)
		}
	}
	var columns []column
	for _, name := range union.Names() {
		columns = append(columns, paramColumn(name, cells))
	}
	return columns
}

// paramColumn is of numbers if all its values are. A name such as 3.10 or 007 is none, since it would be changed.
func paramColumn(name string, cells []*results.Cell) column {
	texts, numbers := map[*results.Cell]any{}, map[*results.Cell]any{}
	for _, c := range cells {
		value := c.Params.Text(name)
		if value != "" {
			texts[c] = value
		}
		number, err := strconv.ParseFloat(value, 64)
		if err == nil && (plan.Format(number) == value || value == "inf") {
			numbers[c] = number
		}
	}
	values, kind := texts, text
	if len(numbers) == len(texts) {
		values, kind = numbers, decimal
	}
	return column{"param_" + name, kind, func(r *request) any { return values[r.cell] }}
}

func columnsOf(runs []archive.Run) []column {
	return slices.Concat(cellColumns, paramColumns(runs), requestColumns)
}

// Check refuses runs whose requests are not at hand, so that no table lacks some in silence.
func Check(runs []archive.Run) error {
	for _, run := range runs {
		for _, c := range run.Cells {
			if c.Dir == "" {
				return fmt.Errorf("%s is another tool's file, which has no record of each request", run.Path)
			}
			dir := filepath.Join(run.Path, c.Dir)
			if c.Requests.Sent > 0 && (!filepath.IsLocal(c.Dir) || !store.Has(dir, store.RecordsFile)) {
				return fmt.Errorf("a table of requests needs the whole folder of a run, and %s has no %s",
					dir, store.RecordsFile)
			}
		}
	}
	return nil
}

// eachRequest streams the records, so memory does not grow with the runs.
func eachRequest(runs []archive.Run, write func(*request) error) error {
	for _, run := range runs {
		for i := range run.Cells {
			c := &run.Cells[i]
			dir := filepath.Join(run.Path, c.Dir)
			if !filepath.IsLocal(c.Dir) || !store.Has(dir, store.RecordsFile) {
				continue // It was never run.
			}
			if err := eachOfCell(dir, request{run: &run.Run, cell: c}, write); err != nil {
				return err
			}
		}
	}
	return nil
}

func eachOfCell(dir string, r request, write func(*request) error) error {
	began := map[int]time.Time{}
	if store.Has(dir, store.OutcomesFile) {
		note := func(o *results.Outcome) { began[o.Repeat] = o.Started }
		if err := store.ReadLog(filepath.Join(dir, store.OutcomesFile), note); err != nil {
			return err
		}
	}
	openLoop := r.cell.E2EFromDue != nil
	var writeErr error
	err := store.ReadRecords(dir, func(rec *record.Record) {
		if writeErr == nil {
			r.Record, r.began, r.latencies = rec, began[rec.Repeat], metric.Of(rec, openLoop)
			writeErr = write(&r)
		}
	})
	return errors.Join(err, writeErr)
}
