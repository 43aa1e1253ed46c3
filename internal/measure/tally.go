package measure

import (
	"cmp"
	"slices"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// ms is a millisecond in the unit of records.
const ms = 1000

// A tally adds up what does not depend on when in a repeat it happened.
type tally struct {
	spec     Spec
	requests Requests
	failures []Failure
	// refusal is the first failure of the warm-up, for a repeat that never got further.
	refusal Failure
	good    int // requests within every limit of the SLO

	latency                   [metric.Count]Histogram
	connect, sendLag, readLag Histogram
	inputs, outputs           Histogram
	input, output, chunks     int64
	cached                    *int64

	exact, overhead int64 // prompts of an exact length that the server counted, and what it added to them
	reuse           reuse
	evidence        evidence
	spans           spans
	outcome         record.Outcome
}

func newTally(spec Spec) *tally {
	return &tally{spec: spec}
}

func (t *tally) add(r *record.Record) {
	if r.Warmup {
		t.requests.Warmup++
		if t.refusal.Kind == "" && r.Error != record.Cancelled {
			t.refusal = failureOf(r)
		}
		return
	}
	t.requests.Sent++
	if r.Reconnected {
		t.requests.Reconnects++
	}
	if r.Connect > 0 {
		t.connect.Add(float64(r.Connect))
	}
	t.reuse.add(r)
	t.sendLag.Add(float64(r.SendLag()))
	switch r.Error {
	case "":
		t.succeed(r)
	case record.Cancelled:
		t.requests.Cancelled++
	default:
		t.fail(r)
	}
}

func (t *tally) fail(r *record.Record) {
	t.requests.Failed++
	i := slices.IndexFunc(t.failures, func(e Failure) bool { return e.Kind == r.Error })
	if i < 0 {
		i, t.failures = len(t.failures), append(t.failures, failureOf(r))
	}
	t.failures[i].Count++
}

func (t *tally) succeed(r *record.Record) {
	t.requests.OK++
	t.input += int64(r.Input)
	t.output += int64(r.Output)
	t.inputs.Add(float64(r.Input))
	t.outputs.Add(float64(r.Output))
	if r.Cached != nil {
		t.cached = cmp.Or(t.cached, new(int64))
		*t.cached += int64(*r.Cached)
	}
	if r.Counted > 0 && r.Counted == r.AskedInput && !r.Estimated {
		t.exact, t.overhead = t.exact+1, t.overhead+int64(r.Input-r.AskedInput)
	}
	if r.First > 0 {
		t.chunks += int64(len(r.Gaps)) + 1
	}
	if !r.UserClock {
		t.readLag.Add(float64(r.ReadLag))
	}
	s := metric.Of(r, t.spec.Load.OpenLoop)
	for m, v := range s {
		if metric.Latency(m) != metric.ITL {
			t.latency[m].Add(v)
		}
	}
	for _, gap := range r.Gaps {
		t.latency[metric.ITL].Add(float64(gap))
	}
	if t.within(s) {
		t.good++
	}
	t.evidence.add(r, t.spec)
}

func (t *tally) end(s spans, o record.Outcome) {
	t.spans.add(s)
	t.requests.Unsent += o.Unsent
	t.outcome.Stopped = cmp.Or(t.outcome.Stopped, o.Stopped)
	t.outcome.Interrupted = t.outcome.Interrupted || o.Interrupted
	t.outcome.Stalled = max(t.outcome.Stalled, o.Stalled)
}

// distribution returns a metric's samples. Replies that arrive all at once say nothing of the time between tokens.
func (t *tally) distribution(m metric.Latency) *Histogram {
	if m.BetweenTokens() && t.allAtOnce() {
		return &Histogram{}
	}
	return &t.latency[m]
}

func (t *tally) allAtOnce() bool { return t.evidence.atOnce > t.requests.OK/2 }

func (t *tally) figures() Figures {
	latency := func(m metric.Latency) *Summary { return t.distribution(m).summary(ms) }
	s := t.spans
	f := Figures{
		Requests: t.requests,
		Errors:   []ErrorKind{},
		Tokens: Tokens{
			Input: Count(t.input), Output: Count(t.output), Overhead: ratio(t.overhead, t.exact),
			Estimated: t.evidence.estimated > 0, PerChunk: ratio(t.output, t.chunks),
			InputPerRequest: t.inputs.summary(1), OutputPerRequest: t.outputs.summary(1),
		},
		Load: Load{MeanInFlight: ratio(s.busy, s.whole), OfferedRate: ratio(s.dueGaps, s.due), SentRate: ratio(s.sentGaps, s.sent)},
		TTFT: latency(metric.TTFT), TTFAT: latency(metric.TTFAT), TPOT: latency(metric.TPOT), ITL: latency(metric.ITL), E2E: latency(metric.E2E),
		TTFTFromDue: latency(metric.TTFTFromDue), E2EFromDue: latency(metric.E2EFromDue), Connect: t.connect.summary(ms),
		SLO: t.judgeSLO(),
		Client: Client{
			Clock: "kernel", SendLag: t.sendLag.summary(ms), ReadLag: t.readLag.summary(ms),
			SharedStamps: t.evidence.shared, LateStamps: t.evidence.late,
		},
	}
	for _, failure := range t.commonestFailures() {
		f.Errors = append(f.Errors, failure.ErrorKind)
	}
	if t.cached != nil {
		f.Tokens.Cached = new(*t.cached)
	}
	if t.userClock() {
		f.Client.Clock = "user"
	}
	if s.whole > 0 {
		f.DurationS = new(round(s.whole))
		f.Throughput = t.throughput()
	}
	if s.window > 0 {
		f.Steady = &Steady{t.over(s.steady, s.window), round(s.window)}
	}
	if !t.spec.Protocol.Prompts {
		f.Tokens.Input, f.Tokens.InputPerRequest = NoCount, nil
	}
	if !t.spec.Protocol.Generates {
		f.Tokens.Output, f.Tokens.OutputPerRequest = NoCount, nil
	}
	t.reuse.report(&f, t.spec.Workload)
	return f
}

// commonestFailures returns the failures, the most frequent first.
func (t *tally) commonestFailures() []Failure {
	return slices.SortedStableFunc(slices.Values(t.failures), func(a, b Failure) int { return b.Count - a.Count })
}

// userClock reports whether most requests went without kernel stamps. The kernel takes a moment to turn them on.
func (t *tally) userClock() bool { return t.readLag.count*2 < int64(t.requests.OK) }

func (t *tally) throughput() Throughput {
	return t.over(t.spans.beside.plus(work{float64(t.requests.OK), float64(t.input), float64(t.output)}), t.spans.whole)
}

func (t *tally) over(w work, seconds float64) Throughput {
	rates := Throughput{Requests: ratio(w.requests, seconds)}
	if t.spec.Protocol.Prompts {
		rates.Input, rates.Total = ratio(w.input, seconds), ratio(w.input+w.output, seconds)
	}
	if t.spec.Protocol.Generates {
		rates.Output = ratio(w.output, seconds)
	}
	return rates
}
