package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/store"
)

// A delegation has a remote host run its cells by itself, and collects them as they end.
type delegation struct {
	*remote
	session  *fleet.Session
	recorder *recorder
	fetched  map[string]bool // by attemptKey
	// grant names what the host may spend on tokens, until it has been settled.
	grant     string
	allowance spend.Allowance
}

// attemptKey tells one attempt at a cell from another.
func attemptKey(c results.Cell) string { return c.ID + c.Started.String() }

func delegate(ctx context.Context, r *remote, s *fleet.Session, into *recorder, share spend.Allowance) error {
	d := &delegation{remote: r, session: s, recorder: into, fetched: map[string]bool{}}
	if slices.ContainsFunc(r.cells, buysTokens) {
		var err error
		d.grant = s.Lease.ID
		d.allowance, err = into.budget.Grant(d.grant, share)
		if err != nil {
			return err
		}
	}
	order, err := json.Marshal(d.order())
	if err != nil {
		return err
	}
	work := fleet.Work{
		Files:    r.uploads.files,
		Secrets:  r.uploads.secrets,
		Watched:  path.Join(runDir, store.ResultsFile),
		Collect:  d.collect,
		Progress: d.showProgress,
	}
	work.Env = r.uploads.env
	for i, script := range r.uploads.scripts {
		work.Steps = append(work.Steps, agent.Step{
			Name: path.Base(script),
			// The shell runs a script that has no #! line by itself.
			Argv:  []string{"sh", "-c", `chmod +x "$0" && "$0"`, s.Dir + "/" + filesDir + "/" + script},
			Dir:   filesDir,
			Log:   fmt.Sprintf("%s/setup-%d.log", logsDir, i+1),
			Setup: true,
		})
	}
	work.Steps = append(work.Steps, agent.Step{
		Name:  "cells",
		Argv:  []string{s.Binary, OrderWord, runDir},
		Stdin: order,
		Log:   logsDir + "/cells.log",
	})
	return s.Do(ctx, work)
}

func (d *delegation) order() Order {
	order := Order{Cells: slices.Clone(d.cells), Hosts: d.recorder.keptHosts, Tuned: d.recorder.tunedOf(d.Plan.Name)}
	order.Allowance = d.allowance
	for i := range order.Cells {
		order.Cells[i].Dir = d.session.Dir + "/" + filesDir
	}
	for _, kept := range d.recorder.cellsOf(d.Plan.Name) {
		if kept.Finished {
			order.Earlier = append(order.Earlier, kept)
			d.fetched[attemptKey(kept)] = true
		}
	}
	return order
}

// collect brings back the host's logs, and the cells that have ended since the last time.
func (d *delegation) collect(ctx context.Context, status agent.Status) error {
	err := d.session.Fetch(ctx, d.Dir, path.Base, logsDir, path.Join(runDir, store.ResultsFile))
	if err != nil {
		return err
	}
	if status.Watched == "" {
		return d.settle(status, &results.Spend{Final: true}) // Its run has not begun.
	}
	theirs, err := store.ReadResults(d.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := d.settle(status, theirs.Run.Spend); err != nil {
		return err
	}
	for _, c := range theirs.Cells {
		if err := d.collectCell(ctx, c); err != nil {
			return err
		}
	}
	for _, search := range theirs.Searches {
		if d.ordered(search.Index) {
			d.recorder.putSearch(search)
		}
	}
	if t := theirs.Tuning; t != nil && len(t.Hosts) == 1 && t.Hosts[0].Host == d.Plan.Name {
		if err := d.recorder.putTuned(t.Hosts[0]); err != nil {
			return err
		}
	}
	if len(theirs.Run.Hosts) == 0 {
		return nil
	}
	d.recorder.noteHost(d.cells[0].Index, theirs.Run.Hosts[0].Hardware)
	// To a tuning, a setting that crashed is an answer, and not a cell to try again.
	if theirs.Run.Complete && !d.gaveUpCells && (theirs.Tuning != nil || allFinished(theirs.Cells)) {
		return d.recorder.finishHost(d.Plan.Name)
	}
	return nil
}

// settle takes back what the host has not spent, once it has ended and has accounted for the rest.
func (d *delegation) settle(status agent.Status, spent *results.Spend) error {
	if d.grant == "" || status.State != agent.Ended || spent == nil || !spent.Final {
		return nil
	}
	grant := d.grant
	d.grant = ""
	return d.recorder.budget.Settle(grant, spent.Account)
}

// ordered reports whether the cell of that index is one of this host's.
func (d *delegation) ordered(index int) bool {
	return slices.ContainsFunc(d.cells, func(c plan.Cell) bool { return c.Index == index })
}

func (d *delegation) collectCell(ctx context.Context, c results.Cell) error {
	if d.fetched[attemptKey(c)] {
		return nil
	}
	if !d.ordered(c.Index) || path.Dir(c.Dir) != store.CellsDir || !filepath.IsLocal(c.Dir) {
		return fmt.Errorf("it sent a cell that was not asked for: %q", c.Name)
	}
	folder := d.recorder.folder
	if err := folder.ResetCell(c.Dir); err != nil {
		return err
	}
	there := path.Join(runDir, c.Dir)
	nameHere := func(name string) string {
		name = strings.TrimPrefix(name, there+"/")
		if name == store.CellFile {
			return "" // It is written last, from here, as the sign that all the others have come.
		}
		return name
	}
	if err := d.session.Fetch(ctx, folder.Path(c.Dir), nameHere, there); err != nil {
		return err
	}
	for i, w := range c.Warnings {
		c.Warnings[i].Fix = strings.Replace(w.Fix, there, folder.Path(c.Dir), 1)
	}
	// A host that worked on while we were away has the SLO that it was first given.
	c, err := d.recorder.underPlansSLO(c)
	if err != nil {
		return err
	}
	if err := folder.SaveCell(c); err != nil {
		return err
	}
	if err := d.recorder.put(c.Index, c); err != nil {
		return err
	}
	d.fetched[attemptKey(c)] = true
	return nil
}
