package cost

import (
	"cmp"

	"github.com/inferbench/inferbench/internal/measure"
)

// ClassPrices are the prices of tokens that the classes of a mix pay, by the classes' names.
type ClassPrices map[string]Price

// beside returns those that differ from the cell's price, or nil. Under an hourly price no token's price counts.
func (own ClassPrices) beside(cell Price) ClassPrices {
	if cell.PerHour > 0 {
		return nil
	}
	var differing ClassPrices
	for name, p := range own {
		same := p.Input == cell.Input && p.CachedInput == cell.CachedInput && p.Output == cell.Output
		if same || !p.ByToken() {
			continue
		}
		if differing == nil {
			differing = ClassPrices{}
		}
		differing[name] = p
	}
	return differing
}

// PriceOf returns the price that a class pays.
func (c *Cost) PriceOf(class string) Price { return cmp.Or(c.ClassPrices[class], c.Price) }

// perSecond returns the dollars that a second of that work costs, with each class at its own price.
func (c *Cost) perSecond(f *measure.Figures) (usd float64, known bool) {
	if c.ClassPrices == nil {
		return c.Price.perSecond(f)
	}
	if !c.Price.ByToken() {
		return 0, false // As in what was spent, a cell with no price is not paid by the token.
	}
	for i := range f.Classes {
		class := &f.Classes[i]
		if value(class.Throughput.Requests) == 0 {
			continue
		}
		part, known := c.PriceOf(class.Name).perSecond(&class.Figures)
		if !known {
			return 0, false
		}
		usd += part
	}
	return usd, true
}
