package plan

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Tuning is the settings that may be put on one server of a plan. They are never expanded in full.
type Tuning struct {
	// Server tells this server from the others of its host. It is empty if there is no other.
	Server string
	Axes   []Axis
	// BuiltIn says that the plan has no axis, so that these are the engine's own.
	BuiltIn bool
	// Footprint is the plan's own, since what "all" and "max" come to may depend on the setting.
	Footprint Footprint
	// Excluded lists combinations, each as the values that it has on some of the axes.
	Excluded []map[string][]string
	Bounds
}

// Bounds limit the tuning of one host. A zero is a bound that was not given.
type Bounds struct {
	MaxStarts int
	Budget    time.Duration
}

// A Setting gives some axes a value each, by their names and as Params.Text writes it.
type Setting map[string]string

// AxisLabel returns an axis's name as a tuning prints it, in which an engine flag goes by its own name.
func AxisLabel(name string) string { return strings.TrimPrefix(name, "args.") }

// Size returns the number of combinations, before exclude.
func (t *Tuning) Size() float64 {
	size := 1.0
	for _, a := range t.Axes {
		size *= float64(len(a.Values))
	}
	return size
}

// Excludes reports whether the plan leaves the setting out.
func (t *Tuning) Excludes(s Setting) bool {
	return slices.ContainsFunc(t.Excluded, func(combination map[string][]string) bool {
		for name, values := range combination {
			if !slices.Contains(values, s[name]) {
				return false
			}
		}
		return true
	})
}

func (t *Tuning) excludesAll(a Axis) bool {
	return !slices.ContainsFunc(a.Values, func(v AxisValue) bool { return !t.Excludes(Setting{a.Name: v.Text}) })
}

// With returns the plain cell that has a setting on the server of a tuning. An axis that the setting lacks is left to
// the engine.
func (c Cell) With(s Setting) Cell {
	c.Server.TensorParallel = c.Tuning.Footprint.TensorParallel
	c.Server.Copies = c.Tuning.Footprint.Copies
	for _, a := range c.Tuning.Axes {
		i := slices.IndexFunc(a.Values, func(v AxisValue) bool { return v.Text == s[a.Name] })
		if _, given := s[a.Name]; given && i >= 0 {
			a.apply(&c.Server, a.Values[i])
		}
	}
	c.Tuning = nil
	return c
}

// Tuning returns a cell for each server that the plan may start on each host, with the engine's defaults. The keys
// that are cheap to put on a cell stay apart as the cell's Tuning. Any other axis, such as the engine, makes cells.
func (p *Plan) Tuning(bounds Bounds) ([]Cell, error) {
	if len(p.documents) > 1 {
		return nil, fmt.Errorf("%s has %d documents, and tune takes one: tune each from a file of its own",
			p.documents[0].file, len(p.documents))
	}
	d := p.documents[0]
	whole, err := d.parse()
	if err != nil {
		return nil, err
	}
	fixed, lists := whole.withoutTunedAxes()
	if count := fixed.count(); count > MaxCells {
		return nil, fmt.Errorf("the plan has %.0f hosts and servers, and the limit is %d", count, MaxCells)
	}
	e := expansion{hosts: map[string]Host{}, settings: map[string]cellSettings{}}
	for chosen := range fixed.combinations() {
		var tuned []axis
		chosen = slices.DeleteFunc(slices.Clone(chosen), func(c choice) bool {
			list, isTuned := lists[c.node]
			if isTuned {
				tuned = append(tuned, list)
			}
			return isTuned
		})
		if problem := e.addTuned(newCell(d.dir, chosen), tuned, whole); problem != nil {
			return nil, d.locate(problem.among(slices.Concat(slices.Concat(tuned...), chosen), d.root))
		}
	}
	if len(e.cells) == 0 {
		return nil, errors.New("exclude leaves the plan with no cell")
	}
	return e.cells, finishTuning(e.cells, bounds)
}

// addTuned adds the cell of one server, unless the plan excludes all its settings at once.
func (e *expansion) addTuned(cell Cell, tuned []axis, from parsed) *keyError {
	if problem := cell.setGoal(); problem != nil {
		return problem
	}
	tuning := &Tuning{Footprint: cell.Server.Footprint()}
	for _, choices := range tuned {
		a := newAxis(choices)
		if a.holdsSecret() {
			return invalid(choices[0].key.Name,
				`%s would put a secret in the results, which name every setting: give it in env, as "${VARIABLE}"`,
				lastWord(a.Name))
		}
		tuning.Axes = append(tuning.Axes, a)
	}
	var whole parsed // the exclusions that name no axis
	var partial []variant
	for _, v := range from.excluded {
		if values, _ := tuning.split(v); len(values) == 0 {
			whole.excluded = append(whole.excluded, v)
		} else {
			partial = append(partial, v)
		}
	}
	cell.Tuning = tuning
	before := len(e.cells)
	if problem := e.add(cell, whole); problem != nil || len(e.cells) == before {
		return problem
	}
	resolved := e.cells[before]
	for _, v := range partial {
		if values, rest := tuning.split(v); rest.matches(&cell) || rest.matches(&resolved) {
			tuning.Excluded = append(tuning.Excluded, values)
		}
	}
	if slices.ContainsFunc(tuning.Axes, tuning.excludesAll) {
		e.cells = e.cells[:before]
		return nil
	}
	for setting := range tuning.Singles() {
		single := cell.With(setting)
		if problem := single.resolve(); problem != nil {
			return problem
		}
	}
	return nil
}

// Singles yields a setting for each value of each axis, which has only that value and is not excluded for it.
func (t *Tuning) Singles() iter.Seq[Setting] {
	return func(yield func(Setting) bool) {
		for _, a := range t.Axes {
			for _, v := range a.Values {
				setting := Setting{a.Name: v.Text}
				if !t.Excludes(setting) && !yield(setting) {
					return
				}
			}
		}
	}
}

// split parts an exclusion into the values that it gives the tuning's axes, and all else that it asks for.
func (t *Tuning) split(exclusion variant) (values map[string][]string, rest variant) {
	values = map[string][]string{}
	for _, choices := range exclusion {
		if !isTunable(choices[0].key) {
			rest = append(rest, choices)
			continue
		}
		given := newAxis(choices)
		if slices.ContainsFunc(t.Axes, func(a Axis) bool { return a.Name == given.Name }) {
			values[given.Name] = given.Texts()
		} else {
			rest = append(rest, choices)
		}
	}
	return values, rest
}

// setGoal makes the cell a search for its capacity, unless it is offline.
func (c *Cell) setGoal() *keyError {
	l := &c.Load
	switch {
	case !c.Server.Managed() && c.Server.URL != "":
		return invalid("url", "tune cannot use a running server, since it starts one for each setting: "+
			"it needs engine, command or image instead")
	case !c.Server.Managed():
		return invalid("engine", "missing: tune starts the server once for each setting, "+
			"so it needs engine, command or image")
	case c.Interleave:
		return invalid("interleave", "tune interleaves its final check by itself: leave this out")
	case l.Offline:
		return nil
	case c.Workload.Trace != "":
		return invalid("trace", "has its own times, and tune must raise the load: give its lengths as a dataset")
	case c.SLO.IsZero() && !slices.ContainsFunc(c.Mix, func(class Class) bool { return !class.SLO.IsZero() }):
		return invalid("slo", "missing: tune needs limits to meet, such as --slo %s=500ms, or --offline for throughput",
			exampleLimit())
	case l.Search == "" && l.Concurrency > 0 && l.Rate == 0:
		l.Search = "concurrency"
	case l.Search == "":
		l.Search = "rate"
	}
	return nil
}

// finishTuning checks that the cells have one goal, names them, and gives an engine with no axes its own.
func finishTuning(cells []Cell, bounds Bounds) error {
	work := func(c Cell) Params {
		return Cell{Workload: c.Workload, Mix: c.Mix, Load: c.Load, Seed: c.Seed}.Params()
	}
	first := work(cells[0])
	for i := range cells {
		c := &cells[i]
		sameStart := c.Load.Rate == cells[0].Load.Rate && c.Load.Concurrency == cells[0].Load.Concurrency
		if own := work(*c); !sameStart || own.ID() != first.ID() {
			return fmt.Errorf("%s has several values, and tune answers for one workload and one load\n"+
				"Give it one value, or join several workloads in a mix", differing(first, own, c.Load.Search))
		}
		if c.Host.Remote() && bounds.Budget >= c.Host.Deadline {
			return fmt.Errorf("--budget: the host %s is given up after %s: raise its deadline, or lower the budget",
				c.Host.Name, ShortDuration(c.Host.Deadline))
		}
		c.Index = i
		c.Name = c.Host.Label()
		c.Tuning.Bounds = bounds
	}
	for _, servers := range ByHost(cells) {
		nameServers(servers)
		if err := useBuiltInAxes(servers); err != nil {
			return err
		}
	}
	return nil
}

// differing names a parameter in which a and b differ, or else the fallback.
func differing(a, b Params, fallback string) string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	for _, name := range both.Names() {
		if a.Text(name) != b.Text(name) {
			return name
		}
	}
	return fallback
}

// ByHost groups cells by their hosts, in the order of the plan.
func ByHost(cells []Cell) [][]Cell {
	var groups [][]Cell
	for _, c := range cells {
		i := slices.IndexFunc(groups, func(group []Cell) bool { return group[0].Host.Name == c.Host.Name })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], c)
	}
	return groups
}

// nameServers tells the servers of one host apart. Two may differ in nothing but their axes, and are then numbered.
func nameServers(servers []Cell) {
	if len(servers) == 1 {
		return
	}
	var params []Params
	for _, c := range servers {
		params = append(params, c.Params())
	}
	varying := slices.DeleteFunc(Varying(params), func(name string) bool {
		return Keys[keyIndex(name)].Section != "server"
	})
	seen := map[string]bool{"": true}
	for i, c := range servers {
		name := params[i].Describe(varying)
		if seen[name] {
			name = fmt.Sprintf("%s#%d", name, i+1)
		}
		seen[name] = true
		c.Tuning.Server = name
	}
}
