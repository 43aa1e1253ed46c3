package campaign

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/search"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/trial"
)

// A Regrade grades the saved replies of a stored run again, in place.
type Regrade struct {
	how     trial.Regrading
	folder  *store.Folder
	results *results.Results
	saved   []*results.Cell // the cells that have replies
}

// PrepareRegrade checks the run, its replies and the judges, and changes nothing. Its errors are bad input.
func PrepareRegrade(ctx context.Context, dir string, how trial.Regrading, note func(string)) (*Regrade, error) {
	if !store.Has(dir, store.ResultsFile) {
		return nil, fmt.Errorf("%s is not the folder of a run: it has no %s", dir, store.ResultsFile)
	}
	folder, err := store.Open(dir)
	if err != nil {
		return nil, err
	}
	g := &Regrade{how: how, folder: folder}
	if err := g.check(ctx, note); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Regrade) check(ctx context.Context, note func(string)) error {
	var err error
	g.results, err = store.ReadResults(g.folder.Dir)
	if err != nil {
		return err
	}
	for i := range g.results.Cells {
		c := &g.results.Cells[i]
		if c.Quality == nil {
			continue
		}
		if !filepath.IsLocal(c.Dir) || !store.Has(g.folder.Path(c.Dir), store.RepliesFile) {
			note(c.Name + " has no saved replies, and keeps its grades")
			continue
		}
		if err := g.how.Check(g.folder.Path(c.Dir)); err != nil {
			return err
		}
		g.saved = append(g.saved, c)
	}
	hasAnswers := func(c *results.Cell) bool { return c.Quality.Graders != nil }
	switch {
	case g.saved == nil:
		return errors.New("the run has no replies to grade: run it with --save-replies and --answer-column")
	case g.how.Grader != "" && !slices.ContainsFunc(g.saved, hasAnswers):
		return errors.New("--grade: the saved replies have no answers, since the run had no --answer-column")
	}
	return g.how.Judges.Check(ctx, g.how.Panel, "")
}

// Close releases the run's folder.
func (g *Regrade) Close() { g.folder.Close() }

// Run returns the run's new results. Even with an error, they and the folder agree.
func (g *Regrade) Run(ctx context.Context) (*results.Results, error) {
	var err error
	for _, c := range g.saved {
		if err = g.regrade(ctx, c); err != nil {
			err = fmt.Errorf("%s: %w", c.Name, err)
			break
		}
	}
	r := g.results
	r.PriceProbes()
	r.QualityFalls = compare.QualityFalls(archive.Run{Results: r, Path: g.folder.Dir})
	return r, errors.Join(err, g.folder.SaveResults(r))
}

func (g *Regrade) regrade(ctx context.Context, c *results.Cell) error {
	if err := g.how.Cell(ctx, g.folder.Path(c.Dir)); err != nil {
		return err
	}
	again, err := replay.Cell(g.folder.Dir, *c, replay.Options{})
	if err != nil {
		return err
	}
	outcomeChanged := c.SLO != nil && c.SLO.Met != again.SLO.Met
	*c = again.Cell
	if err := g.folder.SaveCell(*c); err != nil || !outcomeChanged {
		return err
	}
	if g.results.Tuning != nil {
		withdraw(g.results.Tuning)
	}
	// A search would have gone another way, so it keeps only what its probes imply.
	for i, s := range g.results.Searches {
		if slices.Contains(s.Probes, c.ID) {
			g.results.Searches[i], err = search.Implied(s, g.results.Cells)
		}
	}
	return err
}

// withdraw takes back a tuning's answer, whose settings were chosen and checked under the old grades.
func withdraw(t *results.Tuning) {
	t.Best = nil
	t.Host = ""
	for i := range t.Hosts {
		t.Hosts[i].Best = nil
		t.Hosts[i].Problem = "The answer is withdrawn, since the new grades change which probes met the SLO. " +
			"Tune again, with another --out."
	}
}
