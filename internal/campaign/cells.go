package campaign

import (
	"context"
	"errors"
	"fmt"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/search"
	"github.com/inferbench/inferbench/internal/trial"
)

// A cellRunner runs a plan's cells at one site, and records their results.
type cellRunner struct {
	trials   *trial.Runner
	recorder *recorder
}

func (c *Campaign) newCellRunner(site trial.Site) cellRunner {
	trials := &trial.Runner{
		Site:   site,
		Folder: c.recorder.folder,
		Salt:   c.salt,
		Note:   c.options.Watcher.Note,
		Judges: c.newJudges(),
		Check:  c.recorder.checkSameEngine,
	}
	return cellRunner{trials, c.recorder}
}

// run measures one cell of the plan, or searches for its capacity. An interrupt is no error.
func (r cellRunner) run(ctx context.Context, t trial.Trial) error {
	var err error
	if t.Cell.Load.Search == "" {
		_, err = r.measure(ctx, t)
	} else {
		err = r.search(ctx, t)
	}
	if err != nil && !errors.Is(err, trial.ErrInterrupted) {
		return fmt.Errorf("%s: %w", t.Cell.Name, err)
	}
	return nil
}

// measure returns a cell's result, which is an earlier process's if that finished it.
func (r cellRunner) measure(ctx context.Context, t trial.Trial) (results.Cell, error) {
	result, kept := r.recorder.kept[t.Cell.Params().ID()]
	if !kept {
		var err error
		result, err = r.trials.Run(ctx, t)
		if err != nil {
			return result, err
		}
		if err := r.recorder.folder.SaveCell(result); err != nil {
			return result, err
		}
	}
	return result, r.recorder.put(t.Cell.Index, result)
}

func (r cellRunner) search(ctx context.Context, t trial.Trial) error {
	if r.recorder.hasAnswer(t.Cell.Index) {
		return nil
	}
	found, err := search.Capacity(ctx, t.Cell, prober{r, t})
	if err != nil {
		return err
	}
	r.recorder.putSearch(found)
	return nil
}

// A prober runs each probe of a search as a cell of its own, in the place of the search's cell.
type prober struct {
	runner cellRunner
	place  trial.Trial
}

func (p prober) Probe(ctx context.Context, cell plan.Cell) (results.Cell, error) {
	p.place.Cell = cell
	result, err := p.runner.measure(ctx, p.place)
	if err == nil && ctx.Err() != nil {
		return result, trial.ErrInterrupted // A probe that was cut short says nothing of capacity.
	}
	if err == nil {
		p.runner.trials.Note(result.Name + " " + search.Outcome(&result))
	}
	return result, err
}

func (p prober) Gone(ctx context.Context, cell plan.Cell) bool {
	return p.runner.trials.Site.Gone(ctx, cell)
}
