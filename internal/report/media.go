package report

import (
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/results"
)

// mediaFigures are the columns of batches and sound.
var mediaFigures = []figure{
	{title: "items/s", of: metricOf(results.ItemRate)},
	{title: "audio", unit: "s/s", of: metricOf(results.AudioRate)},
	{title: "RTFx", unit: "p50", priority: 3, of: metricOf(results.RequestRTFx)},
	latencyFigure(metric.RTF, results.P50, 1),
	latencyFigure(metric.RTF, results.P99, 2),
	latencyFigure(metric.TTFA, results.P50, alwaysShown),
	latencyFigure(metric.TTFA, results.P99, 1),
	latencyFigure(metric.Underrun, results.P99, alwaysShown),
	{title: "audio", unit: "hits %", of: audioHitPercent},
}

// audioHitPercent is only for a workload that repeats sounds.
func audioHitPercent(c *results.Cell) *float64 {
	if c.Audio == nil || c.Audio.HitRate == nil || *c.Audio.HitRate == 0 {
		return nil
	}
	return new(100 * *c.Audio.HitRate)
}
