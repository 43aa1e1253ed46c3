package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/plan"
)

// spareFiles is what the process needs beside its connections.
const spareFiles = 32

// checkCells checks that this machine can run its cells, and settles their models and numbers of GPUs.
func (c *Campaign) checkCells(ctx context.Context) error {
	if err := checkSupported(c.cells); err != nil {
		return err
	}
	if err := checkFileLimit(c.cells, fileLimit()); err != nil {
		return err
	}
	if err := c.fitGPUs(ctx); err != nil {
		return err
	}
	if err := c.checkJudges(ctx); err != nil {
		return err
	}
	if err := c.checkServers(ctx); err != nil {
		return err
	}
	return c.checkAxes(ctx)
}

func checkSupported(cells []plan.Cell) error {
	for _, cell := range cells {
		if cell.Unsupported != "" {
			return fmt.Errorf("%s cannot be run: %s", cell.Name, cell.Unsupported)
		}
	}
	return nil
}

func checkFileLimit(cells []plan.Cell, limit uint64) error {
	for _, cell := range cells {
		// A paced cell's connections depend on the server's speed.
		if cell.Load.Paced() || cell.Host.Remote() {
			continue
		}
		need := mostInFlight(cell.Load) * max(1, int(cell.Server.Copies))
		if uint64(need+spareFiles) > limit {
			return fmt.Errorf("this client may open %d files, and %d connections at once need more; "+
				"that is not the server's limit\nRaise the hard limit (ulimit -n %d), or lower the load",
				limit, need, need+spareFiles)
		}
	}
	return nil
}

func mostInFlight(l plan.Load) int {
	if l.Requests == 0 {
		return l.Concurrency
	}
	all := l.Requests + l.Warm().Requests
	return min(all, cmp.Or(l.Concurrency, all))
}

// fitGPUs turns "all" and "max" into numbers, and drops the cells that the plan excludes at those numbers.
func (c *Campaign) fitGPUs(ctx context.Context) error {
	for i := range c.cells {
		if c.cells[i].Host.Remote() {
			continue
		}
		if err := c.local.Targets.Fit(ctx, &c.cells[i].Server); err != nil {
			return err
		}
	}
	c.cells = slices.DeleteFunc(c.cells, func(cell plan.Cell) bool {
		return slices.Contains(cell.ExcludedAt, cell.Server.Footprint())
	})
	if len(c.cells) == 0 {
		return errors.New("with these GPUs, exclude leaves the plan with no cell")
	}
	return nil
}

// checkServers checks that each server is there or can be started, and settles the models of those that run.
func (c *Campaign) checkServers(ctx context.Context) error {
	var starter string // the host that starts servers on this machine
	for i := range c.cells {
		cell := &c.cells[i]
		if cell.Host.Remote() {
			continue
		}
		if cell.Server.Managed() {
			host := cell.Host.Label()
			starter = cmp.Or(starter, host)
			if starter != host {
				return fmt.Errorf("the hosts %s and %s would both be this machine", starter, host)
			}
		}
		if err := c.local.Targets.Check(ctx, cell); err != nil {
			return err
		}
	}
	return nil
}

// readPrices returns each cell's price: the plan's own, else its pricing file's.
func readPrices(cells []plan.Cell) ([]cost.Price, error) {
	var prices []cost.Price
	lists := priceLists{}
	for _, cell := range cells {
		list, err := lists.of(cell)
		if err != nil {
			return nil, err
		}
		own := cost.Price{
			PerHour:     cell.Host.USDPerHour,
			Input:       cell.Server.USDInput,
			CachedInput: cell.Server.USDCached,
			Output:      cell.Server.USDOutput,
		}
		if own != (cost.Price{}) {
			own.Source = cell.PriceSource
			own.Date = cell.PriceDate
		}
		listed := list.Find(cell.Host.Label(), cell.Host.EC2.InstanceType, cell.Server.Model)
		prices = append(prices, cmp.Or(own, listed))
	}
	return prices, nil
}
