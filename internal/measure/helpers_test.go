package measure

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// chat is the spec of a closed loop of streamed chat requests.
func chat() Spec {
	return Spec{
		Repeats:  1,
		Protocol: ProtocolSpec{Stream: true, Prompts: true, Generates: true, IgnoresEOS: true},
		Workload: WorkloadSpec{IgnoreEOS: true},
	}
}

// steady is request i of one slot: 11 tokens, the first at 200 ms and then one every 20 ms.
func steady(i int) *record.Record {
	sent := record.Micros(i) * 400e3
	return &record.Record{
		Index:       i,
		Due:         sent,
		Sent:        sent,
		First:       sent + 200e3,
		Answer:      sent + 200e3,
		End:         sent + 400e3,
		Gaps:        slices.Repeat([]record.Micros{20e3}, 10),
		Input:       128,
		Output:      11,
		AskedInput:  128,
		AskedOutput: 11,
	}
}

// paced makes a spec that of an open loop with spread arrivals.
func paced(s *Spec) {
	s.Load.OpenLoop = true
	s.Load.Paced = true
}

func pacedChat() Spec {
	spec := chat()
	paced(&spec)
	return spec
}

// sloOf takes limits such as "ttft_p99=500ms". It allows no failure.
func sloOf(t *testing.T, limits ...string) *SLO {
	t.Helper()
	slo := &SLO{Limits: make([]metric.Limit, len(limits))}
	for i, text := range limits {
		if err := slo.Limits[i].UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return slo
}

// reply is a successful request with 10 input tokens and a token in each chunk. Its times are in milliseconds.
func reply(sent, ttft record.Micros, gaps ...record.Micros) *record.Record {
	first := (sent + ttft) * ms
	r := &record.Record{
		Due:    sent * ms,
		Sent:   sent * ms,
		First:  first,
		Answer: first,
		End:    first,
		Input:  10,
		Output: 1 + len(gaps),
	}
	for _, gap := range gaps {
		r.Gaps = append(r.Gaps, gap*ms)
		r.End += gap * ms
	}
	return r
}

// failure is a request that got no output. Its times are in milliseconds.
func failure(kind string, sent, end record.Micros) *record.Record {
	return &record.Record{Due: sent * ms, Sent: sent * ms, End: end * ms, Error: kind}
}

// oneSlot returns that many steady requests, each sent as the one before ends.
func oneSlot(count int) []*record.Record { return arrivals(count, 400*time.Millisecond) }

// arrivals returns that many steady requests, due and sent at even intervals.
func arrivals(count int, every time.Duration) []*record.Record {
	records := make([]*record.Record, count)
	for i := range records {
		records[i] = steady(0)
		records[i].Index = i
		records[i].Shift(record.Micros(i) * record.From(every))
	}
	return records
}

// hold has a request wait that long for a slot after it was due.
func hold(r *record.Record, wait record.Micros) {
	r.Shift(wait)
	r.Due -= wait
	r.Held = wait
}

// queueing returns 100 even arrivals. Each quarter of them waits its number of milliseconds for the first output,
// and 200 ms more for the last.
func queueing(every time.Duration, waits [4]record.Micros) []*record.Record {
	records := arrivals(100, every)
	for i, r := range records {
		r.First = r.Sent + waits[i/25]*ms
		r.Answer = r.First
		r.End = r.First + 200*ms
	}
	return records
}

// inOnePiece has all of a reply's chunks come at its end.
func inOnePiece(r *record.Record) {
	r.First = r.End
	r.Answer = r.End
	clear(r.Gaps)
}

// meterOf returns a meter that has measured the records as one repeat.
func meterOf(spec Spec, outcome record.Outcome, records ...*record.Record) *Meter {
	m := New(spec)
	for _, r := range records {
		m.Add(r)
	}
	m.EndRepeat(outcome)
	return m
}

func resultOf(spec Spec, records ...*record.Record) Result {
	return meterOf(spec, record.Outcome{}, records...).Result()
}

// wantJSON checks a value in the form that results.json gives it, where a missing figure is null.
func wantJSON(t *testing.T, name string, got any, want string) {
	t.Helper()
	text, err := json.Marshal(got)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	if string(text) != want {
		t.Errorf("%s:\n got %s\nwant %s", name, text, want)
	}
}
