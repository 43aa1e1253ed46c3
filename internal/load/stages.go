package load

import (
	"slices"

	"github.com/inferbench/inferbench/internal/record"
)

// noteStage gives a measured request's record the stage that it was due in, where the load has stages.
func (r *runner) noteStage(t *ticket, rec *record.Record) {
	if t.warmup || r.StageStarts == nil {
		return
	}
	began := t.until - r.Measured.Duration
	stage, onEdge := slices.BinarySearch(r.StageStarts, t.due-began)
	if onEdge {
		stage++
	}
	rec.Stage = max(1, stage)
	rec.StagedDue = record.From(t.due - began)
}
