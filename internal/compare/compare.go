// Package compare holds new results against old ones, and tells a change from noise.
// It knows nothing of running them.
package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// Options say what counts as a regression.
type Options struct {
	// Threshold is the least change that matters, as a share.
	Threshold float64
	// Metrics are those gated. Nil is a short list that suits each cell.
	Metrics []string
	// Ignore are the keys that matching cells may differ in.
	Ignore []string
	// Last is how many of a cell's latest runs in the base count.
	Last int
}

// An Outcome is that of a whole comparison.
type Outcome string

// The outcomes. A later one outranks an earlier one.
const (
	Pass       Outcome = "pass"
	Undecided  Outcome = "undecided"
	Regression Outcome = "regression"
	Invalid    Outcome = "invalid"
)

func (o *Outcome) lower(to Outcome) {
	order := []Outcome{Pass, Undecided, Regression, Invalid}
	*o = order[max(slices.Index(order, *o), slices.Index(order, to))]
}

// The verdicts on one metric.
const (
	Better       = "better"
	Worse        = "worse"
	Same         = "same"
	Inconclusive = "inconclusive"
)

// minRepeats a side are the fewest whose spread says anything.
const minRepeats = 3

// A Comparison is that of every cell.
type Comparison struct {
	Outcome   Outcome `json:"outcome"`
	Threshold float64 `json:"threshold"`
	Cells     []*Cell `json:"cells"`
}

// A Cell is one cell, or one capacity search, on both sides.
type Cell struct {
	Name    string      `json:"name"`
	Params  plan.Params `json:"params"`
	Outcome Outcome     `json:"outcome"`
	Metrics []*Change   `json:"metrics"`
	Notes   []string    `json:"notes"`
}

func (c *Cell) note(outcome Outcome, format string, args ...any) {
	c.Outcome.lower(outcome)
	if text := fmt.Sprintf(format, args...); !slices.Contains(c.Notes, text) {
		c.Notes = append(c.Notes, text)
	}
}

// A Change is that of one metric. Base and New are geometric means, and the rest are shares: 0.1 is 10% more.
type Change struct {
	Metric  string      `json:"metric"`
	Unit    string      `json:"unit"`
	Base    float64     `json:"base"`
	New     float64     `json:"new"`
	Repeats [2]int      `json:"repeats"`
	Change  *float64    `json:"change"`
	Within  *[2]float64 `json:"interval"`
	P       *float64    `json:"p"` // with Holm's correction
	Verdict string      `json:"verdict"`
	// Needed is how many repeats a side would decide an inconclusive metric.
	Needed int `json:"repeats_needed,omitempty"`

	higher bool
	test   difference
}

// Runs compares the cells of two sets of runs, each the oldest first.
func Runs(baseRuns, newRuns []archive.Run, o Options) (*Comparison, error) {
	if err := o.checkMetrics(); err != nil {
		return nil, err
	}
	if err := o.checkIgnored(slices.Concat(baseRuns, newRuns)); err != nil {
		return nil, err
	}
	base, err := o.gather(baseRuns)
	if err != nil {
		return nil, err
	}
	next, err := o.gather(newRuns)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Outcome: Pass, Threshold: o.Threshold, Cells: []*Cell{}}
	var added []measurement
	var unmatched []*Cell
	for _, id := range next.current {
		cell := o.cell(base.cells[id], next.cells[id])
		if c.Cells = append(c.Cells, cell); base.cells[id] == nil {
			added, unmatched = append(added, last(next.cells[id])), append(unmatched, cell)
		}
	}
	for _, id := range base.current {
		if was := last(base.cells[id]); next.cells[id] == nil {
			c.Cells = append(c.Cells, newCell(was.Name, was.Params))
			c.Cells[len(c.Cells)-1].note(Undecided, "the new run lacks this cell%s", o.nearest(was, added))
			unmatched = nil // that says it for both
		}
	}
	for _, cell := range unmatched {
		cell.note(Pass, "the base lacks this cell, so it was not compared")
	}
	c.Cells = append(c.Cells, o.searches(baseRuns, newRuns)...)
	c.decide(o)
	return c, nil
}

func newCell(name string, params plan.Params) *Cell {
	return &Cell{Name: name, Params: params, Outcome: Pass, Metrics: []*Change{}, Notes: []string{}}
}

func (o Options) cell(base, next []measurement) *Cell {
	latest := last(next)
	c := newCell(latest.Name, latest.Params)
	for _, m := range next {
		for _, w := range m.Warnings {
			switch {
			case w.Verdict == measure.Invalid:
				c.note(Invalid, "the new cell is invalid: %s", w.Message)
			case w.Code == "interrupted":
				c.note(Undecided, "the new cell was interrupted")
			case w.Verdict == measure.Suspect:
				c.note(Pass, "the new cell is suspect: %s", w.Code)
			}
		}
		if m.Verdict == measure.Invalid && c.Outcome != Invalid { // another tool's file has no warnings
			c.note(Invalid, "the new cell is invalid")
		}
		if why := o.unlike(m, latest); why != "" && c.Outcome == Pass {
			c.note(Undecided, "the new runs are unlike each other: %s", why)
		}
	}
	if base == nil || c.Outcome != Pass {
		return c
	}
	like := slices.DeleteFunc(slices.Clone(base), func(m measurement) bool { return o.unlike(m, latest) != "" })
	if len(like) == 0 {
		c.note(Undecided, "not compared: %s", o.unlike(last(base), latest))
		return c
	} else if len(like) < len(base) {
		c.note(Pass, "%d of its %d past runs were invalid or unlike it, and were left out", len(base)-len(like), len(base))
	}
	like = like[max(0, len(like)-o.Last):]
	for _, name := range o.gated(last(like).Cell) {
		c.measure(results.FindMetric(name), like, next)
	}
	c.errors(like, next)
	return c
}

func sampleOf(m *results.Metric, all []measurement) (s sample) {
	for _, one := range all {
		values := one.Samples(m)
		for i := range values {
			values[i] = max(values[i], 1e-6) // no goodput at all has no logarithm
		}
		if values != nil {
			s = append(s, values)
		}
	}
	return s
}

func (c *Cell) measure(m *results.Metric, base, next []measurement) {
	was, is := sampleOf(m, base), sampleOf(m, next)
	if was == nil || is == nil {
		c.note(Undecided, "one side or both have no %s", m.Name)
		return
	}
	a, b := spreadOf(was), spreadOf(is)
	d := differ(a, b)
	change := &Change{
		Metric: m.Name, Unit: m.Unit, Base: math.Exp(a.mean), New: math.Exp(b.mean), Repeats: [2]int{a.n, b.n},
		Change: new(math.Expm1(d.change)), Verdict: Inconclusive, higher: m.Higher, test: d,
	}
	// A long history shows the noise by itself, so one new value can be held against it.
	if c.Metrics = append(c.Metrics, change); a.n < minRepeats || a.n+b.n < 2*minRepeats {
		change.Needed = minRepeats
		c.note(Undecided, "too few repeats, %d and %d: at least %d a side are needed, and 5 are better (--repeat 5)", a.n, b.n, minRepeats)
		return
	}
	change.P, change.Within = new(d.p()), &[2]float64{math.Expm1(d.change - d.margin()), math.Expm1(d.change + d.margin())}
}

// errors tests single requests, since a run with no failure has no spread to go by.
func (c *Cell) errors(base, next []measurement) {
	var failed, all [2]int
	for i, side := range [][]measurement{base, next} {
		for _, m := range side {
			failed[i], all[i] = failed[i]+m.Requests.Failed, all[i]+m.Requests.Failed+m.Requests.OK
		}
	}
	was, is := 100*float64(failed[0])/float64(all[0]), 100*float64(failed[1])/float64(all[1])
	if !(is > was) {
		return
	}
	c.Metrics = append(c.Metrics, &Change{
		Metric: results.ErrorRate, Unit: "%", Base: was, New: is, Verdict: Inconclusive, P: new(moreFailures(failed[0], all[0], failed[1], all[1])),
	})
}

func (c *Comparison) decide(o Options) {
	var ps []*float64
	var compared bool
	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			if compared = true; m.P != nil {
				ps = append(ps, m.P)
			}
		}
	}
	holm(ps)
	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			if m.P != nil {
				cell.judge(m, o.Threshold, len(ps))
			}
		}
		c.Outcome.lower(cell.Outcome)
	}
	if !compared {
		c.Outcome.lower(Undecided)
	}
}

func (c *Cell) judge(m *Change, threshold float64, tests int) {
	significant := *m.P < alpha
	if m.Metric == results.ErrorRate {
		if outcome := Undecided; significant {
			m.Verdict = Worse
			c.Outcome.lower(Regression)
		} else {
			if m.Base > 0 && m.New-m.Base < 1 {
				outcome = Pass // a server that always fails a little
			}
			c.note(outcome, "the error rate rose from %.3g%% to %.3g%%, which may be chance", m.Base, m.New)
		}
		return
	}
	size, worse := math.Abs(*m.Change), *m.Change < 0 == m.higher
	switch {
	case significant && size > threshold && worse:
		m.Verdict = Worse
		c.Outcome.lower(Regression)
	case significant && size > threshold:
		m.Verdict = Better
	case significant || m.Within[0] >= -threshold && m.Within[1] <= threshold:
		m.Verdict = Same
	default:
		m.Needed = m.test.repeatsFor(max(math.Abs(m.test.change), math.Log1p(cmp.Or(threshold, 0.01))), tests)
		m.Needed = max(m.Needed, min(m.Repeats[0], m.Repeats[1])+1)
		// Noise must not let a large slowdown pass for nothing.
		if worse && size > max(2*threshold, 0.1) {
			c.note(Undecided, "%s looks %.0f%% worse, but is too noisy to tell: about %d repeats a side are needed", m.Metric, 100*size, m.Needed)
		}
	}
}

// Count returns how many metrics have that verdict.
func (c *Comparison) Count(verdict string) (n int) {
	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			if m.Verdict == verdict {
				n++
			}
		}
	}
	return n
}
