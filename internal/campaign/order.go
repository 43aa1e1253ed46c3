package campaign

import (
	"context"
	"encoding/json"
	"io"
	"os"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
)

// OrderWord is the program's first argument when it runs a remote host's cells, on that host. The run's folder follows.
const OrderWord = "__cells"

// An Order is a host's cells, as it gets them from the operator's process.
type Order struct {
	Cells []plan.Cell
	// Earlier are those that were finished on another machine or in another lease, and Hosts describes that machine.
	Earlier []results.Cell
	Hosts   []results.Host
	// Tuned is the host's tuning so far, if its cells are to be tuned.
	Tuned results.Tuned
	// Allowance is what the host may spend on tokens.
	Allowance spend.Allowance
}

// PrepareOrder is Prepare on the remote host.
func PrepareOrder(ctx context.Context, r io.Reader, o Options) (*Campaign, error) {
	var order Order
	decoder := json.NewDecoder(r)
	decoder.UseNumber()
	if err := decoder.Decode(&order); err != nil {
		return nil, err
	}
	// Servers start in the folder of the uploads, even if there were none.
	for _, cell := range order.Cells {
		if err := os.MkdirAll(cell.Dir, 0o700); err != nil {
			return nil, err
		}
	}
	o.granted = &order.Allowance
	c, err := prepare(ctx, order.Cells, nil, keepNames, o)
	if err != nil {
		return nil, err
	}
	for _, kept := range order.Earlier {
		c.recorder.kept[kept.ID] = kept
	}
	c.recorder.keptHosts = append(c.recorder.keptHosts, order.Hosts...)
	if own := c.recorder.tunedOf(order.Tuned.Host); len(order.Tuned.Steps) > len(own.Steps) {
		c.recorder.tuned = []results.Tuned{order.Tuned}
	}
	if err := c.checkSameHere(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// keepNames drops the cells that have turned out the same as others. The rest keep the names and the indexes that
// they have in the operator's run.
func keepNames(cells []plan.Cell) []plan.Cell {
	if cells[0].Tuning != nil {
		return cells // Two may differ in nothing but their axes.
	}
	names := map[int]string{}
	for _, cell := range cells {
		names[cell.Index] = cell.Name
	}
	cells = plan.Distinct(cells)
	for i := range cells {
		cells[i].Name = names[cells[i].Index]
	}
	return cells
}
