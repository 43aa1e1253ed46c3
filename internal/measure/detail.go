package measure

import (
	"math"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// A Detail is a cell's distributions and its course through time, for charts.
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
	// Wait is the mean time to the first output, or to a whole reply, of the measured requests that were due in the step.
	Wait []*float64 `json:"wait_ms"`
}

const (
	timelineSteps = 40
	maxTimelines  = 5
)

var detailPercentiles = []float64{0, 1, 2, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80, 85, 90, 92.5, 95, 97, 98, 99, 99.5, 99.9, 100}

// Detail returns that of the repeats that have ended.
func (m *Meter) Detail() Detail {
	d := Detail{Percentiles: detailPercentiles, Latency: map[string][]float64{}, Timelines: m.timelines}
	for _, l := range metric.Charted {
		if h := m.pooled.distribution(l); h.count > 0 {
			for _, p := range detailPercentiles {
				d.Latency[l.Name()] = append(d.Latency[l.Name()], math.Round(h.Percentile(p))/ms)
			}
		}
	}
	return d
}

func (c *course) timeline() Timeline {
	step := c.last/timelineSteps + 1
	line := Timeline{StepS: seconds(step), MeasuredS: seconds(min(c.sent.first, c.last))}
	brief := func(v float64) float64 { return math.Round(max(0, v)*1000) / 1000 }
	for i := range record.Micros(timelineSteps) {
		from, to := i*step, (i+1)*step
		done := c.delivered.between(from, to)
		line.InFlight = append(line.InFlight, brief(c.busy.between(from, to)/float64(step)))
		line.Requests = append(line.Requests, brief(done.requests/line.StepS))
		line.Output = append(line.Output, brief(done.output/line.StepS))
		line.Failures = append(line.Failures, brief(c.failed.between(from, to)/line.StepS))
		var wait *float64
		if n := c.arrived.between(from, to); n > 0.01 {
			wait = new(brief(c.waited.between(from, to) / n / ms))
		}
		line.Wait = append(line.Wait, wait)
	}
	return line
}
