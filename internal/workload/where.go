package workload

import (
	"maps"
	"slices"

	"github.com/inferbench/inferbench/internal/plan"
)

// A rowFilter applies the plan's where. It remembers which of those columns it has met, since a misspelt one
// lets every row through.
type rowFilter struct{ met map[string]bool }

// keeps reports whether a row has the wanted values, in the columns that it has.
func (f *rowFilter) keeps(c columns, wanted plan.Object) bool {
	kept := true
	for name, want := range wanted {
		value := c.follow(name)
		if !value.Exists() {
			continue
		}
		if f.met == nil {
			f.met = map[string]bool{}
		}
		f.met[name] = true
		kept = kept && value.String() == plan.Format(want)
	}
	return kept
}

// neverMet names the wanted columns that no row had.
func (f *rowFilter) neverMet(wanted plan.Object) []string {
	names := slices.Sorted(maps.Keys(wanted))
	return slices.DeleteFunc(names, func(name string) bool { return f.met[name] })
}
