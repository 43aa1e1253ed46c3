// Package cost turns prices and a cell's figures into dollars.
package cost

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
)

// A Price is what is paid: for a host's hours, or for tokens. The zero Price is unknown.
type Price struct {
	PerHour float64 `json:"usd_per_hour,omitempty"`
	// The others are for a million tokens. They count only where there is no hourly price.
	Input  float64 `json:"usd_per_million_input,omitempty"`
	Output float64 `json:"usd_per_million_output,omitempty"`
	// CachedInput is for the input that the server's cache served. Where it is 0, that costs the same as other input.
	CachedInput float64 `json:"usd_per_million_cached_input,omitempty"`
	// Source says where a price that the plan does not state was found, and Date when that was so, as in 2026-01-31.
	Source string `json:"source,omitempty"`
	Date   string `json:"date,omitempty"`
}

// From returns the price with its source. An unknown price has none.
func (p Price) From(source string, at time.Time) Price {
	if p != (Price{}) {
		p.Source = source
		p.Date = at.UTC().Format(time.DateOnly)
	}
	return p
}

// Origin says where the price is from, or nothing.
func (p Price) Origin() string { return strings.TrimSuffix(p.Source+", "+p.Date, ", ") }

// ByToken reports whether tokens are paid for, and not hours.
func (p Price) ByToken() bool { return p.PerHour <= 0 && p != Price{} }

// A Cost is that of a cell's work. What is unknown is null.
type Cost struct {
	Price Price `json:"price"`
	// ClassPrices are those of a mix's classes that pay another than Price.
	ClassPrices ClassPrices `json:"class_prices,omitempty"`
	// Each of these is the whole cost over one count, so MillionOutput includes what the input cost.
	MillionOutput *float64 `json:"usd_per_million_output_tokens"`
	MillionTotal  *float64 `json:"usd_per_million_total_tokens"`
	Thousand      *float64 `json:"usd_per_thousand_requests"`
	MillionItems  *float64 `json:"usd_per_million_items,omitempty"`
	AudioHour     *float64 `json:"usd_per_audio_hour,omitempty"`
	// Capacity is that of the rate search that the cell is a probe of, in requests a second.
	Capacity       float64  `json:"capacity_per_s,omitempty"`
	TargetRate     float64  `json:"target_rate,omitempty"`
	TargetMachines *int     `json:"target_machines,omitempty"`
	TargetPerHour  *float64 `json:"target_usd_per_hour,omitempty"`
	// LowerBound says that no arrival rate was shown to hold, so that the target may take more machines and dollars.
	LowerBound bool `json:"target_is_lower_bound,omitempty"`
}

// Evidence is what is known of the arrival rate that one machine can take, in requests a second.
type Evidence struct {
	// Capacity is what a rate search found, or 0.
	Capacity float64
	// Offered is the level rate that the cell was sent, or 0.
	Offered float64
	// Held says that the cell was an open loop that kept up and kept its SLO.
	Held bool
}

// perMachine credits a cell that did more than its rate by luck with only that rate.
func (e Evidence) perMachine(throughput float64) float64 {
	return cmp.Or(e.Capacity, min(throughput, cmp.Or(e.Offered, throughput)))
}

// Of returns the cost of the figures. The target is in requests a second, or 0 for none.
func Of(f *measure.Figures, p Price, target float64, e Evidence) Cost {
	return OfMix(f, p, nil, target, e)
}

// OfMix is Of for figures whose classes may have prices of their own.
func OfMix(f *measure.Figures, p Price, own ClassPrices, target float64, e Evidence) Cost {
	c := Cost{Price: p, ClassPrices: own.beside(p), TargetRate: target, Capacity: e.Capacity}
	requests := value(f.Throughput.Requests)
	if requests == 0 {
		return c
	}
	if target > 0 && !p.ByToken() {
		// A target is rounded up to whole machines, but not by the noise of floating point.
		c.TargetMachines = new(max(1, int(math.Ceil(target/e.perMachine(requests)-1e-9))))
		c.LowerBound = e.Capacity == 0 && !e.Held
	}
	perSecond, known := c.perSecond(f)
	if !known || perSecond == 0 {
		return c
	}

	costOf := func(count, rate float64) *float64 {
		if rate == 0 {
			return nil
		}
		return new(perSecond / rate * count)
	}
	c.MillionOutput = costOf(1e6, value(f.Throughput.Output))
	c.MillionTotal = costOf(1e6, value(f.Throughput.Total))
	c.MillionItems = costOf(1e6, value(f.Throughput.Items))
	c.AudioHour = costOf(3600, value(f.Throughput.Audio))
	c.Thousand = costOf(1e3, requests)
	switch {
	case c.TargetMachines != nil:
		c.TargetPerHour = new(float64(*c.TargetMachines) * p.PerHour)
	case target > 0:
		c.TargetPerHour = costOf(3600*target, requests)
	}
	return c
}

// Ranked is the cost of 1,000 requests that cells are ranked by. A machine whose capacity is known is costed at that,
// since one probe's throughput may lie on either side of it.
func (c *Cost) Ranked() *float64 {
	if c.Capacity > 0 && c.Price.PerHour > 0 {
		return new(c.Price.PerHour / 3600 / c.Capacity * 1e3)
	}
	return c.Thousand
}

// perSecond returns the dollars that a second of that work costs.
func (p Price) perSecond(f *measure.Figures) (usd float64, known bool) {
	if p.PerHour != 0 {
		return p.PerHour / 3600, true
	}
	output := value(f.Throughput.Output)
	input := cmp.Or(value(f.Throughput.Input), value(f.Throughput.Total)-output)
	if input <= 0 && p.Input != 0 {
		return 0, false // Input tokens have a price, but were not counted.
	}
	return (input*p.meanInput(f.Tokens) + output*p.Output) / 1e6, p.ByToken()
}

// meanInput returns the price of a million input tokens, of which the cache served its share.
func (p Price) meanInput(t measure.Tokens) float64 {
	if p.CachedInput == 0 || t.Cached == nil || t.Input <= 0 {
		return p.Input
	}
	cached := min(1, float64(*t.Cached)/float64(t.Input))
	return cached*p.CachedInput + (1-cached)*p.Input
}

func value(v *float64) float64 {
	if v == nil {
		return 0
	}
	return *v
}
