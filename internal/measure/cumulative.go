package measure

import "github.com/inferbench/inferbench/internal/record"

const (
	gridPoints                  = 2048
	firstGridStep record.Micros = 125
)

// A cumulative is a running total over a repeat, such as of the tokens received. It is exact at the points of an
// even grid, in whatever order its parts are added. The grid's step doubles whenever the repeat outgrows it.
type cumulative struct {
	step  record.Micros
	lines [gridPoints]line // each counts from its point of the grid onwards
}

// A line adds slope·t + offset to the total at time t.
type line struct{ slope, offset float64 }

func (l *line) add(other line) {
	l.slope += other.slope
	l.offset += other.offset
}

// add spreads amount evenly from one time to another.
func (c *cumulative) add(from, to record.Micros, amount float64) {
	from = max(from, 0)
	to = max(to, 0)
	c.widenTo(to)
	var ramp line
	if to > from {
		ramp.slope = amount / float64(to-from)
		ramp.offset = -ramp.slope * float64(from)
		c.lines[c.point(from)].add(ramp)
	}
	// From the end onwards, this cancels the ramp and leaves the whole amount.
	c.lines[c.point(to)].add(line{slope: -ramp.slope, offset: amount - ramp.offset})
}

// point returns the first point of the grid at or after t.
func (c *cumulative) point(t record.Micros) int { return int((t + c.step - 1) / c.step) }

// widenTo doubles the grid's step until the grid covers t.
func (c *cumulative) widenTo(t record.Micros) {
	c.step = max(c.step, firstGridStep)
	for c.point(t) >= gridPoints {
		c.step *= 2
		for i := 1; i < gridPoints; i++ {
			moved := c.lines[i]
			c.lines[i] = line{}
			c.lines[(i+1)/2].add(moved)
		}
	}
}

// at returns the total by time t, interpolating between points. It may widen the grid.
func (c *cumulative) at(t record.Micros) float64 {
	c.widenTo(t)
	next := c.point(t)
	var sum line
	var previous, total float64
	for i := 0; i <= next; i++ {
		sum.add(c.lines[i])
		previous = total
		total = sum.slope*float64(record.Micros(i)*c.step) + sum.offset
	}
	untilNext := record.Micros(next)*c.step - t
	return total - (total-previous)*float64(untilNext)/float64(c.step)
}

func (c *cumulative) between(from, to record.Micros) float64 {
	before := c.at(from) // This comes first, because the later time may make the grid coarser.
	return c.at(to) - before
}

// work is successful requests with their tokens, items and seconds of sound. A part of a request may count.
type work struct{ requests, input, output, items, sound float64 }

func (w work) plus(other work) work {
	return work{
		requests: w.requests + other.requests,
		input:    w.input + other.input,
		output:   w.output + other.output,
		items:    w.items + other.items,
		sound:    w.sound + other.sound,
	}
}

// withoutNoise lets no rounding error make an idle time's work negative.
func (w work) withoutNoise() work {
	return work{requests: max(0, w.requests), input: max(0, w.input), output: max(0, w.output)}
}

// A cumulativeWork is a running total of work.
type cumulativeWork struct{ requests, input, output, items, sound cumulative }

func (c *cumulativeWork) add(from, to record.Micros, w work) {
	c.requests.add(from, to, w.requests)
	c.input.add(from, to, w.input)
	c.output.add(from, to, w.output)
	if w.items+w.sound > 0 {
		c.items.add(from, to, w.items)
		c.sound.add(from, to, w.sound)
	}
}

func (c *cumulativeWork) between(from, to record.Micros) work {
	return work{
		requests: c.requests.between(from, to),
		input:    c.input.between(from, to),
		output:   c.output.between(from, to),
		items:    c.items.between(from, to),
		sound:    c.sound.between(from, to),
	}
}
