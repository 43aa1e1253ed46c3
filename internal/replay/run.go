package replay

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/search"
)

// Rejudge holds every cell of a stored run against another SLO, and gives each search what its probes then imply.
// It changes r, and not the run's folder. It returns how many cells have kept their stored verdict.
func Rejudge(r *results.Results, runDir string, slo plan.SLO) (partial int, err error) {
	var classes []string
	for _, c := range r.Cells {
		for _, class := range c.Classes {
			classes = append(classes, class.Name)
		}
	}
	if err := slo.CheckClasses(classes); err != nil {
		return 0, fmt.Errorf("--slo: %w", err)
	}
	for i, stored := range r.Cells {
		again, err := Cell(runDir, stored, Under(results.SLOOf(slo)))
		if err != nil {
			return 0, fmt.Errorf("judge %s again: %w", stored.Name, err)
		}
		r.Cells[i] = again.Cell
		if again.Partial {
			partial++
		}
	}
	r.Tuning = nil // Its settings were chosen under the old SLO, so only its probes can be judged again.
	for i, stored := range r.Searches {
		if stored.Params.Text("slo") == slo.String() {
			continue
		}
		r.Searches[i], err = search.Implied(stored, r.Cells)
		if err != nil {
			return 0, err
		}
	}
	for i := range r.Cells {
		r.Cells[i].Flags = withSLO(r.Cells[i].Flags, slo.String())
	}
	if !toldApartBySLO(r.Cells) {
		relabel(r, slo.String())
	}
	return partial, nil
}

// toldApartBySLO reports whether the run has searches that differ in nothing but their SLO.
// They must keep the SLO that they ran under as part of their identity, or they would have the same.
func toldApartBySLO(cells []results.Cell) bool {
	seen := map[string]bool{}
	for _, c := range cells {
		params := maps.Clone(c.Params)
		delete(params, "slo")
		if seen[params.ID()] {
			return true
		}
		seen[params.ID()] = true
	}
	return false
}

// relabel gives searches and their probes the new SLO, which is part of their identity. Otherwise a table would show
// the old one, and a comparison would match them with searches that it no longer describes.
func relabel(r *results.Results, slo string) {
	newIDs := map[string]string{"": ""}
	apply := func(name, id *string, params *plan.Params) {
		old := params.Text("slo")
		if old == "" || old == slo {
			newIDs[*id] = *id
			return
		}
		*params = maps.Clone(*params)
		(*params)["slo"] = slo
		*name = strings.Replace(*name, "slo="+old, "slo="+slo, 1)
		newIDs[*id] = params.ID()
		*id = params.ID()
	}
	for i := range r.Cells {
		c := &r.Cells[i]
		apply(&c.Name, &c.ID, &c.Params)
	}
	for i := range r.Searches {
		s := &r.Searches[i]
		apply(&s.Name, &s.ID, &s.Params)
		s.Cell = newIDs[s.Cell]
		for j, id := range s.Probes {
			s.Probes[j] = newIDs[id]
		}
	}
}

// withSLO returns the flags that measure a cell again under another SLO.
func withSLO(flags []string, slo string) []string {
	if flags == nil {
		return nil
	}
	flags = slices.Clone(flags)
	if i := slices.Index(flags, "--slo"); i >= 0 && i+1 < len(flags) {
		flags[i+1] = slo
		return flags
	}
	return append(flags, "--slo", slo)
}
