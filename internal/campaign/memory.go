package campaign

import (
	"fmt"
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/trial"
)

// afterOutOfMemory is told that a host's machine was killed for its memory, and reports whether another should go on.
//
// A machine that had finished cells may have finished more than came back, or have been filled by them, so the next
// one just resumes. One that finished none was killed by its first cell, which is then given up.
func (c *Campaign) afterOutOfMemory(r *remote, cause error) bool {
	// These cells can be measured only together.
	if r.Shards > 0 || c.tunes() || slices.ContainsFunc(r.cells, func(c plan.Cell) bool { return c.Interleave }) {
		return false
	}
	if c.recorder.countFinished(r.Plan.Name) > r.finishedBefore {
		return true
	}
	inOrder := byServer(r.cells)
	i := slices.IndexFunc(inOrder, func(cell plan.Cell) bool { return !c.recorder.isSettled(cell) })
	if i < 0 {
		return false
	}
	index := inOrder[i].Index
	result := trial.NewResult(c.cells[index])
	result.Result = measure.NotRun(measure.Warning{
		Message: fmt.Sprintf("the host %s failed: %v", r.Plan.Name, cause),
		Fix:     "Give the pod more memory in kubernetes.resources, and run again with the same --out.",
	})
	if err := c.recorder.put(index, result); err != nil {
		return false
	}
	c.recorder.markIncomplete()
	r.gaveUpCells = true
	r.cells = slices.DeleteFunc(r.cells, func(cell plan.Cell) bool { return cell.Index == index })
	return len(r.cells) > 0
}

func (r *recorder) countFinished(host string) int {
	return len(slices.DeleteFunc(r.cellsOf(host), func(c results.Cell) bool { return !c.Finished }))
}

// isSettled reports whether a cell has its result, or its search an answer.
func (r *recorder) isSettled(cell plan.Cell) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.byIndex[cell.Index]
	if cell.Load.Search != "" {
		return s.search != nil
	}
	return s.cells != nil
}
