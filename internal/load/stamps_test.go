package load

import (
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
)

func TestChunksThatShareALateRead(t *testing.T) {
	onTime := func(read uint64) Stamp { return Stamp{Read: read} }
	late := func(read uint64) Stamp { return Stamp{Read: read, Lag: 5 * time.Millisecond} }
	for name, c := range map[string]struct {
		stamps       []Stamp
		shared, late int
		first        bool
	}{
		"late but apart":        {[]Stamp{late(1), late(2)}, 0, 0, false},
		"the first two":         {[]Stamp{late(1), late(1), late(2), late(2)}, 2, 2, true},
		"a burst, then a stall": {[]Stamp{onTime(1), onTime(1), late(2), late(2)}, 2, 1, false},
	} {
		folded := &reply{runner: &runner{gauges: &Gauges{}, traits: Traits{Streams: true}}, record: &record.Record{}}
		for _, stamp := range c.stamps {
			folded.handle(stamp, []api.Event{{Kind: api.TextEvent, Text: "a"}})
		}
		r := folded.record
		if r.Shared != c.shared || r.Late != c.late || r.LateFirst != c.first {
			t.Errorf("%s: %+v", name, r)
		}
	}
}
