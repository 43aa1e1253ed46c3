package results

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
)

// Price works out the cell's cost. It keeps the capacity that PriceProbes gave it, and its classes' prices.
func (c *Cell) Price(p cost.Price, target float64) {
	keptUp := c.Requests.Unsent == 0 && !c.HasWarning("queue_growing")
	keptSLO := c.SLO == nil || c.SLO.Met && !c.HasWarning("stage_missed_slo")
	e := cost.Evidence{
		Capacity: c.Cost.Capacity,
		Held:     c.Paced() && keptUp && keptSLO && c.Verdict != measure.Invalid,
	}
	// With turns, a rate counts conversations.
	if c.Params["turns"] == nil && c.Params["ramp_to"] == nil && c.Turns == nil {
		e.Offered = c.finiteRate()
	}
	c.Cost = cost.OfMix(&c.Figures, p, c.Cost.ClassPrices, target, e)
	c.priceClasses()
}

// reprice also changes the command that measures the cell again.
func (c *Cell) reprice(p cost.Price, list cost.List, target float64) {
	was := c.Cost
	c.Cost.ClassPrices = c.listedClassPrices(list)
	c.Price(p, target)
	same := p == was.Price && target == was.TargetRate && maps.Equal(c.Cost.ClassPrices, was.ClassPrices)
	if c.Flags != nil && !same {
		c.TakePriceFlags(flagsOf(c.Cost))
	}
}

// flagsOf returns the flags that give a cell that cost's prices and target.
func flagsOf(c cost.Cost) []string {
	var flags []string
	p := c.Price
	if c.ClassPrices != nil && p.Source != "" { // Only a pricing file can give each class its own.
		flags = []string{"--pricing", p.Source}
		p = cost.Price{}
	}
	for i, value := range []float64{p.PerHour, p.Input, p.CachedInput, p.Output, c.TargetRate} {
		if value > 0 {
			flags = append(flags, priceFlags[i], plan.Format(value))
		}
	}
	return flags
}

// priceFlags are the flags that a cost depends on. Each takes one value.
var priceFlags = []string{
	"--usd-per-hour", "--usd-per-million-input", "--usd-per-million-cached-input", "--usd-per-million-output",
	"--target-rate", "--pricing",
}

// TakePriceFlags replaces the prices among the cell's flags by those among other flags.
func (c *Cell) TakePriceFlags(other []string) {
	was, rest := splitPriceFlags(c.Flags)
	if is, _ := splitPriceFlags(other); !slices.Equal(was, is) {
		c.Flags = slices.Concat(rest, is)
	}
}

func splitPriceFlags(flags []string) (prices, rest []string) {
	for len(flags) > 0 {
		if len(flags) > 1 && slices.Contains(priceFlags, flags[0]) {
			prices, flags = append(prices, flags[:2]...), flags[2:]
		} else {
			rest, flags = append(rest, flags[0]), flags[1:]
		}
	}
	return prices, rest
}

// Paced reports whether the cell's requests arrived over time, whether or not earlier ones had ended.
func (c *Cell) Paced() bool {
	return c.finiteRate() > 0 || c.Params["trace"] != nil && c.Load.OfferedRate != nil || c.Stages != nil
}

// finiteRate is 0 for a closed loop, and where all requests go at once.
func (c *Cell) finiteRate() float64 {
	rate, err := strconv.ParseFloat(c.Params.Text("rate"), 64)
	if err != nil || math.IsInf(rate, 0) {
		return 0
	}
	return rate
}

// PriceProbes sizes the probes of each rate search by its capacity, which rests on all of them.
func (r *Results) PriceProbes() {
	capacities := map[string]float64{}
	for i := range r.Searches {
		s := &r.Searches[i]
		if rate := s.RequestRate(); rate != nil {
			for _, id := range s.Probes {
				capacities[id] = *rate
			}
		}
	}
	for i := range r.Cells {
		c := &r.Cells[i]
		if c.IsProbe() {
			c.Cost.Capacity = capacities[c.ID]
			c.Price(c.Cost.Price, c.Cost.TargetRate)
		}
	}
	r.rankHosts()
}

// A CostFigure is a number that reports show of a cell's cost. Of returns nil for a cell that lacks it.
type CostFigure struct {
	Name, Short string
	Of          func(*Cell) *float64
}

// TokenPrices are the prices that were given for a million tokens. A mix of several prices has none as a whole.
var TokenPrices = []CostFigure{
	tokenPrice("input", "in", func(p cost.Price) float64 { return p.Input }),
	tokenPrice("cached_input", "cached", func(p cost.Price) float64 { return p.CachedInput }),
	tokenPrice("output", "out", func(p cost.Price) float64 { return p.Output }),
}

func tokenPrice(name, short string, of func(cost.Price) float64) CostFigure {
	return CostFigure{"price_usd_per_million_" + name, short, func(c *Cell) *float64 {
		usd := of(c.Cost.Price)
		if usd == 0 || !c.Cost.Price.ByToken() || c.Cost.ClassPrices != nil {
			return nil
		}
		return &usd
	}}
}

// TargetFigures keep a lower bound apart from a figure that an open loop has shown.
var TargetFigures = []CostFigure{
	{"target_machines", "machines", targetFigure(false, targetMachines)},
	{"target_machines_at_least", "machines, at least", targetFigure(true, targetMachines)},
	{"target_usd_per_hour", "$/h", targetFigure(false, targetPerHour)},
	{"target_usd_per_hour_at_least", "$/h, at least", targetFigure(true, targetPerHour)},
}

func targetFigure(lowerBound bool, of func(*Cell) *float64) func(*Cell) *float64 {
	return func(c *Cell) *float64 {
		if c.Cost.LowerBound != lowerBound {
			return nil
		}
		return of(c)
	}
}

func targetPerHour(c *Cell) *float64 { return c.Cost.TargetPerHour }

func targetMachines(c *Cell) *float64 {
	if c.Cost.TargetMachines == nil {
		return nil
	}
	return new(float64(*c.Cost.TargetMachines))
}
