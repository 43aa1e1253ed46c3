package shard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// requests returns the lines of a shard that sent a request every so often, each of which took 600 ms.
func requests(count int, every, late record.Micros) []byte {
	var lines bytes.Buffer
	for i := range record.Micros(count) {
		sent := i*every + late
		_ = json.NewEncoder(&lines).Encode(record.Record{
			Due: sent - late, Sent: sent, First: sent + 2e5 + i, End: sent + 6e5,
			Input: 128, Output: 17, Gaps: slices.Repeat([]record.Micros{25e3 + i}, 16),
		})
	}
	return lines.Bytes()
}

// output returns what a worker writes: its outcome, and then the records so many times over.
func output(outcome string, records []byte, times int) *stream {
	count := bytes.Count(records, []byte("\n")) * times
	parts := []io.Reader{strings.NewReader(fmt.Sprintf(`{"Outcome":%s,"Records":%d}`+"\n", outcome, count))}
	for range times {
		parts = append(parts, bytes.NewReader(records))
	}
	return newStream(io.MultiReader(parts...), func() {})
}

func TestAShardsFaultsAreNotLostAmongTheOthers(t *testing.T) {
	const every = 600e3
	for name, c := range map[string]struct {
		second  *stream
		code    string
		verdict measure.Verdict
		message string
	}{
		"alike":        {second: output("{}", requests(100, every, 0), 1)},
		"nearly alike": {second: output("{}", requests(100, every*0.95, 0), 1)},
		"ends early": {
			output("{}", requests(100, every/2, 0), 1),
			"shard_skew", measure.Suspect, "shard 1 of 2 ran out of requests 29.7 s before the last",
		},
		"sends late": {
			output("{}", requests(100, every, 31e3), 1),
			"client_lag", measure.Suspect, "shard 1 of 2 sent or read 100 of its 100 requests late",
		},
		"falls behind": {
			output(`{"unsent":7}`, requests(100, every, 0), 1),
			"shard_late", measure.Invalid, "shard 1 of 2 fell behind, and never sent 7 requests",
		},
		"is stopped": {
			output(`{"interrupted":true}`, nil, 1),
			"shard_lost", measure.Invalid, "shard 1 of 2 was stopped by something else",
		},
	} {
		cell := plan.Default()
		m := newMerge(t.Context(), cell, 2, replay.NewFold(results.SpecOf(cell)), nil)
		for i, from := range []*stream{output("{}", requests(100, every, 0), 1), c.second} {
			if err := m.read(i, from); err != nil {
				t.Fatal(err)
			}
		}
		outcome, err := m.end()
		if err != nil || len(outcome.Findings) != min(1, len(c.code)) {
			t.Errorf("%s: %+v, %v", name, outcome.Findings, err)
			continue
		}
		for _, f := range outcome.Findings {
			if f.Code != c.code || f.Verdict != c.verdict || !strings.HasPrefix(f.Message, c.message) {
				t.Errorf("%s: %+v", name, f)
			}
		}
	}
}

// foldAndFiles is the sink of a real cell.
type foldAndFiles struct {
	*replay.Fold
	files *store.CellFiles
}

func (s foldAndFiles) Record(r *record.Record) error {
	_ = s.Fold.Record(r)
	return s.files.Record(r)
}

// mergeAll merges shards that each sent the same thousand records so many times, and returns the time a record took.
func mergeAll(b *testing.B, shards, thousands int) float64 {
	thousand := requests(1000, 60e3, 0)
	spec := results.SpecOf(plan.Default())
	files, err := (&store.Folder{Dir: b.TempDir()}).CreateCellFiles("", spec)
	if err != nil {
		b.Fatal(err)
	}
	defer files.Close()
	fold := replay.NewFold(spec)
	m := newMerge(b.Context(), plan.Default(), shards, foldAndFiles{fold, files}, nil)
	start := time.Now()
	var group sync.WaitGroup
	for i := range shards {
		group.Go(func() {
			if err := m.read(i, output("{}", thousand, thousands)); err != nil {
				b.Error(err)
			}
		})
	}
	group.Wait()
	_ = fold.EndRepeat(results.Outcome{})
	if n := fold.Meter().Result().Requests.OK; n != shards*thousands*1000 {
		b.Fatalf("%d records", n)
	}
	return time.Since(start).Seconds() / float64(shards*thousands*1000)
}

// BenchmarkMerge reports a record's time among 64 shards of 100,000, against that among a tenth as many.
func BenchmarkMerge(b *testing.B) {
	for b.Loop() {
		few, many := mergeAll(b, 64, 10), mergeAll(b, 64, 100)
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		b.ReportMetric(many/few, "×time/record")
		b.ReportMetric(many*1e6, "µs/record")
		b.ReportMetric(float64(memory.Sys)/(1<<20), "MiB")
	}
}
