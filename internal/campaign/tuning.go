package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/search"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/trial"
	"github.com/inferbench/inferbench/internal/tune"
)

// PrepareTuning is Prepare for a campaign that tunes the plan's server on each host.
func PrepareTuning(ctx context.Context, p *plan.Plan, bounds plan.Bounds, o Options) (*Campaign, error) {
	cells, err := p.Tuning(bounds)
	if err != nil {
		return nil, err
	}
	if _, err := tune.Outlines(cells); err != nil {
		return nil, err
	}
	text, err := p.YAML()
	if err != nil {
		return nil, err
	}
	number := func(cells []plan.Cell) []plan.Cell {
		for i := range cells {
			cells[i].Index = i
		}
		return cells
	}
	return prepare(ctx, cells, text, number, o)
}

func (c *Campaign) tunes() bool { return c.cells[0].Tuning != nil }

// checkAxes tries each value of each axis by itself, so that a clash with one of our own flags shows at once.
// Hosts differ in their GPUs, so a number of those that this machine lacks is only left out.
func (c *Campaign) checkAxes(ctx context.Context) error {
	for _, server := range c.cells {
		if server.Tuning == nil || server.Host.Remote() {
			continue
		}
		for _, axis := range server.Tuning.Axes {
			if err := c.checkAxis(ctx, server, axis); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Campaign) checkAxis(ctx context.Context, server plan.Cell, axis plan.Axis) error {
	var refused []error
	for _, text := range axis.Texts() {
		setting := plan.Setting{axis.Name: text}
		if server.Tuning.Excludes(setting) {
			continue
		}
		cell := server.With(setting)
		if err := fit(ctx, c.local.Targets, &cell); err != nil {
			refused = append(refused, fmt.Errorf("%s=%s: %w", axis.Name, text, err))
		}
	}
	countsGPUs := axis.Name == "tensor_parallel" || axis.Name == "copies"
	if len(refused) == len(axis.Values) || refused != nil && !countsGPUs {
		return refused[0]
	}
	for _, err := range refused {
		c.options.Watcher.Alert("This host cannot try " + err.Error())
	}
	return nil
}

func fit(ctx context.Context, targets *target.Pool, cell *plan.Cell) error {
	if err := targets.Fit(ctx, &cell.Server); err != nil {
		return err
	}
	return targets.Check(ctx, cell)
}

// tuneHere tunes the servers of this machine, if it has any. An interrupt is no error.
func (c *Campaign) tuneHere(ctx context.Context) error {
	servers := slices.DeleteFunc(slices.Clone(c.cells), func(cell plan.Cell) bool { return cell.Host.Remote() })
	if len(servers) == 0 {
		return nil
	}
	c.recorder.noteHost(servers[0].Index, c.local.Targets.Hardware)
	here := lab{c.newCellRunner(c.local), c.local.Targets}
	err := tune.Run(ctx, servers, c.recorder.tunedOf(servers[0].Host.Label()), here)
	if errors.Is(err, trial.ErrInterrupted) || errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// A lab is this machine, as a tuning sees it.
type lab struct {
	runner  cellRunner
	targets *target.Pool
}

func (l lab) Fit(ctx context.Context, cell *plan.Cell) (string, error) {
	err := fit(ctx, l.targets, cell)
	return target.EffectiveID(*cell), err
}

// Probe never takes a kept cell, since a step that was cut short begins again on a new server.
func (l lab) Probe(ctx context.Context, t trial.Trial) (results.Cell, error) {
	result, err := l.runner.trials.Run(ctx, t)
	if err != nil {
		return result, err
	}
	if err := l.runner.recorder.folder.SaveCell(result); err != nil {
		return result, err
	}
	if err := l.runner.recorder.put(t.Cell.Index, result); err != nil {
		return result, err
	}
	if ctx.Err() != nil {
		return result, trial.ErrInterrupted
	}
	if result.SLO != nil {
		l.Note(result.Name + " " + search.Outcome(&result))
	}
	return result, nil
}

func (l lab) Stop() error                { return l.targets.Close() }
func (l lab) Save(t results.Tuned) error { return l.runner.recorder.putTuned(t) }
func (l lab) Note(text string)           { l.runner.trials.Note(text) }
func (lab) Now() time.Time               { return time.Now() }

func (r *recorder) tunedIndex(host string) int {
	return slices.IndexFunc(r.tuned, func(t results.Tuned) bool { return t.Host == host })
}

// tunedOf returns a host's tuning so far, which is empty if it has none.
func (r *recorder) tunedOf(host string) results.Tuned {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := r.tunedIndex(host); i >= 0 {
		return r.tuned[i]
	}
	return results.Tuned{}
}

// putTuned saves a host's tuning. It words the best setting from this run's own cells, since those of a remote host
// name its copies of the files.
func (r *recorder) putTuned(t results.Tuned) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.slots {
		if s.Host.Label() != t.Host {
			continue
		}
		s.search = nil
		if t.Best == nil || t.Best.Setting[tune.ServerAxis] != s.Tuning.Server {
			continue
		}
		best := *t.Best
		if err := s.takeChoice(&best); err != nil {
			return err
		}
		t.Best = &best
	}
	r.tuned = upsert(r.tuned, t, func(other results.Tuned) bool { return other.Host == t.Host })
	return r.save()
}

// takeChoice fills in a choice of one of the slot's settings, and makes its search the slot's.
func (s *slot) takeChoice(choice *results.Choice) error {
	cell := s.With(choice.Setting)
	var err error
	choice.Server = cell.ServerValues()
	choice.Plan, err = cell.ServerYAML()
	if choice.Search != nil {
		found := *choice.Search
		found.Inputs = s.Digests
		s.search = &found
	}
	return err
}

// restoreTuning takes over an earlier process's tunings with all their probes, also those whose servers crashed.
// A host that had finished has work again if the bounds have grown.
func (r *recorder) restoreTuning(before *results.Results) {
	if before.Tuning == nil {
		return
	}
	r.tuned = before.Tuning.Hosts
	var servers []plan.Cell
	for _, s := range r.slots {
		servers = append(servers, s.Cell)
		s.cells = slices.DeleteFunc(slices.Clone(before.Cells), func(c results.Cell) bool {
			return c.Index != s.Index || !c.IsProbe()
		})
	}
	outlines, _ := tune.Outlines(servers) // The bounds have been checked.
	for _, o := range outlines {
		host, tuned := slices.IndexFunc(r.run.Hosts, named(o.Host)), r.tunedIndex(o.Host)
		if host >= 0 && tuned >= 0 && !r.tuned[tuned].Settled(o.MaxStarts, o.BudgetS) {
			r.run.Hosts[host].Done = false
		}
	}
}

func (c *Campaign) announceTuning() {
	var starts int
	for _, t := range c.recorder.tuned {
		starts += t.Starts()
	}
	c.options.Watcher.Note(fmt.Sprintf("Resuming %s: what its %d starts showed is kept.", c.options.Out, starts))
}
