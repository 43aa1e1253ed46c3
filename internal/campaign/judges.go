package campaign

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/trial"
)

func (c *Campaign) newJudges() *trial.Judges {
	return &trial.Judges{Budget: c.local.Budget, Note: c.options.Watcher.Note}
}

// checkJudges finds a judge that this machine cannot ask, before any load is sent. A remote host checks its own.
func (c *Campaign) checkJudges(ctx context.Context) error {
	var judges trial.Judges
	for _, cell := range c.cells {
		if cell.Host.Remote() {
			continue
		}
		if err := judges.Check(ctx, cell.Judges, cell.Dir); err != nil {
			return err
		}
	}
	return nil
}

// addJudges gives a remote host the keys and variables of the cell's judges.
func (u *uploads) addJudges(cell *plan.Cell) error {
	cell.Judges = slices.Clone(cell.Judges)
	for i, judge := range cell.Judges {
		own, err := judge.Cell(cell.Dir)
		if err != nil {
			return err
		}
		if err := u.addKey(&own); err != nil {
			return err
		}
		u.addVariables(own.Server)
		cell.Judges[i].APIKeyEnv = own.Server.APIKeyEnv
	}
	return nil
}

// writeGraders adds to a fingerprint what grades a cell's replies, if anything does.
func writeGraders(sum io.Writer, cell plan.Cell) {
	graders := cell.Workload.Grade
	for _, class := range cell.Mix {
		graders += class.Grade
	}
	for _, judge := range cell.Judges {
		graders += " " + judge.Model
	}
	if graders != "" {
		fmt.Fprintln(sum, graders)
	}
}
