package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/trial"
)

// The folders of a remote host's job.
const (
	filesDir = "files"
	runDir   = "run"
	logsDir  = "logs"
)

// A remote is a host's share of the campaign.
type remote struct {
	*fleet.Task
	cells   []plan.Cell // as the host will see them
	uploads *uploads
	// finishedBefore counts its finished cells when its present machine was taken up.
	finishedBefore int
	// gaveUpCells says that some were taken out of cells, so that the host is not done when the rest are.
	gaveUpCells bool
}

// checkRemotes gathers what each remote host needs, and checks the hosts. It fills in the prices that they find.
func (c *Campaign) checkRemotes(ctx context.Context, prices []cost.Price) error {
	byName := map[string]*remote{}
	for i, cell := range c.cells {
		if !cell.Host.Remote() {
			continue
		}
		name := cell.Host.Name
		if byName[name] == nil {
			byName[name] = c.newRemote(cell, prices[i])
			c.remotes = append(c.remotes, byName[name])
		}
		byName[name].PerHour = cmp.Or(byName[name].PerHour, prices[i].PerHour)
		if err := byName[name].add(cell); err != nil {
			return fmt.Errorf("the host %s: %w", name, err)
		}
	}
	var tasks []*fleet.Task
	for _, r := range c.remotes {
		if err := r.checkShards(); err != nil {
			return err
		}
		tasks = append(tasks, r.Task)
	}
	var binaries []string
	for _, name := range c.cells[0].RemoteBinary {
		binaries = append(binaries, c.cells[0].Path(name))
	}
	var err error
	c.fleet, err = fleet.Check(ctx, tasks, binaries)
	for i, cell := range c.cells {
		// A machine that only sends the load says nothing of what the server costs.
		if cell.Host.Remote() && prices[i] == (cost.Price{}) && cell.Server.OnHost() {
			prices[i] = byName[cell.Host.Name].Asked
		}
	}
	return err
}

func (c *Campaign) newRemote(cell plan.Cell, price cost.Price) *remote {
	host := cell.Host
	host.USDPerHour = price.PerHour // It may be a pricing file's, and the notice of a kept machine gives it.
	r := &remote{uploads: newUploads()}
	r.Task = &fleet.Task{
		Plan:    host,
		Host:    c.options.Kinds[host.Kind()](host, cell.Dir),
		PerHour: price.PerHour,
		Dir:     filepath.Join(c.options.Out, store.HostDir(host.Name)),
		Work: func(ctx context.Context, s *fleet.Session) error {
			if r.Shards > 0 {
				return c.runSharded(ctx, r, s)
			}
			r.finishedBefore = c.recorder.countFinished(host.Name)
			return delegate(ctx, r, s, c.recorder, c.share)
		},
		AfterOutOfMemory: func(cause error) bool { return c.afterOutOfMemory(r, cause) },
	}
	return r
}

func (r *remote) add(cell plan.Cell) error {
	if len(r.cells) == 0 {
		if err := r.uploads.addHost(cell); err != nil {
			return err
		}
	}
	cell, err := r.uploads.addCell(cell)
	if err != nil {
		return err
	}
	r.cells = append(r.cells, cell)
	r.Shards = max(r.Shards, cell.Load.Shards)
	return nil
}

// runRemotes returns an error for each machine that may have been left running.
func (c *Campaign) runRemotes(ctx context.Context) error {
	c.fleet.Run(ctx, c.cells[0].ParallelHosts, c.options.Watcher)
	var errs []error
	for _, r := range c.remotes {
		errs = append(errs, r.Leak)
		if r.Err != nil && ctx.Err() == nil {
			errs = append(errs, c.recordFailure(r))
		}
	}
	return errors.Join(errs...)
}

// recordFailure makes a host's failure the result of the cells that it did not get to.
func (c *Campaign) recordFailure(r *remote) error {
	c.recorder.markIncomplete()
	why := measure.Warning{
		Message: fmt.Sprintf("the host %s failed: %v", r.Plan.Name, r.Err),
		Fix:     "See " + r.Dir + ", and run again with the same --out.",
	}
	var errs []error
	for _, cell := range r.cells {
		if c.recorder.has(cell.Index) {
			continue
		}
		result := trial.NewResult(c.cells[cell.Index])
		result.Result = measure.NotRun(why)
		errs = append(errs, c.recorder.put(cell.Index, result))
	}
	return errors.Join(errs...)
}
