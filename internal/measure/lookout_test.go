package measure

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// probeOf returns a probe of 1,000 requests under ttft_p90=200ms, and its records, of which some are slow.
func probeOf(t *testing.T, slow func(index int) bool) (Spec, []*record.Record) {
	t.Helper()
	limit, err := metric.NewLimit("ttft_p90", 200*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	var records []*record.Record
	for i := range 1000 {
		due := record.Micros(i * 10_000)
		end := due + 100_000
		if slow(i) {
			end += 200_000
		}
		records = append(records, &record.Record{Due: due, Sent: due, First: end, End: end, Output: 1})
	}
	load := LoadSpec{OpenLoop: true, Rate: 100, Duration: 10 * time.Second}
	return Spec{Probe: true, Load: load, SLO: &SLO{Limits: []metric.Limit{limit}}}, records
}

func TestOnlyAProbeThatCannotRecoverIsHopeless(t *testing.T) {
	for name, c := range map[string]struct {
		slow func(int) bool
		want int // the first record at which it is hopeless
	}{
		"all slow":          {func(int) bool { return true }, 199},
		"a slow start":      {func(i int) bool { return i < 90 }, -1},
		"near the boundary": {func(i int) bool { return i%5 == 0 }, -1},
	} {
		spec, records := probeOf(t, c.slow)
		if got := slices.IndexFunc(records, NewLookout(spec, 0, 1).Hopeless); got != c.want {
			t.Errorf("%s: hopeless at %d, want %d", name, got, c.want)
		}
	}
}

func TestBlocksKeepABurstTogetherInAnyOrder(t *testing.T) {
	spec, records := probeOf(t, func(i int) bool { return i < 50 })
	blocks := func() []LimitBlocks {
		tally := newBlockTally(spec)
		for _, r := range records {
			tally.add(r)
		}
		tally.endRepeat()
		return tally.result()
	}
	forward := blocks()
	if want := []float64{50, 0, 0, 0, 0, 0, 0, 0, 0, 0}; !slices.Equal(forward[0].Totals, want) {
		t.Errorf("got %+v", forward[0])
	}
	slices.Reverse(records)
	if backward := blocks(); !reflect.DeepEqual(forward, backward) {
		t.Errorf("%+v, and in reverse %+v", forward, backward)
	}
}
