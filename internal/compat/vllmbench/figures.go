package vllmbench

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// A latency is one of ours, under vLLM's names.
type latency struct {
	name, title string
	ours        metric.Latency
}

var latencies = []latency{
	{"ttft", "Time to First Token", metric.TTFT},
	{"tpot", "Time per Output Token (excl. 1st token)", metric.TPOT},
	{"itl", "Inter-token Latency", metric.ITL},
	{"e2el", "End-to-end Latency", metric.E2E},
}

func ourName(theirs string) string { return strings.Replace(theirs, "e2el", metric.E2E.Name(), 1) }

// figures are a cell's own, and those that only its records can give.
type figures struct {
	results.Cell
	meter *measure.Meter
	// records are in the order of their prompts. They keep their gaps only for a detailed result.
	records    []*record.Record
	peakTokens *float64
}

// replay reads the records of a cell, which is below runDir.
func (o *options) replay(cell results.Cell, runDir string) (*figures, error) {
	f := &figures{Cell: cell}
	start := record.Micros(math.MaxInt64)
	again, err := replay.Cell(runDir, cell, replay.Options{
		Change: o.judgeAsVLLM,
		Each: func(r *record.Record) {
			if !o.detailed {
				r.Gaps = nil
			}
			f.records = append(f.records, r)
			start = min(start, r.Sent)
		},
	})
	if err != nil {
		return nil, err
	}
	f.meter = again.Meter
	slices.SortFunc(f.records, func(a, b *record.Record) int { return cmp.Compare(a.Index, b.Index) })
	f.peakTokens, err = peakTokens(filepath.Join(runDir, cell.Dir), start)
	return f, err
}

// judgeAsVLLM makes the load a closed loop, because vLLM's limits run from the send and never from the due time.
func (o *options) judgeAsVLLM(spec *measure.Spec) {
	spec.Load = measure.LoadSpec{}
	spec.SLO = results.SLOOf(plan.SLO{Limits: o.limits})
}

// percentile is in milliseconds. For ITL it is over every gap of every request.
func (f *figures) percentile(m latency, p float64) float64 {
	return math.Round(f.meter.Latency(m.ours).Percentile(p)*1e3) / 1e6
}

// goodput is null without limits, and where a limit's metric has no sample.
func (f *figures) goodput() *float64 {
	slo := f.meter.Result().SLO
	if slo == nil || slices.ContainsFunc(slo.Limits, func(l measure.LimitResult) bool { return l.Value == nil }) {
		return nil
	}
	return slo.Goodput
}

// peakTokens is the most output in any whole second from start. A reply's tokens are shared evenly among its chunks.
func peakTokens(dir string, start record.Micros) (peak *float64, err error) {
	seconds := map[record.Micros]float64{}
	err = store.ReadRecords(dir, func(r *record.Record) {
		if r.Error != "" {
			return
		}
		at := cmp.Or(r.First, r.End) - start
		share := float64(r.Output) / float64(len(r.Gaps)+1)
		seconds[at/1e6] += share
		for _, gap := range r.Gaps {
			at += gap
			seconds[at/1e6] += share
		}
	})
	for _, tokens := range seconds {
		if peak == nil || tokens > *peak {
			peak = new(math.Round(tokens))
		}
	}
	return peak, err
}

// peakInFlight is the most successful requests under way at one instant.
func (f *figures) peakInFlight() (peak int) {
	var sends, ends []record.Micros
	for _, r := range f.records {
		if r.Error == "" {
			sends = append(sends, r.Sent)
			ends = append(ends, r.End)
		}
	}
	slices.Sort(sends)
	slices.Sort(ends)
	for i, sent := range sends {
		ended, _ := slices.BinarySearch(ends, sent+1)
		peak = max(peak, i+1-ended)
	}
	return peak
}
