package measure

import (
	"math"

	"github.com/inferbench/inferbench/internal/metric"
)

// A Detail is a cell's distributions and its timelines, for charts.
type Detail struct {
	// Latency has, for each of ttft, tpot, itl and e2e that the cell has, its milliseconds at the Percentiles.
	Percentiles []float64            `json:"percentiles"`
	Latency     map[string][]float64 `json:"latency_ms"`
	// Timelines are those of the first few repeats.
	Timelines []Timeline `json:"timelines"`
}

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
