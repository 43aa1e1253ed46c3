package measure

import (
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

// A scenario is a cell on one side of a warning's threshold.
type scenario struct {
	name    string
	spec    func(*Spec) // changes that of chat
	records []*record.Record
	outcome record.Outcome
	// want lists every warning as code=verdict. A near miss has none.
	want string
	// says is a part of the first warning's message, or of its fix.
	says string
}

func checkScenarios(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, s.check)
	}
}

func (s scenario) check(t *testing.T) {
	spec := chat()
	if s.spec != nil {
		s.spec(&spec)
	}
	r := meterOf(spec, s.outcome, s.records...).Result()
	var got []string
	for _, w := range r.Warnings {
		got = append(got, w.Code+"="+string(w.Verdict))
		if w.Fix == "" {
			t.Errorf("%s has no fix", w.Code)
		}
	}
	if strings.Join(got, " ") != s.want {
		t.Fatalf("got %+v, want %q", r.Warnings, s.want)
	}
	if s.says != "" && !strings.Contains(r.Warnings[0].Message+" "+r.Warnings[0].Fix, s.says) {
		t.Errorf("%+v does not say %q", r.Warnings[0], s.says)
	}

	verdict := Valid
	switch {
	case strings.Contains(s.want, "=invalid"):
		verdict = Invalid
	case strings.Contains(s.want, "=suspect"):
		verdict = Suspect
	}
	if r.Verdict != verdict {
		t.Errorf("the cell is %s, want %s", r.Verdict, verdict)
	}
}

// clean returns 200 steady requests, which have 2,000 gaps and raise no warning.
func clean() []*record.Record { return oneSlot(200) }

// some returns the clean requests, with a change to that many. 11 is the least that is over 5% of them.
func some(count int, change func(*record.Record)) []*record.Record {
	records := clean()
	for _, r := range records[:count] {
		change(r)
	}
	return records
}

func all(change func(*record.Record)) []*record.Record { return some(200, change) }

func failing(kind string) func(*record.Record) {
	return func(r *record.Record) {
		r.Error = kind
		r.Message = "why"
	}
}

func TestInterruptedAndStoppedEarly(t *testing.T) {
	checkScenarios(t, []scenario{
		{
			name:    "interrupted",
			records: some(4, failing(record.Cancelled)),
			outcome: record.Outcome{Interrupted: true},
			want:    "interrupted=suspect",
			says:    "after 196 requests; 4 more were cut off",
		},
		{
			name:    "interrupted with no success",
			records: all(failing(record.Cancelled)),
			outcome: record.Outcome{Interrupted: true},
			want:    "interrupted=invalid",
		},
		{name: "cancelled requests alone", records: some(20, failing(record.Cancelled))},
		{
			name:    "stopped",
			records: clean(),
			outcome: record.Outcome{Stopped: "the server hangs"},
			want:    "stopped_early=invalid",
			says:    "stopped early: the server hangs",
		},
		{
			name:    "stopped with no success",
			records: all(failing(record.Timeout)),
			outcome: record.Outcome{Stopped: "the server hangs"},
			want:    "requests_failed=invalid",
		},
	})
}

func TestRequestsFailedAndClientLimit(t *testing.T) {
	inWarmup := func(r *record.Record) {
		failing(record.Connect)(r)
		r.Warmup = true
	}
	checkScenarios(t, []scenario{
		{
			name:    "5%",
			records: some(10, failing(record.Timeout)),
			want:    "requests_failed=suspect",
			says:    "10 of 200 requests failed: 10 timeout (why) The server hangs",
		},
		{name: "over 5%", records: some(11, failing(record.Timeout)), want: "requests_failed=invalid"},
		{
			name:    "only the warm-up ran",
			records: all(inWarmup),
			outcome: record.Outcome{Stopped: "nothing succeeds"},
			want:    "requests_failed=invalid",
			says:    "the warm-up failed with connect: why",
		},
		{name: "only the warm-up failed", records: some(20, inWarmup)},
		{
			name:    "no descriptors",
			records: some(1, failing(record.Files)),
			want:    "client_limit=invalid requests_failed=suspect",
			says:    "ulimit",
		},
		{name: "no server", records: some(1, failing(record.Connect)), want: "requests_failed=suspect"},
	})
}

func TestFewSamples(t *testing.T) {
	limit := func(text string) func(*Spec) {
		return func(s *Spec) { s.SLO = sloOf(t, text) }
	}
	onlyReasoning := func(r *record.Record) { r.Answer = 0 }
	checkScenarios(t, []scenario{
		{
			name: "no request",
			want: "few_samples=invalid",
			says: "no request was measured",
		},
		{
			name:    "99 requests",
			records: oneSlot(99),
			want:    "few_samples=valid",
			says:    "p99 needs 100 requests; with 99",
		},
		{name: "100 requests", records: oneSlot(100)},
		{
			name:    "too few for the SLO",
			spec:    limit("ttft_p99.5=1s"),
			records: oneSlot(199),
			want:    "few_samples=suspect",
			says:    "ttft_p99.5 needs 200 samples, and has 199",
		},
		{name: "enough for the SLO", spec: limit("ttft_p99.5=1s"), records: clean()},
		{name: "ITL has a sample for each gap", spec: limit("itl_p99.9=1s"), records: clean()},
		{name: "a mean", spec: limit("ttft_mean=1s"), records: oneSlot(1), want: "few_samples=valid"},
		{name: "a maximum", spec: limit("ttft_max=1s"), records: oneSlot(1), want: "few_samples=valid"},
		{
			name:    "no samples for the SLO",
			spec:    limit("ttfat_mean=1s"),
			records: all(onlyReasoning),
			want:    "few_samples=suspect",
			says:    "ttfat_mean, which has no samples",
		},
	})
}

func TestRateDiffers(t *testing.T) {
	tenASecond := arrivals(200, 100*time.Millisecond)
	conversations := arrivals(200, 100*time.Millisecond)
	for _, r := range conversations {
		r.Turn, r.SessionRequests, r.SessionTime = 1, 1, r.End-r.Sent
	}
	rate := func(asked float64) func(*Spec) {
		return func(s *Spec) {
			paced(s)
			s.Load.Rate = asked
		}
	}
	checkScenarios(t, []scenario{
		{
			name:    "11% more",
			spec:    rate(9),
			records: tenASecond,
			want:    "rate_differs=valid",
			says:    "offered 10 requests a second, not 9",
		},
		{
			name:    "in conversations",
			spec:    rate(9),
			records: conversations,
			want:    "rate_differs=valid",
			says:    "offered 10 conversations a second, not 9",
		},
		{name: "9.9% more", spec: rate(9.1), records: tenASecond},
		{name: "10.7% less", spec: rate(11.2), records: tenASecond, want: "rate_differs=valid"},
		{name: "9.1% less", spec: rate(11), records: tenASecond},
		{name: "no constant rate", spec: paced, records: tenASecond},
	})
}

func TestRateNotReached(t *testing.T) {
	const every = 100 * time.Millisecond
	lastHeld := func(every time.Duration, wait record.Micros) []*record.Record {
		records := arrivals(200, every)
		hold(records[199], wait)
		return records
	}
	capped := func(s *Spec) {
		paced(s)
		s.Load.Concurrency = 4
		s.Load.Duration = 20 * time.Second
	}
	checkScenarios(t, []scenario{
		{
			name:    "199 gaps in 21.1 s",
			spec:    paced,
			records: lastHeld(every, 1200*ms),
			want:    "rate_not_reached=suspect",
			says:    "sent 9.431 requests a second of the 10 offered; 0 were never sent The client",
		},
		{name: "199 gaps in 20.9 s", spec: paced, records: lastHeld(every, 1000*ms)},
		{
			name:    "a short cell ends 110 ms late",
			spec:    paced,
			records: lastHeld(time.Millisecond, 110*ms),
			want:    "rate_not_reached=suspect",
		},
		{name: "a short cell ends 90 ms late", spec: paced, records: lastHeld(time.Millisecond, 90*ms)},
		{
			name:    "11 unsent",
			spec:    capped,
			records: arrivals(200, every),
			outcome: record.Outcome{Unsent: 11},
			want:    "rate_not_reached=suspect",
			says:    "of the 10.55 offered; 11 were never sent Lower --rate",
		},
		{name: "10 unsent", spec: capped, records: arrivals(200, every), outcome: record.Outcome{Unsent: 10}},
	})
}

func TestQueueGrowing(t *testing.T) {
	type waits = [4]record.Micros
	const every = 100 * time.Millisecond
	// The quickest request takes 400 ms, so the wait must grow by that much.
	growing := waits{200, 300, 400, 610}
	ramped := func(s *Spec) {
		paced(s)
		s.Load.Ramped = true
	}
	checkScenarios(t, []scenario{
		{
			name:    "by 410 ms",
			spec:    paced,
			records: queueing(every, growing),
			want:    "queue_growing=suspect",
			says:    "from 200 ms in the first quarter to 610 ms in the last",
		},
		{name: "by 390 ms", spec: paced, records: queueing(every, waits{200, 300, 400, 590})},
		{name: "it levels off", spec: paced, records: queueing(every, waits{200, 400, 900, 890})},
		{name: "by under 2% of the cell", spec: paced, records: queueing(250*time.Millisecond, growing)},
		{name: "under a ramp", spec: ramped, records: queueing(every, growing)},
		{name: "in a closed loop", records: queueing(every, growing)},
	})
}

func TestClientLag(t *testing.T) {
	shared := func(r *record.Record) { r.Shared = 1 }
	late := func(r *record.Record) {
		shared(r)
		r.Late = 1
	}
	lateFirst := func(r *record.Record) {
		late(r)
		r.LateFirst = true
	}
	userClock := func(r *record.Record) { r.UserClock = true }
	sentLate := func(by record.Micros) func(*record.Record) {
		return func(r *record.Record) { r.Due -= by }
	}
	checkScenarios(t, []scenario{
		{
			name:    "over 1% of chunks read late",
			records: some(21, late),
			want:    "client_lag=suspect",
			says:    "21 of 2200 chunks",
		},
		{name: "1% of chunks read late", records: some(20, late)},
		{
			name:    "10 first chunks read late",
			records: some(10, lateFirst),
			want:    "client_lag=suspect",
			says:    "in 10 of 200 replies",
		},
		{name: "9 first chunks read late", records: some(9, lateFirst)},
		{
			name:    "shared stamps and stalls",
			records: some(21, shared),
			outcome: record.Outcome{Stalled: 0.11},
			want:    "client_lag=suspect",
			says:    "21 of 2200 chunks were read with the one before",
		},
		{name: "fewer stalls", records: some(21, shared), outcome: record.Outcome{Stalled: 0.1}},
		{name: "fewer shared stamps", records: some(20, shared), outcome: record.Outcome{Stalled: 0.11}},
		{
			name:    "user clock and stalls",
			records: all(userClock),
			outcome: record.Outcome{Stalled: 0.21},
			want:    "client_lag=suspect",
			says:    "late 21% of the time",
		},
		{name: "user clock and fewer stalls", records: all(userClock), outcome: record.Outcome{Stalled: 0.2}},
		{
			name:    "sends 6 ms late",
			spec:    paced,
			records: all(sentLate(6 * ms)),
			want:    "client_lag=suspect",
			says:    "6.0 ms or more after they were due",
		},
		{name: "sends 5 ms late", spec: paced, records: all(sentLate(5 * ms))},
		{name: "under a tenth of the sends late", spec: paced, records: some(19, sentLate(6*ms))},
		{
			name:    "slots empty for over 5%",
			records: all(sentLate(21 * ms)),
			want:    "client_lag=suspect",
			says:    "empty for 21.0 ms between requests that took 400.0 ms",
		},
		{name: "slots empty for 5%", records: all(sentLate(20 * ms))},
	})
}

func TestNotRun(t *testing.T) {
	r := NotRun(Warning{Message: "no GPU", Fix: "Add one."})
	wantJSON(t, "verdict", r.Verdict, `"invalid"`)
	wantJSON(t, "warnings", r.Warnings, `[{"code":"not_run","verdict":"invalid","message":"no GPU","fix":"Add one."}]`)
	wantJSON(t, "errors and repeats", []any{r.Errors, r.Repeats}, "[[],[]]")
}

func TestAddedWarningComesFirstAndOnlyLowersTheVerdict(t *testing.T) {
	r := resultOf(chat(), clean()...)
	r.Warn(Warning{Code: "a", Verdict: Suspect})
	r.Warn(Warning{Code: "b", Verdict: Valid})
	if r.Verdict != Suspect || len(r.Warnings) != 2 || r.Warnings[0].Code != "b" {
		t.Errorf("%s with %+v", r.Verdict, r.Warnings)
	}
}
