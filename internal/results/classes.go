package results

import (
	"slices"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/secret"
)

func classSpecsOf(cell plan.Cell) []measure.ClassSpec {
	var specs []measure.ClassSpec
	for _, c := range cell.Classes() {
		specs = append(specs, measure.ClassSpec{
			Name:     c.Class,
			Share:    c.Share,
			Model:    secret.Mask("", c.OwnModel),
			Workload: SpecOf(c.Cell).Workload,
		})
	}
	return specs
}

// OfClass returns one class of a mix as a cell, for whatever shows or compares cells. It has the mix's parameters.
func (c *Cell) OfClass(class measure.Class) Cell {
	own := c.part(measure.Result{Verdict: class.Verdict, Warnings: class.Warnings, Figures: class.Figures})
	for i := range c.Repeats {
		if repeat := c.Repeats[i].Class(class.Name); repeat != nil {
			own.Repeats = append(own.Repeats, repeat.Figures)
		}
	}
	own.Cost = cost.Cost{Price: c.Cost.PriceOf(class.Name)}
	own.Cost.MillionOutput = class.Cost.MillionOutput
	own.Cost.MillionTotal = class.Cost.MillionTotal
	own.Cost.Thousand = class.Cost.Thousand
	return own
}

// OfStage is like OfClass, for one stage of the load. A stage has no verdict and no cost of its own.
func (c *Cell) OfStage(stage measure.Stage) Cell {
	return c.part(measure.Result{Figures: stage.Figures})
}

// part leaves out what is known only of the whole cell.
func (c *Cell) part(r measure.Result) Cell {
	own := *c
	own.Result = r
	own.Cost = cost.Cost{Price: c.Cost.Price, ClassPrices: c.Cost.ClassPrices}
	own.Telemetry, own.Account, own.JoulesPerOutputToken = nil, nil, nil
	return own
}

// listedClassPrices returns the price that the list has for each class's own model, or else the one that it had.
func (c *Cell) listedClassPrices(list cost.List) cost.ClassPrices {
	prices := cost.ClassPrices{}
	for _, class := range c.Classes {
		prices[class.Name] = c.Cost.ClassPrices[class.Name]
		listed := list.Find(class.Model)
		if listed.ByToken() {
			prices[class.Name] = listed
		}
	}
	return prices
}

// priceClasses gives each class its cost.
// It divides an hourly price among the classes by their tokens, or by their requests if they have none.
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
		price := c.Cost.PriceOf(class.Name)
		price.PerHour *= used(class.Throughput) / used(c.Throughput)
		own := cost.Of(&class.Figures, price, 0, cost.Evidence{})
		class.Cost = measure.ClassCost{
			MillionOutput: own.MillionOutput,
			MillionTotal:  own.MillionTotal,
			Thousand:      own.Thousand,
		}
	}
}
