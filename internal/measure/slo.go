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

// A LimitResult is one limit and the figure that it applies to, in milliseconds, or as a share for error_rate.
type LimitResult struct {
	Name  string   `json:"name"`
	Limit float64  `json:"limit"`
	Value *float64 `json:"value"`
	Met   bool     `json:"met"`
}

// judged returns the metric that a limit applies to. In an open loop time runs
// from the due time, so that a queue in the client cannot hide overload.
func (t *tally) judged(limit metric.Limit) metric.Latency {
	if t.spec.Load.OpenLoop {
		return limit.Latency.FromDue()
	}
	return limit.Latency
}

// within reports whether one request kept every limit. A reply of one token has no pace to break a limit with.
func (t *tally) within(s metric.Sample) bool {
	for _, limit := range t.spec.SLO.limits() {
		m := t.judged(limit)
		if math.IsNaN(s[m]) && m.BetweenTokens() && !math.IsNaN(s[metric.TTFT]) {
			continue
		}
		if !(s[m] <= float64(limit.Max.Nanoseconds())/1e3) {
			return false
		}
	}
	return true
}

func (t *tally) judgeSLO() *SLOResult {
	slo := t.spec.SLO
	if slo == nil {
		return nil
	}
	result := &SLOResult{Met: t.requests.Unsent == 0 && t.spans.growth == growth{}, Good: t.good}
	check := func(name string, limit float64, value *float64) {
		met := value != nil && *value <= limit
		result.Met = result.Met && met
		result.Limits = append(result.Limits, LimitResult{name, limit, value, met})
	}
	for _, limit := range slo.Limits {
		var value *float64
		if h := t.distribution(t.judged(limit)); h.count == 0 {
			result.Good = 0
		} else if limit.Mean {
			value = ratio(h.mean, 1e3)
		} else {
			value = ratio(h.Percentile(limit.Percentile), 1e3)
		}
		check(limit.Name, float64(limit.Max.Nanoseconds())/1e6, value)
	}
	check(metric.ErrorRate, slo.MaxErrorRate, ratio(t.requests.Failed, t.requests.OK+t.requests.Failed))
	if all := t.throughput().Requests; all != nil {
		result.Goodput = ratio(*all*float64(result.Good), t.requests.OK)
	}
	return result
}
