package trial

import (
	"slices"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

func TestReadingsFollowTheLatestRequestsAsTheSLODoes(t *testing.T) {
	limit := func(name string) []metric.Limit {
		l, _ := metric.NewLimit(name, 100*time.Millisecond)
		return []metric.Limit{l}
	}
	r := newRecent(measure.Spec{
		Protocol: measure.ProtocolSpec{Stream: true, Generates: true},
		Load:     measure.LoadSpec{OpenLoop: true},
		SLO: &measure.SLO{
			Limits:  append(limit("ttft_p99"), limit("itl_p50")...),
			Classes: map[string]*measure.SLO{"rag": {Limits: limit("ttft_mean")}},
		},
	})
	// Requests are sent 5 ms after they are due. The early ones are slow, and the last of all met a freeze.
	for i := range record.Micros(3000) {
		ttft, class := record.Micros(10_000), ""
		if i < 2000 {
			ttft = 900_000
		} else if i == 2999 {
			ttft, class = 2_000_000, "rag"
		}
		rec := &record.Record{Due: i * 200_000, MixClass: class, Output: 4, Gaps: []record.Micros{1000, 1000, 7000}}
		rec.Sent = rec.Due + 5000
		rec.First = rec.Sent + ttft
		rec.End = rec.First + 9000
		r.add(rec, metric.Of(rec, true))
	}
	want := []Reading{
		{"ttft_p50", 15, 0}, {"ttft_p99", 2005, 100}, {"tpot_p50", 3, 0}, {"itl_p50", 1, 100},
		{"rag/ttft_mean", 2005, 100},
	}
	copied := r.clone()
	if got := copied.readings(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
