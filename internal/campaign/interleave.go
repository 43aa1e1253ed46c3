package campaign

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/trial"
)

// checkInterleaved refuses an interleaved cell that has no other to take turns with. Each remote host works by itself.
func checkInterleaved(cells []plan.Cell) error {
	place := func(c plan.Cell) string {
		if c.Host.Remote() {
			return "the host " + c.Host.Name
		}
		return "this machine"
	}
	interleaved := map[string]int{}
	for _, cell := range cells {
		if cell.Interleave {
			interleaved[place(cell)]++
		}
	}
	for _, cell := range cells {
		if cell.Interleave && interleaved[place(cell)] == 1 {
			return fmt.Errorf("interleave: the cell %s has no other on %s to take turns with\n"+
				"Give a key two values, as in --image old,new, or give --url twice", cell.Name, place(cell))
		}
	}
	return nil
}

func trialsOf(cells []plan.Cell) []trial.Trial {
	var trials []trial.Trial
	for number, cell := range cells {
		trials = append(trials, trial.Trial{Cell: cell, Number: number, Of: len(cells)})
	}
	return trials
}

// batches puts the interleaved trials together, in the place of the first of them. Every other trial is a batch alone.
func batches(trials []trial.Trial) [][]trial.Trial {
	var all [][]trial.Trial
	interleaved := -1
	for _, t := range trials {
		if t.Cell.Interleave && interleaved >= 0 {
			all[interleaved] = append(all[interleaved], t)
			continue
		}
		if t.Cell.Interleave {
			interleaved = len(all)
		}
		all = append(all, []trial.Trial{t})
	}
	return all
}

// runBatch measures one cell, or several in turns. An interrupt is no error.
func (r cellRunner) runBatch(ctx context.Context, batch []trial.Trial) error {
	if len(batch) == 1 || r.keptTogether(batch) {
		for _, t := range batch {
			if err := r.run(ctx, t); err != nil {
				return err
			}
		}
		return nil
	}
	if err := r.recorder.forget(batch); err != nil {
		return err
	}
	measured, err := r.trials.Interleave(ctx, batch)
	for _, result := range measured {
		if saveErr := r.recorder.folder.SaveCell(result); saveErr != nil {
			return errors.Join(err, saveErr)
		}
		if saveErr := r.recorder.put(result.Index, result); saveErr != nil {
			return errors.Join(err, saveErr)
		}
	}
	return err
}

// keptTogether reports whether an earlier process finished all the cells, in turns with each other.
func (r cellRunner) keptTogether(batch []trial.Trial) bool {
	first := r.recorder.kept[batch[0].Cell.Params().ID()].Interleaved
	for _, t := range batch {
		if r.recorder.kept[t.Cell.Params().ID()].Interleaved != first {
			return false
		}
	}
	return first.ID != ""
}

// dropBrokenInterleavings takes out the finished cells that took turns with one that did not finish. That one is
// measured again, and its new repeats would be no pairs for their old ones.
func dropBrokenInterleavings(finished map[string]results.Cell) {
	counts := map[results.Interleaving]int{}
	for _, c := range finished {
		counts[c.Interleaved]++
	}
	maps.DeleteFunc(finished, func(_ string, c results.Cell) bool {
		return counts[c.Interleaved] < c.Interleaved.Cells
	})
}

// unfinishedInterleaved counts the interleaved cells that have a stored result, but are not kept.
func unfinishedInterleaved(before *results.Results, kept map[string]results.Cell) int {
	var count int
	for _, c := range before.Cells {
		if _, ok := kept[c.ID]; !ok && c.Interleaved.ID != "" {
			count++
		}
	}
	return count
}
