package measure

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

func pacedUnder(t *testing.T, limits ...string) func(*Spec) {
	return func(s *Spec) {
		paced(s)
		s.SLO = sloOf(t, limits...)
	}
}

// paused returns 6 s of arrivals at 100 a second, from a client that sent nothing for a time after the third second.
func paused(pause record.Micros) []*record.Record {
	records := arrivals(600, 10*time.Millisecond)
	for _, r := range records[300:] {
		lag := max(0, 3000*ms+pause-r.Due)
		r.Shift(lag)
		r.Due -= lag
	}
	return records
}

func TestPauseInSendingIsJudgedAtEachPercentile(t *testing.T) {
	const lag = "client_lag=suspect"
	checkScenarios(t, []scenario{
		{
			name:    "it misses a p99",
			spec:    pacedUnder(t, "ttft_p99=300ms"),
			records: paused(400 * ms),
			want:    lag,
			says:    "the SLO's ttft_p99 is 540.1 ms, and without that could be as low as 200.0 ms",
		},
		{name: "no SLO", spec: paced, records: paused(400 * ms), want: lag, says: "p95 of TTFT from due"},
		{name: "too short for any percentile", spec: paced, records: paused(50 * ms)},
		{name: "it misses a maximum", spec: pacedUnder(t, "e2e_max=405ms"), records: paused(15 * ms), want: lag},
		{name: "the limit is met", spec: pacedUnder(t, "e2e_max=1s"), records: paused(50 * ms)},
		{name: "the limit is missed anyway", spec: pacedUnder(t, "e2e_max=300ms"), records: paused(15 * ms)},
		{name: "on the edge of the limit", spec: pacedUnder(t, "e2e_max=401ms"), records: paused(3 * ms)},
	})
}

func TestPauseInReadingIsJudgedAtEachPercentile(t *testing.T) {
	under := func(limit string) func(*Spec) {
		return func(s *Spec) { s.SLO = sloOf(t, limit) }
	}
	// Six chunks are taken in one read, and have the stamp of the last.
	first := func(r *record.Record) {
		r.First += 100 * ms
		r.Answer = r.First
		clear(r.Gaps[:5])
		r.Shared = 5
		r.Late = 5
		r.LateFirst = true
	}
	burst := func(r *record.Record) {
		r.Gaps[1] = 120 * ms
		clear(r.Gaps[2:7])
		r.Shared = 5
	}
	later := func(r *record.Record) {
		burst(r)
		r.Late = 5
	}
	const lag = "client_lag=suspect"
	checkScenarios(t, []scenario{
		{name: "p99 of TTFT", records: some(3, first), want: lag, says: "p99 of TTFT is 300.0 ms"},
		{name: "beyond p99", records: some(1, first)},
		{name: "a limit on TTFT", spec: under("ttft_max=250ms"), records: some(1, first), want: lag},
		{name: "a limit on ITL", spec: under("itl_max=50ms"), records: some(1, later), want: lag, says: "20.0 ms"},
		{name: "the server's own burst", spec: under("itl_max=50ms"), records: some(1, burst)},
	})
}

func TestReplaceIsAddingTheOtherValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var whole, out, in, right Histogram
	for range 1000 {
		v := 1e5 * rng.ExpFloat64()
		whole.Add(v)
		if v > 2e5 {
			out.Add(v)
			v *= rng.Float64()
			in.Add(v)
		}
		right.Add(v)
	}
	got := whole.replace(&out, &in)
	for _, p := range []float64{0, 50, 99, 100} {
		if math.Abs(got.Percentile(p)/right.Percentile(p)-1) > 1e-4 {
			t.Errorf("p%v is %v, want %v", p, got.Percentile(p), right.Percentile(p))
		}
	}
	if math.Abs(got.mean/right.mean-1) > 1e-9 {
		t.Errorf("the mean is %v, want %v", got.mean, right.mean)
	}
}

func TestRequestsResent(t *testing.T) {
	resent := func(lost, connect record.Micros) func(*record.Record) {
		return func(r *record.Record) {
			r.Reconnected = true
			r.Lost = lost
			r.Connect = connect
		}
	}
	checkScenarios(t, []scenario{
		{name: "rare races", records: some(2, resent(ms, 0))},
		{name: "over 1%", records: some(3, resent(ms, 0)), want: "requests_resent=valid", says: "3 of 200"},
		{name: "one was held", records: some(1, resent(21*ms, 0)), want: "requests_resent=valid", says: "held 1"},
		{name: "over 1% were held", records: some(3, resent(21*ms, 0)), want: "requests_resent=suspect"},
		{name: "a race with a distant server", records: some(1, resent(100*ms, 100*ms))},
	})
}
