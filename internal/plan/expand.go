package plan

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// MaxCells is the most cells that a plan may have.
const MaxCells = 100_000

// ErrTooLarge is in the error of a plan that has more.
var ErrTooLarge = fmt.Errorf("the limit is %d: shorten its lists", MaxCells)

// sectionOrder lists the sections from the one that changes slowest, so that a server starts as seldom as it can.
var sectionOrder = []string{"hosts", "server", "", "workload", "load"}

// A choice is one value of one key, and where it was given.
type choice struct {
	key   *Key
	value reflect.Value
	node  *yaml.Node
	// listed says that it is one of several.
	listed bool
}

// An axis is the choices for one key, of which each cell takes one.
type axis []choice

// A variant is one mapping of a section: an axis for each key that it has.
type variant []axis

func (c choice) apply(root reflect.Value) {
	field := c.key.in(root)
	if names, ok := c.key.valueAt(field).(perName); ok {
		names.add(c.value.Interface())
		return
	}
	field.Set(c.value)
}

// holds reports whether the struct has the chosen value.
func (c choice) holds(root reflect.Value) bool {
	field := c.key.in(root)
	if names, ok := c.key.valueAt(field).(perName); ok {
		return names.contains(c.value.Interface())
	}
	return reflect.DeepEqual(field.Interface(), c.value.Interface())
}

// matches reports whether the cell has one of the choices of every axis.
func (v variant) matches(cell *Cell) bool {
	holds := func(c choice) bool { return c.holds(cell.fields()) }
	for _, choices := range v {
		if !slices.ContainsFunc(choices, holds) {
			return false
		}
	}
	return true
}

func (p parsed) excludes(c Cell) bool {
	return slices.ContainsFunc(p.excluded, func(v variant) bool { return v.matches(&c) })
}

// count returns the number of combinations, as a float so that it cannot overflow.
func (p parsed) count() float64 {
	total := 1.0
	for _, variants := range p.sections {
		sum := 0.0
		for _, v := range variants {
			product := 1.0
			for _, choices := range v {
				product *= float64(len(choices))
			}
			sum += product
		}
		total *= sum
	}
	return total
}

// combinations yields each way to take one variant of every section, and one choice of each of its axes.
func (p parsed) combinations() iter.Seq[[]choice] {
	return func(yield func([]choice) bool) { combine(nil, nil, p.sections, yield) }
}

// combine completes what is chosen so far: from the axes left in its variant, and then from the sections left.
// It returns false once yield has.
func combine(chosen []choice, axes []axis, sections [][]variant, yield func([]choice) bool) bool {
	switch {
	case len(axes) > 0:
		for _, c := range axes[0] {
			if !combine(append(chosen, c), axes[1:], sections, yield) {
				return false
			}
		}
		return true
	case len(sections) > 0:
		for _, v := range sections[0] {
			if !combine(chosen, v, sections[1:], yield) {
				return false
			}
		}
		return true
	}
	return yield(chosen)
}

// Cells returns the plan's cells in order, each once.
func (p *Plan) Cells() ([]Cell, error) {
	all, err := p.parse()
	if err != nil {
		return nil, err
	}
	e := expansion{hosts: map[string]Host{}, settings: map[string]cellSettings{}}
	for i, d := range p.documents {
		for chosen := range all[i].combinations() {
			if problem := e.add(newCell(d.dir, chosen), all[i]); problem != nil {
				return nil, d.locate(problem.among(chosen, d.root))
			}
		}
	}
	if e.cells == nil {
		return nil, errors.New("exclude leaves the plan with no cell")
	}
	return Distinct(e.cells), nil
}

// parse checks every value of every document, and that the cells are not too many to make.
func (p *Plan) parse() ([]parsed, error) {
	var all []parsed
	var count float64
	for _, d := range p.documents {
		one, err := d.parse()
		if err != nil {
			return nil, err
		}
		all = append(all, one)
		count += one.count()
	}
	if count > MaxCells {
		return nil, fmt.Errorf("the plan has %.0f cells, and %w", count, ErrTooLarge)
	}
	return all, nil
}

func newCell(dir string, chosen []choice) Cell {
	cell := Default()
	cell.Dir = dir
	for _, c := range chosen {
		c.apply(cell.fields())
		if c.listed && c.key.has("naming") {
			cell.severalHosts = true
		}
		if c.key.Name == "ignore_eos" {
			cell.IgnoreEOSGiven = true
		}
	}
	return cell
}

// An expansion gathers the cells of a plan.
type expansion struct {
	cells    []Cell
	hosts    map[string]Host         // by name
	settings map[string]cellSettings // by the cell's ID
}

// cellSettings are no part of a cell's identity, and yet two cells that differ in them must not be taken for one.
type cellSettings struct{ url, sloAndRepeat, classHeaders string }

// add resolves a cell and keeps it, unless its document excludes it.
func (e *expansion) add(cell Cell, from parsed) *keyError {
	if from.excludes(cell) {
		return nil // An excluded combination need not be valid.
	}
	if problem := cell.resolve(); problem != nil {
		return problem
	}
	if from.excludes(cell) {
		return nil // It is excluded by a default that resolve filled in.
	}
	if problem := e.checkUnambiguous(cell); problem != nil {
		return problem
	}
	cell.ExcludedAt = from.excludedFootprints(cell)
	e.cells = append(e.cells, cell)
	return nil
}

// checkUnambiguous refuses a cell or a host that would be taken for an earlier one, though they differ.
func (e *expansion) checkUnambiguous(c Cell) *keyError {
	if earlier, seen := e.hosts[c.Host.Name]; seen && !reflect.DeepEqual(earlier, c.Host) {
		return invalid("host", "two different hosts are called %s: give each a name of its own", c.Host.Label())
	}
	e.hosts[c.Host.Name] = c.Host

	id := c.Params().ID()
	settings := cellSettings{url: c.Server.URL, sloAndRepeat: fmt.Sprint(c.SLO, c.Repeat)}
	settings.classHeaders = fmt.Sprint(c.classHeaders())
	earlier, seen := e.settings[id]
	switch {
	case seen && earlier.url != settings.url:
		return invalid("url", "two servers differ only in their address: give each a name")
	case seen && earlier.classHeaders != settings.classHeaders:
		return invalid(mixKey, "two mixes differ only in their headers: give their classes different names")
	case seen && earlier != settings:
		return invalid("title", "the same cell stands twice, with another slo or repeat: give each document a title")
	}
	e.settings[id] = settings
	return nil
}

// among places a problem at its key's value, else at another value of that section, else at the document's root.
func (e *keyError) among(chosen []choice, root *yaml.Node) *parseError {
	placed := &parseError{node: root, key: Lookup(e.key), problem: e.problem}
	for _, c := range chosen {
		if c.key == placed.key {
			placed.node = c.node
			break
		}
		if c.key.Section == placed.key.Section && c.node.Line > 0 {
			placed.node = c.node
		}
	}
	return placed
}
