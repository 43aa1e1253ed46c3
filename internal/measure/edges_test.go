package measure

import (
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

func TestWorkOutsideTheSpanCountsForNothing(t *testing.T) {
	// The span's start falls at every place between two points of a grid.
	for start := record.Micros(400_000); start < 401_000; start += 37 {
		warmup := steady(0)
		warmup.Warmup = true
		warmup.Shift(start - warmup.End)
		measured := steady(0)
		measured.Shift(start)
		cancelled := steady(0)
		cancelled.Error = record.Cancelled
		cancelled.Shift(measured.End)

		r := resultOf(chat(), warmup, measured, cancelled)
		wantJSON(t, "throughput", r.Throughput,
			`{"requests_per_s":2.5,"input_tokens_per_s":320,"output_tokens_per_s":27.5,"total_tokens_per_s":347.5}`)
		wantJSON(t, "in flight", r.Load.MeanInFlight, "1")
	}
}

func TestLongWarmupIsExactInBoundedMemory(t *testing.T) {
	const count = 3 * maxEdgePieces
	var e edgeWork
	for i := range record.Micros(count) {
		e.add(i*10, i*10+10, work{requests: 1})
	}
	if len(e.pieces) >= maxEdgePieces {
		t.Errorf("%d pieces are kept", len(e.pieces))
	}
	wantJSON(t, "the last piece and a half", e.between(count*10-15, count*20).requests, "1.5")
	wantJSON(t, "all", int(e.between(0, count*20).requests+0.5), "393216")
}
