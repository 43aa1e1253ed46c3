package results

import (
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
)

// The names of the rates that only batches and sound have.
const (
	ItemRate  = "items_per_s"
	AudioRate = "audio_seconds_per_s"
	// RequestRTFx is the median of the requests' own speeds, where AudioRate is that of the whole run.
	RequestRTFx = "rtfx_per_request_p50"
	Continuity  = "continuity"
)

// mediaMetrics are those of batches and sound.
func mediaMetrics() []Metric {
	metrics := []Metric{
		{Name: ItemRate, Title: "Items", Unit: "items/s", Higher: true, Of: itemRate},
		{Name: AudioRate, Title: "Audio (RTFx of the run)", Short: "Audio", Unit: "s/s", Higher: true, Of: audioRate},
		{Name: RequestRTFx, Title: "RTFx per request p50", Short: "RTFx p50", Unit: "×", Higher: true, Of: requestRTFx},
		{Name: Continuity, Title: "Continuity", Unit: "%", Higher: true, Of: continuityPercent},
	}
	for _, l := range metric.OfSound {
		for _, s := range Statistics {
			metrics = append(metrics, latencyMetric(l, s))
		}
	}
	for i := range metrics {
		metrics[i].Rare = true
	}
	return metrics
}

func itemRate(f *measure.Figures) *float64  { return f.Throughput.Items }
func audioRate(f *measure.Figures) *float64 { return f.Throughput.Audio }

func requestRTFx(f *measure.Figures) *float64 {
	if f.Audio == nil || f.Audio.RTFx == nil {
		return nil
	}
	return &f.Audio.RTFx.P50
}

func continuityPercent(f *measure.Figures) *float64 {
	if f.Audio == nil || f.Audio.Continuity == nil {
		return nil
	}
	return new(100 * *f.Audio.Continuity)
}

// MediaCosts are the whole cost over the items of batches, and over the hours of sound.
var MediaCosts = []CostFigure{
	{Name: "usd_per_million_items", Short: "$/M items", Of: func(c *Cell) *float64 { return c.Cost.MillionItems }},
	{Name: "usd_per_audio_hour", Short: "$/audio h", Of: func(c *Cell) *float64 { return c.Cost.AudioHour }},
}
