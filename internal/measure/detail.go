package measure

import (
	"math"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// A Detail is a cell's distributions and its timelines, for charts.
type Detail struct {
	// Latency has, for each of ttft, tpot, itl and e2e that the cell has, its milliseconds at the Percentiles.
	Percentiles []float64            `json:"percentiles"`
	Latency     map[string][]float64 `json:"latency_ms"`
	// Timelines are those of the first few repeats.
	Timelines []Timeline `json:"timelines"`
}

// A Timeline is one repeat in equal steps from its start, the warm-up included.
type Timeline struct {
	StepS float64 `json:"step_s"`
	// MeasuredS is when the measured part began.
	MeasuredS float64   `json:"measured_s"`
	InFlight  []float64 `json:"in_flight"`
	Requests  []float64 `json:"requests_per_s"`
	Output    []float64 `json:"output_tokens_per_s"`
	Failures  []float64 `json:"failures_per_s"`
	// Wait is the mean time to the first output, or to a whole reply, of the measured requests that were due
	// in the step. It is null where there were none.
	Wait []*float64 `json:"wait_ms"`
}

const (
	timelineSteps = 40
	maxTimelines  = 5
)

var detailPercentiles = []float64{
	0, 1, 2, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80, 85, 90,
	92.5, 95, 97, 98, 99, 99.5, 99.9, 100,
}

// Detail returns the distributions and the timelines of the repeats that have ended.
func (m *Meter) Detail() Detail {
	d := Detail{Percentiles: detailPercentiles, Latency: map[string][]float64{}, Timelines: m.timelines}
	for _, l := range metric.Charted {
		h := m.pooled.distribution(l)
		if h.count == 0 {
			continue
		}
		for _, p := range detailPercentiles {
			d.Latency[l.Name()] = append(d.Latency[l.Name()], math.Round(h.Percentile(p))/ms)
		}
	}
	return d
}

func (s *timeSeries) timeline() Timeline {
	step := s.lastEnd/timelineSteps + 1
	t := Timeline{
		StepS:     seconds(step),
		MeasuredS: seconds(min(s.measuredSent.first, s.lastEnd)),
	}
	for i := range record.Micros(timelineSteps) {
		from, to := i*step, (i+1)*step
		done := s.delivered.between(from, to)
		t.InFlight = append(t.InFlight, roundForChart(s.inFlight.between(from, to)/float64(step)))
		t.Requests = append(t.Requests, roundForChart(done.requests/t.StepS))
		t.Output = append(t.Output, roundForChart(done.output/t.StepS))
		t.Failures = append(t.Failures, roundForChart(s.failed.between(from, to)/t.StepS))
		t.Wait = append(t.Wait, s.meanWait(from, to))
	}
	return t
}

// meanWait is in milliseconds. It is nil if no successful request was due between those times.
func (s *timeSeries) meanWait(from, to record.Micros) *float64 {
	arrived := s.arrived.between(from, to)
	if arrived > 0.01 { // Less is only the noise of floating point, or of interpolation.
		return new(roundForChart(s.waited.between(from, to) / arrived / ms))
	}
	return nil
}

// roundForChart keeps three decimals, and lets no rounding error make a value negative.
func roundForChart(v float64) float64 { return math.Round(max(0, v)*1000) / 1000 }
