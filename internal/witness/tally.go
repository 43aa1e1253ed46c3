package witness

import (
	"cmp"
	"math"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// A tally is our side of what the server's counters cover: the warm-up's requests and the measured ones.
type tally struct {
	// Of the successful requests.
	ok, input, output float64
	choices           float64 // one a request, unless it asked for more
	choicesInput      float64 // the prompt tokens, once for each choice
	mostChoices       float64
	batched           bool    // some request had several texts
	estimated         bool    // some count is not the server's
	cached            float64 // as the replies gave it
	cacheReported     bool
	measuredInput     float64
	cacheable         float64 // prompt tokens that a cache may rightly have served
	longestInput      float64
	ttft, decode, e2e mean
	measuredTTFT      mean
	measuredE2E       mean
	tpot              mean    // weighted by tokens, as a server's is
	paced             float64 // the choices that have a TPOT

	// The server may have done any part of a request that failed, was cancelled or was sent twice.
	uncertain       float64
	uncertainInput  float64
	uncertainOutput float64 // infinite where one had no limit
	cancelled       cancelledTokens

	lastEnd   record.Micros // summed over repeats, once those are merged
	readEarly bool          // the counters were read before the last request had ended
}

// A mean is of times in microseconds.
type mean struct{ sum, weight float64 }

func (m *mean) add(value, weight float64) {
	if !math.IsNaN(value) {
		m.sum += value * weight
		m.weight += weight
	}
}

func (m *mean) merge(other mean) {
	m.sum += other.sum
	m.weight += other.weight
}

func (m mean) ms() *float64 { return ratio(m.sum/1e3, m.weight) }

func (t *tally) add(r *record.Record, w measure.WorkloadSpec) {
	t.lastEnd = max(t.lastEnd, r.End)
	t.cancelled.add(r)
	reachedServer := r.Class() != record.Unreachable && r.Class() != record.ClientLimit
	if r.Error != "" && reachedServer {
		t.addUncertain(r)
	}
	if r.Reconnected {
		t.addUncertain(r)
	}
	if r.Error != "" {
		return
	}
	choices := float64(max(1, r.Choices))
	t.ok++
	t.choices += choices
	t.choicesInput += choices * float64(r.Input)
	t.mostChoices = max(t.mostChoices, choices)
	t.input += float64(r.Input)
	t.output += float64(r.Output)
	t.longestInput = max(t.longestInput, float64(r.Input))
	t.batched = t.batched || r.Items > 1
	t.estimated = t.estimated || r.Estimated
	t.cacheable += float64(cacheable(r, w))
	if r.Cached != nil {
		t.cached += float64(*r.Cached)
		t.cacheReported = true
	}
	times := metric.Of(r, false)
	if !r.Warmup {
		t.measuredInput += float64(r.Input)
		t.measuredTTFT.add(times[metric.TTFT], 1)
		t.measuredE2E.add(times[metric.E2E], 1)
	}
	t.ttft.add(times[metric.TTFT], 1)
	t.decode.add(times[metric.E2E]-times[metric.TTFT], 1)
	t.e2e.add(times[metric.E2E], 1)
	_, paced := r.Decode()
	t.tpot.add(times[metric.TPOT], float64(paced))
	if paced > 0 {
		t.paced += choices
	}
}

func (t *tally) addUncertain(r *record.Record) {
	t.uncertain++
	t.uncertainInput += float64(max(r.Input, r.AskedInput, r.Counted))
	t.uncertainOutput += cmp.Or(float64(r.AskedOutput), math.Inf(1))
}

// cacheable returns the most of a prompt that a cache may serve without spoiling the cell.
// It errs on the high side, because counters cannot say which request a hit was of.
func cacheable(r *record.Record, w measure.WorkloadSpec) int {
	if r.Warmup || r.Turn > 1 || r.MediaHit() || r.HasMedia() && w.UnsaltedText {
		return r.Input
	}
	own := cmp.Or(r.AskedInput, r.Counted)
	if own == 0 && w.FreshSalt() {
		return r.Input // The template may be any part of it, and no earlier run has sent the rest.
	}
	template := r.Input / 2
	if own > 0 {
		template = max(0, r.Input-own)
	}
	return min(r.Input, template+r.Reusable)
}

func (t *tally) merge(other tally) {
	t.ok += other.ok
	t.choices += other.choices
	t.choicesInput += other.choicesInput
	t.mostChoices = max(t.mostChoices, other.mostChoices)
	t.input += other.input
	t.output += other.output
	t.batched = t.batched || other.batched
	t.estimated = t.estimated || other.estimated
	t.cached += other.cached
	t.cacheReported = t.cacheReported || other.cacheReported
	t.measuredInput += other.measuredInput
	t.cacheable += other.cacheable
	t.longestInput = max(t.longestInput, other.longestInput)
	t.ttft.merge(other.ttft)
	t.decode.merge(other.decode)
	t.e2e.merge(other.e2e)
	t.measuredTTFT.merge(other.measuredTTFT)
	t.measuredE2E.merge(other.measuredE2E)
	t.tpot.merge(other.tpot)
	t.paced += other.paced
	t.uncertain += other.uncertain
	t.uncertainInput += other.uncertainInput
	t.uncertainOutput += other.uncertainOutput
	t.cancelled.merge(other.cancelled)
	t.lastEnd += other.lastEnd
	t.readEarly = t.readEarly || other.readEarly
}
