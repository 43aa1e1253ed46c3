package trial

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/target"
)

// An interleavedCell is all that is held of a cell between its turns. Its records wait on the disk, and its files and
// its server are closed, so that a plan of any size needs no more memory or open files than its largest cell.
type interleavedCell struct {
	Trial
	result results.Cell
	sent   int  // how many repeats its folder has
	ended  bool // It takes no more turns.
}

// Interleave measures cells in rounds, a repeat of each at a time, so that a change in the machine's speed falls on
// all of them alike. It writes their folders as Run does, and returns their results in the order of the trials.
// An interrupt is no error, but a cell that had not begun by then has no result.
func (r *Runner) Interleave(ctx context.Context, trials []Trial) ([]results.Cell, error) {
	together := results.Interleaving{ID: strings.ToLower(rand.Text()[:10]), Cells: len(trials)}
	var cells []*interleavedCell
	for _, t := range trials {
		c := &interleavedCell{Trial: t, result: NewResult(t.Cell)}
		c.result.Interleaved = together
		cells = append(cells, c)
	}
	if err := r.takeTurns(ctx, cells, rivalsOf(trials)); err != nil {
		return nil, err
	}
	var measured []results.Cell
	for _, c := range cells {
		if err := r.conclude(c); err != nil {
			return measured, fmt.Errorf("%s: %w", c.Cell.Name, err)
		}
		if c.sent > 0 || c.ended {
			measured = append(measured, c.result)
		}
	}
	return measured, nil
}

func (r *Runner) takeTurns(ctx context.Context, cells []*interleavedCell, rivals [][]int) error {
	var rounds int
	for _, c := range cells {
		rounds = max(rounds, c.Cell.Repeat)
	}
	for round := range rounds {
		for _, i := range turns(rivals, round) {
			c := cells[i]
			if c.ended {
				continue
			}
			err := r.takeTurn(ctx, c)
			if err != nil && !errors.Is(err, ErrInterrupted) {
				return fmt.Errorf("%s: %w", c.Cell.Name, err)
			}
			if ctx.Err() != nil {
				return nil //nolint:nilerr // The cells say that they were interrupted.
			}
		}
	}
	return nil
}

// takeTurn opens the cell, which starts its server if another's is running, and sends its next repeat.
func (r *Runner) takeTurn(ctx context.Context, c *interleavedCell) error {
	if c.sent == 0 {
		if err := r.Folder.ResetCell(c.result.Dir); err != nil {
			return err
		}
	}
	if why, known := r.unusable[serverKey(c.Cell)]; known {
		return r.giveUp(c, why)
	}
	sender, err := r.Site.Open(ctx, c.Trial, target.Dirs{Run: r.Folder.Dir, Cell: c.result.Dir})
	if err != nil {
		why, err := r.whyNotOpened(ctx, c.Cell, c.result.Dir, err)
		if err != nil {
			return err
		}
		return r.giveUp(c, why)
	}
	err = r.sendTurn(ctx, c, sender)
	return errors.Join(err, sender.Close(ctx))
}

func (r *Runner) sendTurn(ctx context.Context, c *interleavedCell, sender Sender) error {
	facts := sender.Facts()
	if c.sent == 0 {
		if err := r.begin(c.Cell, facts, &c.result); err != nil {
			return err
		}
		if err := r.Folder.SaveSpec(c.result.Dir, results.SpecOf(c.Cell)); err != nil {
			return err
		}
	}
	was, is := c.result.Server.Version, facts.Server.Version
	if was != "" && is != "" && was != is {
		return r.giveUp(c, measure.Warning{
			Message: fmt.Sprintf("the server was version %s, and came back as version %s", was, is),
			Fix:     "Pin its image or its program, and run again.",
		})
	}
	files, err := r.Folder.OpenCellFiles(c.result.Dir)
	if err != nil {
		return err
	}
	sender = r.grading(sender, c.Cell, c.result.Dir)
	outcome, err := sendRepeat(ctx, repeatOf(c.Cell, c.result.Salt, c.sent), sender, files)
	c.sent++
	c.ended = outcome.CutShort() || c.sent == c.Cell.Repeat
	return errors.Join(err, files.Close())
}

// giveUp ends a cell that cannot take its turn. The repeats that it has are kept, but it is invalid.
func (r *Runner) giveUp(c *interleavedCell, why measure.Warning) error {
	if c.sent == 0 {
		c.result.Result = measure.NotRun(why)
		c.ended = true
		return nil
	}
	why.Message = fmt.Sprintf("repeat %d of %d was not run: %s", c.sent+1, c.Cell.Repeat, why.Message)
	finding := results.Finding{Warning: measure.NotRun(why).Warnings[0]}
	return r.endEarly(c, results.Outcome{Findings: []results.Finding{finding}})
}

// endEarly ends a cell between two turns, with an empty repeat whose outcome says why.
func (r *Runner) endEarly(c *interleavedCell, outcome results.Outcome) error {
	files, err := r.Folder.OpenCellFiles(c.result.Dir)
	if err != nil {
		return err
	}
	outcome.Repeat = c.sent
	c.sent++
	c.ended = true
	return errors.Join(files.EndRepeat(outcome), files.Close())
}

// conclude works out a cell's result from its folder.
func (r *Runner) conclude(c *interleavedCell) error {
	if c.sent == 0 {
		return nil
	}
	if !c.ended {
		if err := r.endEarly(c, results.Outcome{Outcome: record.Outcome{Interrupted: true}}); err != nil {
			return err
		}
	}
	fold, err := replay.Folder(r.Folder.Path(c.result.Dir), results.SpecOf(c.Cell))
	if err != nil {
		return err
	}
	return r.finish(c.Cell, fold, &c.result)
}
