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
	failures []Failure // one of each kind, in the order that they first came
	// warmupFailure is the first failure of the warm-up, for a repeat that never got further.
	warmupFailure Failure
	good          int // requests within every limit of the SLO
	outranCancel  int // successful requests that were chosen to be cancelled, and ended first
	heldAndResent int // requests that the server kept for a while before it closed their connection

	latency                   [metric.Count]Histogram
	connect, sendLag, readLag Histogram
	inputs, outputs           Histogram
	input, output, chunks     int64
	reasoning, hidden         int64  // parts of the output
	cached                    *int64 // nil if the server never said

	exactPrompts int64 // prompts of an exact length that the server counted
	overhead     int64 // the tokens that it added to them

	sharing    sharingTally
	media      mediaTally
	evidence   evidence
	quality    qualityTally
	lateness   lateness
	spans      spans
	outcome    record.Outcome
	throttling throttling
	filtering  filtering
	// cellFellBehind says that requests were left unsent that may have been of this class or stage.
	cellFellBehind bool
	// delivered is set for a stage. It is the work that was done in its time, whichever stage that was due in.
	delivered *work
}

func newTally(spec Spec) *tally {
	return &tally{spec: spec}
}

func (t *tally) add(r *record.Record) {
	if r.Error != "" {
		t.throttling.add(r)
	}
	if r.Warmup {
		t.requests.Warmup++
		if r.Error == "" {
			t.evidence.prompts.learn(r)
		}
		if t.warmupFailure.Kind == "" && r.Error != record.Cancelled {
			t.warmupFailure = failureOf(r)
		}
		return
	}
	t.requests.Sent++
	if r.Reconnected {
		t.requests.Reconnects++
	}
	if wasHeld(r) {
		t.heldAndResent++
	}
	if r.Connect > 0 {
		t.connect.Add(float64(r.Connect))
	}
	t.sharing.add(r)
	t.sendLag.Add(float64(r.SendLag()))
	switch r.Error {
	case "":
		t.addSuccess(r)
	case record.Cancelled:
		t.requests.Cancelled++
		if r.OnPurpose {
			t.requests.OnPurpose++
		}
	default:
		t.addFailure(r)
	}
}

func (t *tally) addFailure(r *record.Record) {
	t.requests.Failed++
	i := slices.IndexFunc(t.failures, func(f Failure) bool { return f.Kind == r.Error })
	if i < 0 {
		i = len(t.failures)
		t.failures = append(t.failures, failureOf(r))
	}
	t.failures[i].Count++
}

func (t *tally) addSuccess(r *record.Record) {
	t.requests.OK++
	if r.ToCancel {
		t.outranCancel++
	}
	t.addTokens(r)
	t.media.add(r)
	t.filtering.add(r)
	if !r.UserClock {
		t.readLag.Add(float64(r.ReadLag))
	}
	sample := metric.Of(r, t.spec.Load.OpenLoop)
	for l, value := range sample {
		// A sample's ITL is only the longest gap, and the distribution is that of every gap.
		if metric.Latency(l) != metric.ITL {
			t.latency[l].Add(value)
		}
	}
	for _, gap := range r.Gaps {
		t.latency[metric.ITL].Add(float64(gap))
	}
	if t.withinSLO(sample) && t.withinFloors(r.Grade) && !isEmpty(r, t.spec.Protocol) {
		t.good++
	}
	t.evidence.add(r, t.spec)
	t.quality.add(r)
	t.lateness.add(r, sample)
}

func (t *tally) addTokens(r *record.Record) {
	t.input += int64(r.Input)
	t.output += int64(r.Output)
	t.reasoning += int64(r.Reasoning)
	t.hidden += int64(r.Hidden)
	t.inputs.Add(float64(r.Input))
	t.outputs.Add(float64(r.Output))
	if r.Cached != nil {
		if t.cached == nil {
			t.cached = new(int64)
		}
		*t.cached += int64(*r.Cached)
	}
	exactLength := r.Counted > 0 && r.Counted == r.AskedInput
	if exactLength && !r.Estimated {
		t.exactPrompts++
		t.overhead += int64(r.Input - r.AskedInput)
	}
	if r.First > 0 {
		t.chunks += int64(len(r.Gaps) + 1 + r.OtherChunks)
	}
}

func (t *tally) endRepeat(s spans, outcome record.Outcome) {
	t.spans.add(s)
	t.requests.Unsent += outcome.Unsent
	t.addProviderFacts(outcome)
	t.outcome.Stopped = cmp.Or(t.outcome.Stopped, outcome.Stopped)
	t.outcome.Interrupted = t.outcome.Interrupted || outcome.Interrupted
	t.outcome.Hopeless = t.outcome.Hopeless || outcome.Hopeless
	t.outcome.Stalled = max(t.outcome.Stalled, outcome.Stalled)
}
