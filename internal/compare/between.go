package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// Between compares the cells of one run that differ in a key. Each of its later values is held against its first.
// Cells that were interleaved are tested as pairs of repeats.
func Between(run archive.Run, key string, o Options) (*Comparison, error) {
	if err := o.checkMetrics(); err != nil {
		return nil, err
	}
	if err := o.checkIgnored([]archive.Run{run}); err != nil {
		return nil, err
	}
	c := &Comparison{Outcome: Pass, Threshold: o.Threshold, Cells: []*Cell{}}
	// The cells that are missing may be the base's. Another tool's file has no plan, and cannot say.
	if run.Run.Plan != "" && !run.Run.Complete {
		whole := newCell(run.Path, plan.Params{})
		whole.note(Undecided, "the run is not complete: the same --out resumes it")
		c.Cells = append(c.Cells, whole)
		c.decide()
		return c, nil
	}
	a, err := newAxis(plannedIn(run), key)
	if err != nil {
		return nil, err
	}
	o.Ignore = slices.Concat(o.Ignore, a.params, a.tied)
	if sectionOf(a.params[0]) == "hosts" {
		o.Ignore = append(o.Ignore, ignoreHardware)
	}
	c.Base = a.base
	base := a.part(run, a.values[0])
	if address := addressOf(base[0]); key == "url" && address != "" {
		c.Base = fmt.Sprintf("url=%s (%s)", address, a.base)
	}
	for _, value := range a.values[1:] {
		part := a.part(run, value)
		cells, err := o.compareParts(base, part)
		if err != nil {
			return nil, err
		}
		if address := addressOf(part[0]); key == "url" && address != "" {
			for _, cell := range cells {
				cell.Name = replaceWord(cell.Name, value, "url="+address)
			}
		}
		c.Cells = append(c.Cells, cells...)
	}
	c.decide()
	return c, nil
}

// addressOf returns the one address that a run's cells were sent to, without its secrets, as their flags give it.
// It is empty if they have several, or if inferbench started the server.
func addressOf(run archive.Run) string {
	var address string
	for _, c := range run.Cells {
		i := slices.Index(c.Flags, "--url")
		if i < 0 || i+1 == len(c.Flags) {
			return ""
		}
		if address != "" && address != c.Flags[i+1] {
			return ""
		}
		address = c.Flags[i+1]
	}
	return address
}

func replaceWord(text, old, replacement string) string {
	words := strings.Split(text, " ")
	if i := slices.Index(words, old); i >= 0 {
		words[i] = replacement
	}
	return strings.Join(words, " ")
}

func (o Options) compareParts(baseRun, newRun []archive.Run) ([]*Cell, error) {
	base, err := o.sideOf(baseRun)
	if err != nil {
		return nil, err
	}
	next, err := o.sideOf(newRun)
	if err != nil {
		return nil, err
	}
	cells := o.compareCells(base, next)
	for _, c := range cells {
		if len(c.Metrics) > 0 && !slices.ContainsFunc(c.Metrics, func(m *Change) bool { return m.Paired }) {
			c.note(Pass, "its repeats were not interleaved with the base's, "+
				"so a change in the machine's speed would pass for a difference (see run --interleave)")
		}
	}
	return append(cells, o.compareSearches(baseRun, newRun)...), nil
}

// plannedIn returns the parameters of a run's cells and searches, in the order of its plan.
func plannedIn(run archive.Run) []plan.Params {
	cells := slices.DeleteFunc(slices.Clone(run.Cells), func(c results.Cell) bool { return c.IsProbe() })
	for _, s := range run.Searches {
		cells = append(cells, results.Cell{Index: s.Index, Params: s.Params})
	}
	slices.SortStableFunc(cells, func(a, b results.Cell) int { return cmp.Compare(a.Index, b.Index) })
	var all []plan.Params
	for _, c := range cells {
		all = append(all, c.Params)
	}
	return all
}

// An axis is what the sides of a comparison within one run differ in.
type axis struct {
	// params are those that the key names: one, or several for a group such as args.
	params []string
	// values are in the order of the plan.
	values []string
	// tied are the other parameters that change only with the value, as a server's image does with its name.
	tied []string
	// base describes the first value, and what is tied to it.
	base string
}

func newAxis(cells []plan.Params, key string) (axis, error) {
	var a axis
	if key == "url" {
		key = "server" // An address is no parameter, but servers that differ in it have names.
	}
	var varying []string
	if len(cells) > 1 {
		varying = plan.Varying(cells)
	}
	others := slices.DeleteFunc(slices.Clone(varying), func(name string) bool { return covers(key, name) })
	a.params = slices.DeleteFunc(slices.Clone(varying), func(name string) bool { return !covers(key, name) })
	seen := map[string]bool{}
	for _, p := range cells {
		if value := a.valueOf(p); !seen[value] {
			seen[value] = true
			a.values = append(a.values, value)
		}
	}
	if len(a.values) < 2 && len(others) == 0 {
		return a, fmt.Errorf("--between: the run has no two cells to compare: give %s two values in one run", key)
	}
	if len(a.values) < 2 {
		return a, fmt.Errorf("--between: the run's cells do not differ in %s, but in %s",
			key, strings.Join(others, ", "))
	}
	for _, name := range others {
		if sectionOf(name) == sectionOf(a.params[0]) && a.decides(name, cells) {
			a.tied = append(a.tied, name)
		}
	}
	a.base = describeBase(cells[0], slices.Concat(a.params, a.tied))
	return a, nil
}

func describeBase(p plan.Params, names []string) string {
	p = maps.Clone(p)
	for _, name := range names {
		p[name] = cmp.Or(p.Text(name), "(not set)")
	}
	return p.Describe(names)
}

func (a axis) valueOf(p plan.Params) string { return p.Describe(a.params) }

// decides reports whether all the cells of one value agree in that other parameter.
func (a axis) decides(name string, cells []plan.Params) bool {
	textOf := map[string]string{}
	for _, p := range cells {
		value := a.valueOf(p)
		if text, seen := textOf[value]; seen && text != p.Text(name) {
			return false
		}
		textOf[value] = p.Text(name)
	}
	return true
}

// sectionOf returns the section of a plan that a parameter is set in.
func sectionOf(param string) string {
	group, _, _ := strings.Cut(param, ".")
	if k := cmp.Or(plan.Lookup(param), plan.Lookup(group)); k != nil {
		return k.Section
	}
	return ""
}

// part returns the run with only the cells and searches of one value. It keeps the probes, which searches point to.
func (a axis) part(run archive.Run, value string) []archive.Run {
	part := *run.Results
	part.Cells = slices.DeleteFunc(slices.Clone(part.Cells), func(c results.Cell) bool {
		return !c.IsProbe() && a.valueOf(c.Params) != value
	})
	part.Searches = slices.DeleteFunc(slices.Clone(part.Searches), func(s results.Search) bool {
		return a.valueOf(s.Params) != value
	})
	run.Results = &part
	return []archive.Run{run}
}
