package measure

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

func TestPercentilesAreWithinAHundredthOfAPercent(t *testing.T) {
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 0))
		values := make([]float64, 1+rng.IntN(3000))
		var h Histogram
		for i := range values {
			values[i] = math.Exp(10 + rng.NormFloat64()*float64(seed%8))
			h.Add(values[i])
		}
		slices.Sort(values)
		for _, p := range []float64{0, 1, 50, 90, 99, 99.9, 100} {
			rank := float64(len(values)-1) * p / 100
			below, above := values[int(rank)], values[int(math.Ceil(rank))]
			exact := below + (rank-math.Floor(rank))*(above-below)
			if math.Abs(h.Percentile(p)/exact-1) > 1e-4 {
				t.Errorf("seed %d: p%v is %v, not %v", seed, p, h.Percentile(p), exact)
			}
		}
	}
}

func TestCumulativeKeepsItsTotalAsItWidens(t *testing.T) {
	var c cumulative
	for second := range record.Micros(1000) {
		c.add(second*1e6, (second+3)*1e6, 30)
	}
	all := c.between(0, 1003e6)
	middle := c.between(100e6, 200e6)
	if math.Abs(all-30000) > 3 || math.Abs(middle-3000) > 0.01 {
		t.Errorf("all is %v, and 100 s of the middle %v", all, middle)
	}
}

func TestVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*record.Record)
		outcome record.Outcome
		code    string
		verdict Verdict
	}{
		"clean": {
			change:  func(*record.Record) {},
			verdict: Valid,
		},
		"chat template": {
			change: func(r *record.Record) {
				r.Input += 30
				r.Cached = new(30)
			},
			verdict: Valid,
		},
		"server's bursts": {
			change:  func(r *record.Record) { r.Shared = 1 },
			verdict: Valid,
		},
		"idle plain clock": {
			change:  func(r *record.Record) { r.UserClock = true },
			verdict: Valid,
		},
		"busy plain clock": {
			change:  func(r *record.Record) { r.UserClock = true },
			outcome: record.Outcome{Stalled: 0.5},
			code:    "client_lag",
			verdict: Suspect,
		},
		"stalls alone": {
			change:  func(*record.Record) {},
			outcome: record.Outcome{Stalled: 0.5},
			verdict: Valid,
		},
		"stalls and bursts": {
			change:  func(r *record.Record) { r.Shared = 1 },
			outcome: record.Outcome{Stalled: 0.5},
			code:    "client_lag",
			verdict: Suspect,
		},
		"reads too late": {
			change:  func(r *record.Record) { r.Shared, r.Late = 2, 2 },
			code:    "client_lag",
			verdict: Suspect,
		},
		"slots stand empty": {
			change:  func(r *record.Record) { r.Due -= 50e3 },
			code:    "client_lag",
			verdict: Suspect,
		},
		"prompt cut": {
			change:  func(r *record.Record) { r.Input = 64 },
			code:    "prompt_length",
			verdict: Suspect,
		},
		"row cut": {
			change:  func(r *record.Record) { r.AskedInput, r.Counted = 0, 1500 },
			code:    "prompt_length",
			verdict: Suspect,
		},
		"cache": {
			change:  func(r *record.Record) { r.Cached = new(112) },
			code:    "cache_hits",
			verdict: Suspect,
		},
		"a few late reads": {
			change: func(r *record.Record) {
				if r.Index < 12 {
					r.Shared, r.Late = 1, 1
				}
			},
			verdict: Valid,
		},
		"a few late first chunks": {
			change: func(r *record.Record) {
				if r.Index < 12 {
					r.Shared, r.Late = 1, 1
					r.LateFirst = true
				}
			},
			code:    "client_lag",
			verdict: Suspect,
		},
		"one failure": {
			change: func(r *record.Record) {
				if r.Index == 7 {
					r.Error = record.Timeout
				}
			},
			code:    "requests_failed",
			verdict: Suspect,
		},
	} {
		m := New(chat())
		for i := range 200 {
			r := steady(i)
			c.change(r)
			m.Add(r)
		}
		m.EndRepeat(c.outcome)
		got := m.Result()
		var codes string
		for _, w := range got.Warnings {
			codes += w.Code
		}
		if got.Verdict != c.verdict || codes != c.code {
			t.Errorf("%s: %s with %+v", name, got.Verdict, got.Warnings)
		}
	}
}

func TestRepeatsArePooledAndKeptApart(t *testing.T) {
	cell := chat()
	cell.Repeats = 2
	m := New(cell)
	for _, slower := range []record.Micros{1, 3} {
		for i := range 10 {
			r := steady(i)
			r.Sent *= slower
			r.First *= slower
			r.End *= slower
			m.Add(r)
		}
		m.EndRepeat(record.Outcome{})
	}
	r := m.Result()
	// 20 requests in 4 s and 12 s: not the mean of the two rates.
	if *r.Throughput.Requests != 1.25 {
		t.Errorf("%v a second", *r.Throughput.Requests)
	}
	if r.TTFT.Mean != 400 || r.Repeats[0].TTFT.Mean != 200 || r.Repeats[1].TTFT.Mean != 600 {
		t.Errorf("TTFT %+v, of %+v and %+v", r.TTFT, r.Repeats[0].TTFT, r.Repeats[1].TTFT)
	}
}

func BenchmarkAdd(b *testing.B) {
	m := New(chat())
	r := steady(0)
	for b.Loop() {
		m.Add(r)
	}
}

func TestCacheBeyondWhatWasShared(t *testing.T) {
	cell := chat()
	cell.Workload.Shares = true
	for cached, right := range map[[2]int]Verdict{{0, 128}: Valid, {128, 0}: Valid, {128, 128}: Suspect} {
		m := New(cell)
		for i := range 100 {
			r := steady(i)
			r.Images = 1
			r.ImageHit = i%2 == 1
			r.Cached = &cached[i%2]
			m.Add(r)
		}
		m.EndRepeat(record.Outcome{})
		if m.Result().Verdict != right {
			t.Errorf("%v cached: %+v", cached, m.Result().Warnings)
		}
	}
}

func TestSpanIsTheMeasuredPartOfTheCurrentRepeat(t *testing.T) {
	records := oneSlot(3)
	records[0].Warmup = true
	m := New(chat())
	for _, r := range records {
		m.Add(r)
	}
	from, to := m.Span()
	wantJSON(t, "span", []record.Micros{from, to}, "[400000,1200000]")

	m.EndRepeat(record.Outcome{})
	from, to = m.Span()
	wantJSON(t, "span of an empty repeat", []record.Micros{from, to}, "[0,0]")
}

func TestRefusalIsTheFirstFailureOfACellWithNoSuccess(t *testing.T) {
	denied := failure("http_401", 0, 10)
	denied.Status = 401
	denied.Warmup = true
	unreachable := failure(record.Connect, 10, 20)
	for want, records := range map[record.Class][]*record.Record{
		record.Denied:      {denied},
		record.Unreachable: {denied, unreachable, failure(record.Timeout, 20, 30)},
		record.Success:     {denied, unreachable, steady(1)},
	} {
		got := meterOf(chat(), record.Outcome{}, records...).Refusal()
		if got.Class() != want {
			t.Errorf("got %+v, want the class %v", got, want)
		}
	}
}
