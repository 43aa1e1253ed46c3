package measure

import (
	"math"

	"github.com/inferbench/inferbench/internal/metric"
)

// An SLOResult holds a cell against its limits.
type SLOResult struct {
	Met    bool          `json:"met"`
	Limits []LimitResult `json:"limits"`
	// Good counts the successful requests that were within every limit; Goodput is those a second.
	Good    int      `json:"good_requests"`
	Goodput *float64 `json:"goodput_per_s"`
}

// A LimitResult is a limit and the figure that it applies to, in milliseconds, or as a share for errors and quality.
type LimitResult struct {
	Name  string   `json:"name"`
	Limit float64  `json:"limit"`
	Value *float64 `json:"value"`
	Met   bool     `json:"met"`
}

// Kind is the limit's name without the class that a mix puts before it.
func (l LimitResult) Kind() string {
	_, kind := metric.CutClass(l.Name)
	return kind
}

// limitedLatency returns the latency that a limit applies to. In an open loop time runs
// from the due time, so that a queue in the client cannot hide overload.
func (t *tally) limitedLatency(limit metric.Limit) metric.Latency {
	if t.spec.Load.OpenLoop {
		return limit.Latency.FromDue()
	}
	return limit.Latency
}

// withinSLO reports whether one request kept every limit.
func (t *tally) withinSLO(sample metric.Sample) bool {
	for _, limit := range t.spec.SLO.limits() {
		latency := t.limitedLatency(limit)
		value := sample[latency]
		if math.IsNaN(value) {
			// A streamed reply of one token has no pace to break a limit with. Any other missing latency breaks it.
			oneToken := latency.BetweenTokens() && !math.IsNaN(sample[metric.TTFT])
			if !oneToken {
				return false
			}
		} else if value > float64(limit.Max.Nanoseconds())/1e3 {
			return false
		}
	}
	return true
}

// judgeSLO returns nil for a cell with no SLO.
func (t *tally) judgeSLO() *SLOResult {
	slo := t.spec.SLO
	if slo == nil {
		return nil
	}
	result := &SLOResult{Met: t.keptUp(), Good: t.good}
	for _, limit := range slo.Limits {
		value := t.statistic(limit)
		if value == nil {
			result.Good = 0 // No request is known to have kept a limit on a latency that has no samples.
		}
		result.addLimit(limit.Name, float64(limit.Max.Nanoseconds())/1e6, value)
	}
	errorRate := ratio(t.requests.Failed, t.requests.OK+t.requests.Failed)
	result.addLimit(metric.ErrorRate, slo.MaxErrorRate, errorRate)
	t.judgeFloors(result)
	result.Goodput = t.goodput(result.Good)
	return result
}

// keptUp reports whether the server took the whole load, without a queue that kept growing.
func (t *tally) keptUp() bool {
	return t.requests.Unsent == 0 && !t.cellFellBehind && !t.spans.growth.grew() && !t.outcome.Hopeless
}

// goodput returns the part of the request rate that so many of the successful requests make up.
func (t *tally) goodput(good int) *float64 {
	rate := t.throughput().Requests
	if rate == nil {
		return nil
	}
	return ratio(*rate*float64(good), t.requests.OK)
}

// statistic returns the figure that a limit bounds, in milliseconds, or nil if its latency has no samples.
func (t *tally) statistic(limit metric.Limit) *float64 {
	h := t.distribution(t.limitedLatency(limit))
	if h.count == 0 {
		return nil
	}
	return ratio(statisticOf(h, limit), ms)
}

// statisticOf returns the mean or the percentile that a limit names.
func statisticOf(h *Histogram, limit metric.Limit) float64 {
	if limit.Mean {
		return h.mean
	}
	return h.Percentile(limit.Percentile)
}

func (r *SLOResult) addLimit(name string, limit float64, value *float64) {
	met := value != nil && *value <= limit
	r.Met = r.Met && met
	r.Limits = append(r.Limits, LimitResult{Name: name, Limit: limit, Value: value, Met: met})
}
