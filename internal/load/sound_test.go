package load

import (
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
)

func TestAPlayerStallsWhereTheSoundRunsOut(t *testing.T) {
	start := time.Now()
	r := reply{runner: &runner{start: start, traits: Traits{Streams: true}}}
	rec := &record.Record{Sent: 10_000}
	r.reset(rec, false)
	// Each piece lasts 100 ms. The player needs them at 60, 160, 260, and after its stall at 400 and 500.
	for _, at := range []time.Duration{60, 70, 300, 400, 525} {
		r.handle(Stamp{At: start.Add(at * time.Millisecond)}, []api.Event{{Kind: api.AudioEvent, SoundMicros: 100_000}})
	}
	want := record.Audio{Length: 500_000, First: 50_000, Underrun: 65_000, Underruns: 2}
	if *rec.Audio != want {
		t.Errorf("got %+v, want %+v", *rec.Audio, want)
	}
}
