package report

import (
	"cmp"
	"slices"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/results"
)

// Present joins the runs that no later one replaces, and names their cells so that they can be told apart.
// Each cell's Dir then includes its run's folder, and whatever is not from the latest run names its own.
func Present(runs []archive.Run) *results.Results {
	current := archive.Current(runs)
	all := results.New(current[len(current)-1].Run)
	all.Run.Hosts = nil
	for i, r := range current {
		fromRun := ""
		if i < len(current)-1 {
			fromRun = r.FullTitle()
		}
		addRun(all, r, fromRun)
	}
	if len(current) == 1 {
		all.Tuning = current[0].Tuning
	}
	if len(current) > 1 {
		varying := VaryingParams(all.Cells)
		for i := range all.Cells {
			c := &all.Cells[i]
			params := withParams(*c, map[string]any{idColumn: c.ID}).Params
			c.Name = cmp.Or(params.Describe(varying), c.Name)
		}
	}
	return all
}

func addRun(all *results.Results, r archive.Run, fromRun string) {
	for _, c := range r.Cells {
		c.Dir = r.Path + "/" + c.Dir
		c.FromRun = cmp.Or(c.FromRun, fromRun)
		all.Cells = append(all.Cells, c)
	}
	for _, h := range r.Run.Hosts {
		listed := slices.ContainsFunc(all.Run.Hosts, func(other results.Host) bool { return other.Name == h.Name })
		if !listed {
			all.Run.Hosts = append(all.Run.Hosts, h)
		}
	}
	for _, s := range r.Searches {
		s.FromRun = cmp.Or(s.FromRun, fromRun)
		all.Searches = append(all.Searches, s)
	}
	all.QualityFalls = append(all.QualityFalls, r.QualityFalls...)
	all.Run.Simulated = all.Run.Simulated || r.Run.Simulated
	all.Run.Complete = all.Run.Complete && r.Run.Complete
}

// fromRunText follows a figure that is not from the latest run. It starts with a space, or is empty.
func fromRunText(fromRun string) string {
	if fromRun == "" {
		return ""
	}
	return " from the earlier run " + fromRun
}
