// Package cost turns prices and a cell's figures into dollars.
package cost

import (
	"cmp"
	"math"

	"github.com/inferbench/inferbench/internal/measure"
)

// A Price is what is paid: for a host's hours, or for tokens. The zero Price is unknown.
type Price struct {
	PerHour float64 `json:"usd_per_hour,omitempty"`
	// Input and Output are for a million tokens. They count only where there is no hourly price.
	Input  float64 `json:"usd_per_million_input,omitempty"`
	Output float64 `json:"usd_per_million_output,omitempty"`
}

// A Cost is that of a cell's work. What is unknown is null.
type Cost struct {
	Price          Price    `json:"price"`
	MillionOutput  *float64 `json:"usd_per_million_output_tokens"`
	MillionTotal   *float64 `json:"usd_per_million_total_tokens"`
	Thousand       *float64 `json:"usd_per_thousand_requests"`
	TargetRate     float64  `json:"target_rate,omitempty"`
	TargetMachines *int     `json:"target_machines,omitempty"`
	TargetPerHour  *float64 `json:"target_usd_per_hour,omitempty"`
}

// Of returns the cost of the figures. The target is in requests a second, or 0 for none.
// If most is above 0, no machine is given more of the target than that.
func Of(f *measure.Figures, p Price, target, most float64) Cost {
	c := Cost{Price: p, TargetRate: target}
	requests := value(f.Throughput.Requests)
	if requests == 0 {
		return c
	}
	perSecond := p.perSecond(f.Throughput)
	paidByToken := p.PerHour <= 0 && perSecond != 0
	if target > 0 && !paidByToken {
		perMachine := min(requests, cmp.Or(most, requests))
		// A target is rounded up to whole machines, but not by the noise of floating point.
		c.TargetMachines = new(int(math.Ceil(target/perMachine - 1e-9)))
	}
	if perSecond == 0 {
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
	c.Thousand = costOf(1e3, requests)
	switch {
	case c.TargetMachines != nil:
		c.TargetPerHour = new(float64(*c.TargetMachines) * p.PerHour)
	case target > 0:
		c.TargetPerHour = costOf(3600*target, requests)
	}
	return c
}

// perSecond returns the dollars that a second at that throughput costs, or 0 if that is unknown.
func (p Price) perSecond(t measure.Throughput) float64 {
	if p.PerHour != 0 {
		return p.PerHour / 3600
	}
	output := value(t.Output)
	input := cmp.Or(value(t.Input), value(t.Total)-output)
	if input <= 0 && p.Input != 0 {
		return 0 // Input tokens have a price, but were not counted.
	}
	return (input*p.Input + output*p.Output) / 1e6
}

func value(v *float64) float64 {
	if v == nil {
		return 0
	}
	return *v
}
