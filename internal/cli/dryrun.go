package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/term"
)

// dryRun prints the first requests of each of a plan's workloads.
func (a *app) dryRun(ctx context.Context, p *plan.Plan, o runOptions) error {
	board := a.newBoard(o.quiet)
	previews, err := campaign.DryRun(ctx, p, board)
	board.Close()
	if err != nil {
		return err
	}
	if o.json {
		return store.EncodeJSON(a.out, map[string]any{"workloads": previews})
	}
	for _, preview := range previews {
		heading := "# " + preview.Cells[0]
		if others := len(preview.Cells) - 1; others > 0 {
			heading += fmt.Sprintf(" (and %d more with this workload)", others)
		}
		fmt.Fprintln(a.out, a.out.Paint(term.Bold, term.Clean(heading)))
		for _, note := range preview.Notes {
			fmt.Fprintln(a.out, "#", term.Clean(note))
		}
		for _, r := range preview.Requests {
			if r.Class != "" {
				fmt.Fprint(a.out, "\n# class ", r.Class)
			}
			text := fmt.Sprintf("\n%s %s\n%s\n\n%s", r.Method, r.URL, strings.Join(r.Headers, "\n"), r.Body)
			fmt.Fprintln(a.out, term.Clean(text))
		}
		fmt.Fprintln(a.out)
	}
	return nil
}
