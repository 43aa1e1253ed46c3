package report

import (
	"cmp"
	"slices"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/results"
)

// Present joins the runs that no later one replaces, and names their cells so that they can be told apart.
// Each cell's Dir then includes its run's folder.
func Present(runs []archive.Run) *results.Results {
	current := archive.Current(runs)
	all := results.New(current[len(current)-1].Run)
	all.Run.Hosts = nil
	for _, r := range current {
		addRun(all, r)
	}
	if len(current) > 1 {
		varying := varyingParams(all.Cells)
		for i, c := range all.Cells {
			all.Cells[i].Name = cmp.Or(c.Params.Describe(varying), c.Name)
		}
	}
	return all
}

func addRun(all *results.Results, r archive.Run) {
	for _, c := range r.Cells {
		c.Dir = r.Path + "/" + c.Dir
		all.Cells = append(all.Cells, c)
	}
	for _, h := range r.Run.Hosts {
		listed := slices.ContainsFunc(all.Run.Hosts, func(other results.Host) bool { return other.Name == h.Name })
		if !listed {
			all.Run.Hosts = append(all.Run.Hosts, h)
		}
	}
	all.Searches = append(all.Searches, r.Searches...)
	all.Run.Simulated = all.Run.Simulated || r.Run.Simulated
	all.Run.Complete = all.Run.Complete && r.Run.Complete
}
