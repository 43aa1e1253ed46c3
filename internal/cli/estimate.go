package cli

import (
	"fmt"

	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/term"
)

// priceCells sets the cells' token prices, and warns of a cap that lacks them. A plan can be listed without its files.
func (a *app) priceCells(cells []plan.Cell) {
	if err := campaign.SetTokenPrices(cells); err != nil {
		fmt.Fprintln(a.log, "The cost of tokens is not estimated:", term.Public(err.Error()))
	} else if warning := campaign.CapWarning(cells); warning != "" {
		fmt.Fprintln(a.log, warning)
	}
}

// estimatedUSD returns what a cell's tokens will cost, or nil where the plan does not tell.
func estimatedUSD(c plan.Cell) *float64 {
	each, priced := c.RequestUSD()
	requests, counted := c.AllRequests()
	if !priced || !counted {
		return nil
	}
	return new(each * requests)
}

// costText is a cell's entry in the column of costs. It is empty for a cell that is not paid by the token.
func costText(c plan.Cell) string {
	each, priced := c.RequestUSD()
	usd := estimatedUSD(c)
	switch {
	case usd != nil:
		return spend.Dollars(*usd)
	case priced:
		return spend.Dollars(1000*each) + " per 1,000"
	case c.TokenPrice != spend.Price{}:
		return "?"
	}
	return ""
}

// costSentence sums the estimates up. It is empty if no cell is paid by the token.
func costSentence(cells []plan.Cell) string {
	var total float64
	var known, unknown int
	for _, c := range cells {
		if usd := estimatedUSD(c); usd != nil {
			total += *usd
			known++
		} else if c.TokenPrice != (spend.Price{}) {
			unknown++
		}
	}
	var text string
	switch {
	case known+unknown == 0:
		return ""
	case known == 0:
		text = "What the tokens cost depends on the server's speed or on the data."
	case unknown > 0:
		text = fmt.Sprintf("The tokens cost about %s, without %d cells that depend on the server's speed or the data.",
			spend.Dollars(total), unknown)
	default:
		text = fmt.Sprintf("The tokens cost about %s.", spend.Dollars(total))
	}
	limit := campaign.MaxUSD(cells)
	switch {
	case limit > 0 && total > limit:
		text += fmt.Sprintf(" --max-usd %g will stop the run before its end.", limit)
	case limit == 0 && unknown > 0:
		text += " Bound it with --max-usd."
	}
	return text + "\n"
}
