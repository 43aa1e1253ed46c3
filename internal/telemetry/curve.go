package telemetry

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

// readingRadius is how far before and after its own time a reading is trusted.
const readingRadius = record.Micros(5 * time.Second / time.Microsecond)

type point struct {
	at    record.Micros
	value float64
}

// A curve is a figure's readings in order of time, at least one. It runs straight between them,
// and level before the first and after the last.
type curve []point

func (c curve) at(t record.Micros) float64 {
	i := sort.Search(len(c), func(i int) bool { return c[i].at > t })
	switch i {
	case 0:
		return c[0].value
	case len(c):
		return c[i-1].value
	}
	a, b := c[i-1], c[i]
	return a.value + (b.value-a.value)*float64(t-a.at)/float64(b.at-a.at)
}

// integrate returns the area under the curve over a span, and its highest value there.
func (c curve) integrate(from, to record.Micros) (area, peak float64) {
	last := point{from, c.at(from)}
	peak = last.value
	step := func(p point) {
		area += (last.value + p.value) / 2 * float64(p.at-last.at)
		last = p
		peak = max(peak, p.value)
	}
	for _, p := range c {
		if from < p.at && p.at <= to && last.at < to { // a step at the very end is outside
			step(p)
		}
	}
	if last.at < to {
		step(point{to, c.at(to)})
	}
	return area, peak
}

// steps returns the curve as a staircase, for readings that each hold for the time since the one before.
func (c curve) steps() curve {
	out := curve{c[0]}
	for i, p := range c[1:] {
		out = append(out, point{c[i].at, p.value}, p)
	}
	return out
}

// rising returns a counter's increase since its first reading. A counter that fell has started again from 0.
func (c curve) rising() curve {
	out := curve{{c[0].at, 0}}
	for i, p := range c[1:] {
		increase := p.value - c[i].value
		if increase < 0 {
			increase = p.value
		}
		out = append(out, point{p.at, out[i].value + increase})
	}
	return out
}

// coverage returns how much of a span is within readingRadius of a reading.
func (c curve) coverage(from, to record.Micros) record.Micros {
	var total record.Micros
	for _, p := range c {
		start := max(from, p.at-readingRadius)
		end := min(to, p.at+readingRadius)
		if start < end {
			total += end - start
			from = end
		}
	}
	return total
}

// within returns the readings taken in a span, which may be none.
func (c curve) within(from, to record.Micros) curve {
	return slices.DeleteFunc(slices.Clone(c), func(p point) bool { return p.at < from || p.at > to })
}

// doubt returns how far apart the readings on either side of t are, between which a rising curve may be anywhere.
// It is infinite where there is no reading on one side.
func (c curve) doubt(t record.Micros) float64 {
	i := sort.Search(len(c), func(i int) bool { return c[i].at >= t })
	switch {
	case i < len(c) && c[i].at == t:
		return 0
	case i == 0 || i == len(c):
		return math.Inf(1)
	}
	return c[i].value - c[i-1].value
}
