package campaign

import (
	"fmt"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/target"
)

// dropAlike keeps the first of cells that differ only in args which leave the server's command line the same.
// Measuring the others would show noise as the effect of a setting.
func dropAlike(cells []plan.Cell, note func(string)) []plan.Cell {
	var kept []plan.Cell
	firsts := map[string]plan.Cell{}
	for _, cell := range cells {
		id := target.EffectiveID(cell)
		first, seen := firsts[id]
		if !seen {
			firsts[id] = cell
			kept = append(kept, cell)
		} else if first.Params().ID() != cell.Params().ID() {
			note(fmt.Sprintf("%s is not run: its server's command line and its load are those of %s",
				cell.Name, first.Name))
		}
	}
	return kept
}
