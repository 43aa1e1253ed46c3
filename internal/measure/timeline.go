package measure

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// A Timeline is one repeat in equal steps from its start, the warm-up included.
type Timeline struct {
	// Started is the clock time that the steps count from. Earlier releases did not store it.
	Started time.Time `json:"started,omitzero"`
	StepS   float64   `json:"step_s"`
	// MeasuredS is when the measured part began, and EndS when the last request ended, which cuts the last step short.
	MeasuredS float64   `json:"measured_s"`
	EndS      float64   `json:"end_s,omitempty"`
	InFlight  []float64 `json:"in_flight"`
	// Requests counts successes, and Failures failures, where they ended. Output counts tokens where they arrived.
	Requests []float64 `json:"requests_per_s"`
	Output   []float64 `json:"output_tokens_per_s"`
	Failures []float64 `json:"failures_per_s"`
	// Wait is the mean time to the first output, or to a whole reply, of the measured requests that were due
	// in the step. It is null where there were none.
	Wait []*float64 `json:"wait_ms"`

	// Latency has steps of its own, which are longer so that each holds enough requests for a percentile.
	LatencyStepS float64                     `json:"latency_step_s,omitempty"`
	Latency      map[string]LatencyOverSteps `json:"latency_ms,omitempty"`
}

// LatencyOverSteps has the percentiles of the measured successes that were sent in each step, to within 1%.
// They are null where there were none.
type LatencyOverSteps struct {
	P50 []*float64 `json:"p50"`
	P99 []*float64 `json:"p99"`
}

const (
	countSteps   = 256
	latencySteps = 48
	maxTimelines = 5
)

// timedLatencies are those that a timeline follows.
var timedLatencies = [...]metric.Latency{metric.TTFT, metric.TPOT, metric.E2E}

// A history is what happened when in one repeat.
type history struct {
	counts    windows[countWindow, *countWindow]
	latencies windows[latencyWindow, *latencyWindow]
	activity  activity
	end       record.Micros
}

func newHistory() *history {
	h := &history{}
	h.counts.most = countSteps
	h.latencies.most = latencySteps
	return h
}

type countWindow struct {
	busy            record.Micros // the lives of requests within it
	tokens          float64
	ok, failed      int // all that ended in it
	failures        timeRange
	arrived, waited float64 // the measured successes that were due in it, and their waits for the first output
}

func (w *countWindow) Merge(later *countWindow) {
	w.addFailures(later.failed, later.failures)
	w.busy += later.busy
	w.tokens += later.tokens
	w.ok += later.ok
	w.arrived += later.arrived
	w.waited += later.waited
}

func (w *countWindow) addFailures(count int, when timeRange) {
	switch {
	case count == 0:
		return
	case w.failed == 0:
		w.failures = when
	default:
		w.failures.include(when.first)
		w.failures.include(when.last)
	}
	w.failed += count
}

type latencyWindow [len(timedLatencies)]sketch

func (w *latencyWindow) Merge(later *latencyWindow) {
	for i := range w {
		w[i].merge(&later[i])
	}
}

func (h *history) add(r *record.Record) {
	h.end = max(h.end, r.End)
	h.counts.reach(r.End)
	h.latencies.reach(r.End)
	h.counts.overlaps(r.Sent, r.End, func(w *countWindow, part record.Micros) { w.busy += part })
	h.addTokens(r)
	h.activity.add(r)
	switch r.Error {
	case "":
		h.counts.at(r.End).ok++
	case record.Cancelled:
	default:
		h.counts.at(r.End).addFailures(1, timeRange{r.End, r.End})
	}
	if r.Warmup || r.Error != "" {
		return
	}
	due := h.counts.at(r.Due)
	due.arrived++
	due.waited += float64(firstOutput(r) - r.Due)
	sample := metric.Of(r, false)
	for i, l := range timedLatencies {
		h.latencies.at(r.Sent)[i].add(sample[l])
	}
}

// addTokens shares a reply's tokens among its chunks. Those that had no chunk are spread over the time that they took.
func (h *history) addTokens(r *record.Record) {
	if r.First == 0 {
		h.counts.at(r.End).tokens += float64(r.Output)
		return
	}
	tail := silentTail(r)
	h.spreadTokens(r.Hidden, r.Sent, r.First)
	h.spreadTokens(tail, r.End-r.Tail, r.End)
	each := float64(r.Output-r.Hidden-tail) / float64(len(r.Gaps)+1)
	at := r.First
	h.counts.at(at).tokens += each
	for _, gap := range r.Gaps {
		at += gap
		h.counts.at(at).tokens += each
	}
}

func (h *history) spreadTokens(tokens int, from, to record.Micros) {
	if to <= from || tokens == 0 {
		h.counts.at(to).tokens += float64(tokens)
		return
	}
	h.counts.overlaps(from, to, func(w *countWindow, part record.Micros) {
		w.tokens += float64(tokens) * float64(part) / float64(to-from)
	})
}

// silentTail returns how many tokens without text were made after a reply's last chunk, going by the reply's pace.
func silentTail(r *record.Record) int {
	decoding, tokens := r.Decode()
	unseen := r.Output - r.Hidden - len(r.Gaps) - 1
	if r.Tail == 0 || decoding == 0 || unseen <= 0 {
		return 0
	}
	return min(unseen, int(math.Round(float64(tokens)*float64(r.Tail)/float64(decoding))))
}

func (h *history) timeline(measured record.Micros, started time.Time) Timeline {
	t := Timeline{
		Started:      started,
		StepS:        seconds(h.counts.step),
		MeasuredS:    seconds(min(measured, h.end)),
		EndS:         seconds(h.end),
		LatencyStepS: seconds(h.latencies.step),
		Latency:      map[string]LatencyOverSteps{},
	}
	for _, w := range h.counts.all {
		t.InFlight = append(t.InFlight, roundForChart(seconds(w.busy)/t.StepS))
		t.Requests = append(t.Requests, roundForChart(float64(w.ok)/t.StepS))
		t.Output = append(t.Output, roundForChart(w.tokens/t.StepS))
		t.Failures = append(t.Failures, roundForChart(float64(w.failed)/t.StepS))
		t.Wait = append(t.Wait, ratio(math.Round(w.waited), w.arrived*ms))
	}
	for i, l := range timedLatencies {
		var line LatencyOverSteps
		var count int
		for _, w := range h.latencies.all {
			count += w[i].count
			line.P50 = append(line.P50, w[i].percentileMS(50))
			line.P99 = append(line.P99, w[i].percentileMS(99))
		}
		if count > 0 {
			t.Latency[l.Name()] = line
		}
	}
	return t
}

// roundForChart keeps three decimals.
func roundForChart(v float64) float64 { return math.Round(v*1000) / 1000 }

// sketchBits leaves 6 bits of a value's mantissa, which is within 0.8% of it.
const sketchBits = 52 - 6

// A sketch is a small, coarse Histogram.
type sketch struct {
	buckets map[uint32]int
	count   int
}

func (s *sketch) add(v float64) {
	if !math.IsNaN(v) {
		s.addToBucket(uint32((math.Float64bits(max(0, v))+1<<(sketchBits-1))>>sketchBits), 1)
	}
}

func (s *sketch) addToBucket(bucket uint32, count int) {
	if s.buckets == nil {
		s.buckets = map[uint32]int{}
	}
	s.buckets[bucket] += count
	s.count += count
}

func (s *sketch) merge(other *sketch) {
	for bucket, count := range other.buckets {
		s.addToBucket(bucket, count)
	}
}

// percentile interpolates as a Histogram does. The sketch must not be empty.
func (s *sketch) percentile(p float64) float64 {
	buckets := slices.Sorted(maps.Keys(s.buckets))
	at := func(rank int) float64 {
		i := 0
		for ; i < len(buckets)-1 && rank >= s.buckets[buckets[i]]; i++ {
			rank -= s.buckets[buckets[i]]
		}
		return math.Float64frombits(uint64(buckets[i]) << sketchBits)
	}
	rank, fraction := math.Modf(float64(s.count-1) * p / 100)
	below := at(int(rank))
	return below + fraction*(at(int(rank)+1)-below)
}

func (s *sketch) percentileMS(p float64) *float64 {
	if s.count == 0 {
		return nil
	}
	return new(roundForChart(s.percentile(p) / ms))
}
