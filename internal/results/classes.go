package results

import (
	"slices"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
)

func classSpecsOf(cell plan.Cell) []measure.ClassSpec {
	var specs []measure.ClassSpec
	for _, c := range cell.Classes() {
		specs = append(specs, measure.ClassSpec{
			Name:     c.Class,
			Share:    c.Share,
			Model:    c.OwnModel,
			Workload: SpecOf(c.Cell).Workload,
		})
	}
	return specs
}

// OfClass returns one class of a mix as a cell, for whatever shows or compares cells. It has the mix's parameters.
func (c *Cell) OfClass(class measure.Class) Cell {
	own := *c
	own.Result = measure.Result{Verdict: class.Verdict, Warnings: class.Warnings, Figures: class.Figures}
	for i := range c.Repeats {
		if repeat := c.Repeats[i].Class(class.Name); repeat != nil {
			own.Repeats = append(own.Repeats, repeat.Figures)
		}
	}
	own.Cost = cost.Cost{
		Price:         c.Cost.Price,
		MillionOutput: class.Cost.MillionOutput,
		MillionTotal:  class.Cost.MillionTotal,
		Thousand:      class.Cost.Thousand,
	}
	// What was sampled at the server cannot be told apart by class.
	own.Telemetry, own.Account, own.JoulesPerOutputToken = nil, nil, nil
	return own
}

// priceClasses divides an hourly price among the classes by their tokens, or by their requests if they have none.
func (c *Cell) priceClasses() {
	used := func(t measure.Throughput) float64 {
		for _, rate := range []*float64{t.Total, t.Requests} {
			if rate != nil {
				return *rate
			}
		}
		return 0
	}
	c.Classes = slices.Clone(c.Classes) // Copies of the cell share the list.
	for i := range c.Classes {
		class := &c.Classes[i]
		class.Cost = measure.ClassCost{}
		if used(class.Throughput) <= 0 {
			continue
		}
		price := c.Cost.Price
		price.PerHour *= used(class.Throughput) / used(c.Throughput)
		own := cost.Of(&class.Figures, price, 0, cost.Evidence{})
		class.Cost = measure.ClassCost{
			MillionOutput: own.MillionOutput,
			MillionTotal:  own.MillionTotal,
			Thousand:      own.Thousand,
		}
	}
}
