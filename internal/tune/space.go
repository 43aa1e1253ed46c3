package tune

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// ServerAxis names the axis whose values are a host's servers, where the plan gives it several.
const ServerAxis = "server"

// A point is a setting, as the index of its value on each axis. The first axis is the server.
type point []int

// absent is a point's index on an axis that its server lacks.
const absent = -1

func (p point) key() string {
	var key []byte
	for _, i := range p {
		key = binary.AppendVarint(key, int64(i))
	}
	return string(key)
}

// An axis has the values that any of the servers gives it: first the numbers in their order, and then the categories.
type axis struct {
	name    string
	values  []string
	ordered int // how many of the values are numbers
}

// A space is all the settings of one host.
type space struct {
	servers []plan.Cell
	axes    []axis
	// allowed holds, for each server and axis, the indexes of the values that the server may take.
	allowed [][][]int
}

func newSpace(servers []plan.Cell) *space {
	s := &space{servers: servers, axes: []axis{{name: ServerAxis}}}
	for _, server := range servers {
		s.axes[0].values = append(s.axes[0].values, server.Tuning.Server)
		for _, a := range server.Tuning.Axes {
			s.addAxis(a)
		}
	}
	for i, server := range servers {
		allowed := make([][]int, len(s.axes))
		allowed[0] = []int{i}
		for _, a := range server.Tuning.Axes {
			d := s.axisIndex(a.Name)
			for _, text := range a.Texts() {
				allowed[d] = append(allowed[d], slices.Index(s.axes[d].values, text))
			}
			slices.Sort(allowed[d])
		}
		s.allowed = append(s.allowed, allowed)
	}
	return s
}

func (s *space) axisIndex(name string) int {
	return slices.IndexFunc(s.axes, func(a axis) bool { return a.name == name })
}

func (s *space) addAxis(given plan.Axis) {
	if s.axisIndex(given.Name) < 0 {
		s.axes = append(s.axes, axis{name: given.Name})
	}
	a := &s.axes[s.axisIndex(given.Name)]
	var numbers, categories []string
	for _, text := range slices.Concat(a.values, given.Texts()) {
		_, ordered := plan.Magnitude(a.name, text)
		switch {
		case slices.Contains(numbers, text), slices.Contains(categories, text):
		case ordered:
			numbers = append(numbers, text)
		default:
			categories = append(categories, text)
		}
	}
	slices.SortStableFunc(numbers, func(x, y string) int { return cmp.Compare(a.magnitude(x), a.magnitude(y)) })
	a.values = slices.Concat(numbers, categories)
	a.ordered = len(numbers)
}

func (a axis) magnitude(text string) float64 {
	place, _ := plan.Magnitude(a.name, text)
	return place
}

// size counts the settings, before exclude.
func (s *space) size() float64 {
	var size float64
	for _, server := range s.servers {
		size += server.Tuning.Size()
	}
	return size
}

// varies reports whether the axis of that index is one to show. A host's only server is not.
func (s *space) varies(d int) bool { return d > 0 || len(s.servers) > 1 }

func (s *space) setting(p point) plan.Setting {
	setting := plan.Setting{}
	for d, i := range p {
		if i != absent && s.varies(d) {
			setting[s.axes[d].name] = s.axes[d].values[i]
		}
	}
	return setting
}

func (s *space) point(setting plan.Setting) point {
	p := make(point, len(s.axes))
	for d, a := range s.axes {
		p[d] = absent
		if text, given := setting[a.name]; given {
			p[d] = slices.Index(a.values, text)
		}
	}
	p[0] = max(p[0], 0)
	return p
}

// defaults is the first server, with every axis left to the engine.
func (s *space) defaults() point { return s.point(nil) }

// whole reports whether the point has a value on each axis of its server, which the defaults may lack.
func (s *space) whole(p point) bool {
	for d, allowed := range s.allowed[p[0]] {
		if allowed != nil && !slices.Contains(allowed, p[d]) {
			return false
		}
	}
	return true
}

func (s *space) name(p point) string {
	var parts []string
	for d, i := range p {
		switch {
		case i == absent || !s.varies(d):
		case d == 0:
			parts = append(parts, s.axes[0].values[i])
		default:
			parts = append(parts, plan.AxisLabel(s.axes[d].name)+"="+s.axes[d].values[i])
		}
	}
	return cmp.Or(strings.Join(parts, " "), "the defaults")
}

func (s *space) excludes(p point) bool {
	tuning := s.servers[p[0]].Tuning
	return tuning.Excluded != nil && tuning.Excludes(s.setting(p))
}

// moved returns p with another value on one axis. On another server, it keeps the values that this one may take too.
func (s *space) moved(p point, d, value int) point {
	q := slices.Clone(p)
	q[d] = value
	for d, allowed := range s.allowed[q[0]] {
		switch {
		case allowed == nil:
			q[d] = absent
		case !slices.Contains(allowed, q[d]):
			q[d] = allowed[len(allowed)/2]
		}
	}
	return q
}

// middle returns the setting in the middle of the first server's axes.
func (s *space) middle() point { return s.moved(s.defaults(), 0, 0) }

// neighbours returns the settings that differ from p on one axis.
func (s *space) neighbours(p point) []point {
	var all []point
	for d, allowed := range s.allowed[p[0]] {
		for _, value := range allowed {
			if value != p[d] {
				all = append(all, s.moved(p, d, value))
			}
		}
	}
	for server := range s.servers {
		if server != p[0] {
			all = append(all, s.moved(p, 0, server))
		}
	}
	return all
}

// sample returns so many settings at random, or all of them if there are no more.
func (s *space) sample(count int, rng *rand.Rand) []point {
	var points []point
	if s.size() <= float64(count) {
		for i, server := range s.servers {
			for number := range int(server.Tuning.Size()) {
				points = append(points, s.choose(i, func(choices int) int {
					digit := number % choices
					number /= choices
					return digit
				}))
			}
		}
		return points
	}
	for range count {
		points = append(points, s.choose(rng.IntN(len(s.servers)), rng.IntN))
	}
	return points
}

// choose has pick take one of so many choices, on each axis of a server.
func (s *space) choose(server int, pick func(choices int) int) point {
	p := make(point, len(s.axes))
	for d, allowed := range s.allowed[server] {
		p[d] = absent
		if allowed != nil {
			p[d] = allowed[pick(len(allowed))]
		}
	}
	return p
}

// edges names the axes on which p has the lowest or the highest number, where there is room beyond it.
func (s *space) edges(p point) map[string]string {
	edges := map[string]string{}
	for d, allowed := range s.allowed[p[0]] {
		a := s.axes[d]
		numbers := slices.DeleteFunc(slices.Clone(allowed), func(i int) bool { return i >= a.ordered })
		if len(numbers) < 2 || p[d] == absent {
			continue
		}
		place := a.magnitude(a.values[p[d]])
		switch {
		case p[d] == numbers[0] && place != 0 && a.values[p[d]] != "1":
			edges[a.name] = "lowest"
		case p[d] == numbers[len(numbers)-1] && !math.IsInf(place, 1):
			edges[a.name] = "highest"
		}
	}
	return edges
}
