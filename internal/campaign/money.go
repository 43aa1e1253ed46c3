package campaign

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/trial"
)

// SetTokenPrices gives each cell what its server charges for tokens: the plan's own prices, else its pricing file's.
// Tokens are paid for even where the host has an hourly price too.
func SetTokenPrices(cells []plan.Cell) error {
	lists := priceLists{}
	for i := range cells {
		cell := &cells[i]
		list, err := lists.of(*cell)
		if err != nil {
			return err
		}
		if cell.Workload.Body != "" || paidByToken(*cell) {
			continue // The reply to a raw body is not read, and a remote host has been told the price.
		}
		s := cell.Server
		cell.TokenPrice = spend.Price{Input: s.USDInput, Cached: s.USDCached, Output: s.USDOutput}
		if paidByToken(*cell) {
			continue
		}
		cell.TokenPrice = listedPrice(list, s.Model)
		cell.ClassPrices = map[string]spend.Price{}
		for _, class := range cell.Mix {
			cell.ClassPrices[class.Name] = listedPrice(list, class.Model)
		}
	}
	return nil
}

func listedPrice(list cost.List, model string) spend.Price {
	listed := list.Find(model)
	return spend.Price{Input: listed.Input, Cached: listed.CachedInput, Output: listed.Output}
}

// classPrices returns what the classes of a mix are charged. Their prices are from the same file as the cell's.
func classPrices(cell plan.Cell, price cost.Price) cost.ClassPrices {
	prices := cost.ClassPrices{}
	for name, own := range cell.ClassPrices {
		if own != (spend.Price{}) {
			prices[name] = cost.Price{
				Input: own.Input, CachedInput: own.Cached, Output: own.Output, Source: price.Source, Date: price.Date,
			}
		}
	}
	return prices
}

// priceLists are the pricing files that have been read, by their paths.
type priceLists map[string]cost.List

// of returns nil for a cell that has no pricing file.
func (lists priceLists) of(cell plan.Cell) (cost.List, error) {
	path := cell.Path(cell.Pricing)
	if cell.Pricing == "" || lists[path] != nil {
		return lists[path], nil
	}
	var err error
	lists[path], err = cost.ReadList(path)
	return lists[path], err
}

func paidByToken(cell plan.Cell) bool { return cell.TokenPrice != spend.Price{} }

// buysTokens reports whether the cell's server or any of its judges is paid by the token.
func buysTokens(cell plan.Cell) bool { return paidByToken(cell) || paysJudges(cell) }

func paysJudges(cell plan.Cell) bool {
	return slices.ContainsFunc(cell.Judges, func(j plan.Judge) bool { return j.USDInput+j.USDOutput > 0 })
}

// MaxUSD returns the strictest limit of a plan's documents, or 0 for none.
func MaxUSD(cells []plan.Cell) float64 {
	var limit float64
	for _, cell := range cells {
		if cell.MaxUSD > 0 {
			limit = min(cmp.Or(limit, cell.MaxUSD), cell.MaxUSD)
		}
	}
	return limit
}

// CapWarning says what the cells' cap cannot limit, if there is anything. Their token prices must have been set.
func CapWarning(cells []plan.Cell) string {
	if MaxUSD(cells) == 0 {
		return ""
	}
	launches := func(c plan.Cell) bool { return c.Host.Kind() == "ec2" }
	limitsSome := slices.ContainsFunc(cells, launches) || slices.ContainsFunc(cells, buysTokens)
	for _, cell := range cells {
		price := cell.TokenPrice
		switch {
		case cell.Workload.Body != "" && !launches(cell):
			return fmt.Sprintf("--max-usd can do nothing for %s: the replies to a raw body are not read.", cell.Name)
		case !paidByToken(cell) && !launches(cell) && !cell.Server.Managed() && paysJudges(cell):
			return fmt.Sprintf("--max-usd holds only the judges of %s, whose own tokens have no price.", cell.Name)
		case !paidByToken(cell) && !launches(cell) && (!cell.Server.Managed() || !limitsSome):
			return fmt.Sprintf("--max-usd can do nothing for %s, whose tokens have no price. "+
				"Give --usd-per-million-input and --usd-per-million-output.", cell.Name)
		case price.Input == 0 && price.Output > 0:
			return "--max-usd counts input tokens as free, since they have no price. Give --usd-per-million-input."
		case price.Input > 0 && price.Output == 0 && cell.Generates():
			return "--max-usd counts output tokens as free, since they have no price. Give --usd-per-million-output."
		}
	}
	return ""
}

// checkCap sets the cells' token prices, and refuses a cell that its cap could not hold.
func (c *Campaign) checkCap() error {
	if err := SetTokenPrices(c.cells); err != nil {
		return err
	}
	if warning := CapWarning(c.cells); warning != "" && c.options.granted == nil {
		c.options.Watcher.Alert(warning)
	}
	capped := c.allowance().Limited
	for _, cell := range c.cells {
		if !capped || !paidByToken(cell) {
			continue
		}
		if err := trial.CheckBounded(cell); err != nil {
			return err
		}
	}
	return nil
}

// allowance is all that this process may spend: on a remote host, what the operator has granted it.
func (c *Campaign) allowance() spend.Allowance {
	if c.options.granted != nil {
		return *c.options.granted
	}
	if limit := MaxUSD(c.cells); limit > 0 {
		return spend.Cap(limit)
	}
	return spend.Allowance{}
}

// openBudget reads what earlier processes have spent. To resume a run under the cap that stopped it would only replace
// the figures of its last cell with those of a few requests.
func (c *Campaign) openBudget(folder *store.Folder) error {
	path := folder.Path(store.SpendFile)
	budget, err := spend.Open(path, c.allowance())
	if _, damaged := errors.AsType[*json.SyntaxError](err); damaged {
		if c.allowance().Limited {
			return fmt.Errorf("%w\nWithout it --max-usd cannot hold. Delete the file, and give as the cap "+
				"only what may still be spent", err)
		}
		c.options.Watcher.Alert(path + " was damaged, so what this run spent before now is not counted.")
		if err := folder.SetAside(store.SpendFile); err != nil {
			return err
		}
		budget, err = spend.Open(path, c.allowance())
	}
	if err != nil {
		return err
	}
	if spent := budget.Account(); spent.Capped {
		return fmt.Errorf("%s holds a run that reached --max-usd, having spent %s\n%s",
			folder.Dir, spend.Dollars(spent.USD), measure.CapFix)
	}
	c.local.Budget = budget
	return nil
}

// approve gets leave to launch the machines. They and the tokens share one cap.
func (c *Campaign) approve() error {
	for _, r := range c.remotes {
		r.Done = c.recorder.hostIsDone(r.Plan.Name)
	}
	budget, limit := c.local.Budget, MaxUSD(c.cells)
	if limit > 0 {
		const least = 1e-6 // 0 would be no limit
		limit = max(least, limit-budget.Account().USD)
	}
	if err := c.fleet.Approve(c.recorder.run.ID, limit, c.options.Confirm); err != nil {
		return err
	}

	payers := map[string]bool{}
	for _, cell := range c.cells {
		switch {
		case !buysTokens(cell):
		case !cell.Host.Remote():
			payers[""] = true
		case !c.recorder.hostIsDone(cell.Host.Name):
			payers[cell.Host.Name] = true
		}
	}
	if len(payers) > 0 && limit > 0 {
		budget.Withhold(c.fleet.FixCost())
	}
	c.share = budget.Left().Split(len(payers))
	return nil
}
