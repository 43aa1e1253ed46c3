package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/shard"
	"github.com/inferbench/inferbench/internal/target"
)

// checkShards refuses what a host with shards cannot do.
func (r *remote) checkShards() error {
	if r.Shards == 0 {
		return nil
	}
	for _, cell := range r.cells {
		if cell.Server.Managed() {
			return fmt.Errorf("the host %s has shards, so it cannot start servers too: give those a host of their own",
				r.Plan.Name)
		}
		if err := target.CheckShared(cell); err != nil {
			return fmt.Errorf("the host %s has shards: %w", r.Plan.Name, err)
		}
	}
	return nil
}

// runSharded runs a host's cells from this process, and has the host's machines send their load.
func (c *Campaign) runSharded(ctx context.Context, r *remote, s *fleet.Session) error {
	members, err := s.Members(ctx)
	if err != nil {
		return err
	}
	if err := uploadToAll(ctx, members, r.uploads.files); err != nil {
		return fmt.Errorf("upload the files: %w", err)
	}
	ctx, cancel := context.WithDeadlineCause(ctx, s.Lease.Deadline, errors.New("the host's deadline passed"))
	defer cancel()

	group := &shard.Group{
		Members:  members,
		FilesDir: filesDir,
		Env:      r.uploads.env,
		Secrets:  r.uploads.secrets,
		Note:     c.options.Watcher.Note,
		Show:     c.options.Watcher.Status,
		Budget:   c.local.Budget,
		Share:    c.share,
	}
	runner := c.newCellRunner(group)
	for _, batch := range batches(trialsOf(r.cells)) {
		for i := range batch {
			if err := c.describe(ctx, group, &batch[i].Cell); err != nil {
				return err
			}
		}
		if err := runner.runBatch(ctx, batch); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if allFinished(c.recorder.cellsOf(r.Plan.Name)) {
		return c.recorder.finishHost(r.Plan.Name)
	}
	return nil
}

// describe has the group look at a cell's server, and settles the cell's model.
func (c *Campaign) describe(ctx context.Context, group *shard.Group, cell *plan.Cell) error {
	info, err := group.Describe(ctx, *cell)
	if err != nil {
		return err
	}
	cell.Server.Model = info.Model
	cell.Digests = c.cells[cell.Index].Digests
	if err := c.recorder.checkSame(*cell, info.Hardware, info.Version); err != nil {
		return err
	}
	c.recorder.noteHost(cell.Index, info.Hardware)
	return nil
}

// uploadToAll returns the first member's error, since the others' are most likely the same.
func uploadToAll(ctx context.Context, members []*fleet.Session, files map[string]string) error {
	errs := make([]error, len(members))
	var all sync.WaitGroup
	for i, member := range members {
		all.Go(func() { errs[i] = member.Upload(ctx, files) })
	}
	all.Wait()
	return cmp.Or(errs...)
}
