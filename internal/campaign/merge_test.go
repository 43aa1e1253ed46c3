package campaign

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// mergeAll merges shards that each sent the same thousand records so many times, and returns the time a record took.
func mergeAll(b *testing.B, shards, thousands int) float64 {
	var thousand bytes.Buffer
	for i := range record.Micros(1000) {
		sent := i * 60e3
		r := record.Record{Due: sent, Sent: sent, First: sent + 2e5 + i, End: sent + 6e5, Input: 128, Output: 17, Gaps: slices.Repeat([]record.Micros{25e3 + i}, 16)}
		_ = json.NewEncoder(&thousand).Encode(r)
	}
	log, err := (&store.Folder{Dir: b.TempDir()}).CreateLog("", store.RecordsFile)
	if err != nil {
		b.Fatal(err)
	}
	defer log.Close()
	meter, start := measure.New(results.SpecOf(plan.Default())), time.Now()
	m := &merge{emit: func(r *record.Record) error { meter.Add(r); return log.Append(r) }}
	var group sync.WaitGroup
	for i := range shards {
		parts := []io.Reader{bytes.NewReader(fmt.Appendf(nil, `{"Outcome":{},"Records":%d}`+"\n", 1000*thousands))}
		for range thousands {
			parts = append(parts, bytes.NewReader(thousand.Bytes()))
		}
		group.Go(func() {
			if err := m.read(i, io.MultiReader(parts...), func() {}); err != nil {
				b.Error(err)
			}
		})
	}
	group.Wait()
	meter.EndRepeat(record.Outcome{})
	if n := meter.Result().Requests.OK; n != shards*thousands*1000 {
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
