// Package campaign runs a plan's cells in order, each on its host, and resumes a run that was cut short.
// It knows nothing of the command line, or of any one provider or engine.
package campaign

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/interrupt"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/trial"
)

// A Watcher is told how a run goes.
type Watcher interface {
	fleet.Watcher
	trial.Watcher
	// Note tells of a step that takes a while, or of something gone wrong.
	Note(text string)
	// Status gives the news of a remote host's load, or a shard's.
	Status(trial.Status)
	// Finished gives the result of a cell that has just ended, and Kept that of one from an earlier process.
	Finished(results.Cell)
	Kept(results.Cell)
}

// Options are what a run takes beside its plan.
type Options struct {
	Out     string
	Label   string
	Version string
	// Simulated says that the servers at the plan's URLs are simulated ones.
	Simulated bool
	Watcher   Watcher
	// Kinds open remote hosts, and Confirm gets leave to launch machines.
	Kinds   map[string]fleet.Kind
	Confirm func(offer string) error

	// granted is set on a remote host, where it takes the place of the plan's cap.
	granted *spend.Allowance
}

// A Campaign is a plan that has been checked as far as it can be without starting anything.
type Campaign struct {
	summaries []string // of the workloads, as the user has been told them

	options Options
	cells   []plan.Cell
	// salt is this process's, so that a cell that is done again finds nothing of its first try in a cache.
	salt     string
	local    trial.Local
	remotes  []*remote
	fleet    *fleet.Fleet
	recorder *recorder
	// share is the most of the cap that one remote host may have at a time.
	share spend.Allowance
}

// Prepare checks the plan, its files and its servers, and opens the run folder. Its errors are bad input.
func Prepare(ctx context.Context, p *plan.Plan, o Options) (*Campaign, error) {
	cells, err := p.Cells()
	if err != nil {
		return nil, err
	}
	if err := checkInterleaved(cells); err != nil {
		return nil, err
	}
	text, err := p.YAML()
	if err != nil {
		return nil, err
	}
	settle := func(cells []plan.Cell) []plan.Cell { return renumber(dropAlike(cells, o.Watcher.Note)) }
	return prepare(ctx, cells, text, settle, o)
}

// renumber drops the cells that have turned out the same as others, and names and numbers the rest afresh.
func renumber(cells []plan.Cell) []plan.Cell {
	cells = plan.Distinct(cells)
	for i := range cells {
		cells[i].Index = i
	}
	return cells
}

// prepare calls settle once the cells' models and numbers of GPUs are known, since some may then be the same.
func prepare(
	ctx context.Context, cells []plan.Cell, planText []byte, settle func([]plan.Cell) []plan.Cell, o Options,
) (*Campaign, error) {
	c := &Campaign{
		options: o,
		cells:   cells,
		salt:    randomName(),
		local: trial.Local{
			Targets:   target.NewPool(ctx, o.Watcher.Note),
			Workloads: trial.NewWorkloads(o.Watcher),
			Watcher:   o.Watcher,
			Adjusted:  map[string]trial.Adjustments{},
		},
	}
	err := c.checkCells(ctx)
	if err == nil {
		c.cells = settle(c.cells)
		err = c.open(ctx, planText)
	}
	if err != nil {
		c.Close()
		// An earlier process may have left machines running, and this one will not get as far as ending them.
		return nil, errors.Join(err, fleet.Outstanding(o.Out))
	}
	return c, nil
}

// open reads all that the cells need, and only then touches the run folder.
func (c *Campaign) open(ctx context.Context, planText []byte) error {
	prices, err := readPrices(c.cells)
	if err != nil {
		return err
	}
	if err := c.checkCap(); err != nil {
		return err
	}
	if err := c.checkRemotes(ctx, prices); err != nil {
		return err
	}
	inputs, err := c.readInputs(ctx)
	if err != nil {
		return err
	}
	if err := c.openFolder(planText, prices, inputs); err != nil {
		return err
	}
	return c.approve()
}

// openFolder starts a run, or resumes the one that is in the folder.
func (c *Campaign) openFolder(planText []byte, prices []cost.Price, inputs map[string]string) error {
	o := c.options
	folder, err := store.Open(o.Out)
	if err != nil {
		return err
	}
	c.recorder = newRecorder(folder, c.cells, prices, results.Run{
		ID:        randomName(),
		Version:   o.Version,
		Started:   trial.Now(),
		Label:     o.Label,
		Name:      c.cells[0].PlanName,
		Plan:      fingerprint(c.cells),
		Inputs:    inputs,
		Hosts:     []results.Host{},
		Simulated: o.Simulated || slices.ContainsFunc(c.cells, func(c plan.Cell) bool { return c.Server.Simulated() }),
	})
	if err := c.openBudget(folder); err != nil {
		return err
	}
	c.recorder.budget = c.local.Budget
	c.recorder.watcher = o.Watcher
	if err := c.resume(planText); err != nil {
		return err
	}
	if err := folder.Save(store.PlanFile, planText); err != nil {
		return err
	}
	return c.recorder.save()
}

func randomName() string { return strings.ToLower(rand.Text()[:10]) }

// Close stops the campaign's server, and releases what it holds.
func (c *Campaign) Close() {
	_ = c.local.Targets.Close() // Run has returned this error.
	c.local.Workloads.Close()
	if c.recorder != nil {
		c.recorder.folder.Close()
	}
}

// Run measures the cells. It returns what was measured even with an error, and when ctx ends.
func (c *Campaign) Run(ctx context.Context) (*results.Results, error) {
	cleared := interrupt.Leaves(ctx, "The cell that was running may not be saved. Resume with: --out "+c.options.Out)
	defer cleared()
	leaks := make(chan error)
	go func() { leaks <- c.runRemotes(ctx) }()
	ran := c.runHere(ctx)
	stopped := c.local.Targets.Close()
	err := errors.Join(ran, stopped, <-leaks)
	return c.recorder.finish(err, ctx.Err() != nil)
}

func (c *Campaign) runHere(ctx context.Context) error {
	if c.tunes() {
		return c.tuneHere(ctx)
	}
	runner := c.newCellRunner(c.local)
	remote := func(t trial.Trial) bool { return t.Cell.Host.Remote() }
	for _, batch := range batches(slices.DeleteFunc(trialsOf(byServer(c.cells)), remote)) {
		for _, t := range batch {
			c.recorder.noteHost(t.Cell.Index, c.local.Targets.Hardware)
		}
		err := runner.runBatch(ctx, batch)
		if err != nil || ctx.Err() != nil {
			return err
		}
	}
	return nil
}

// byServer returns the cells in the order to run them in: those that share a managed server follow the first of them.
func byServer(cells []plan.Cell) []plan.Cell {
	var groups [][]plan.Cell
	groupOf := map[string]int{}
	for _, cell := range cells {
		key := target.ProcessKey(cell)
		if i, started := groupOf[key]; started && cell.Server.Managed() {
			groups[i] = append(groups[i], cell)
			continue
		}
		groupOf[key] = len(groups)
		groups = append(groups, []plan.Cell{cell})
	}
	return slices.Concat(groups...)
}
