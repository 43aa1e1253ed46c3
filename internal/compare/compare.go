// Package compare holds new results against old ones, and tells a change from noise.
// It knows nothing of running them.
package compare

import (
	"fmt"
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
	// Metrics are those to gate. If it is nil, each cell gets a short list that suits it.
	Metrics []string
	// Ignore are the keys that matching cells may differ in.
	Ignore []string
	// Last is how many of a cell's latest runs in the base count.
	Last int

	inClass bool // The cells in hand are classes of a mix.
}

// An Outcome is that of a cell, or of a whole comparison.
type Outcome string

// The outcomes. A later one outranks an earlier one.
const (
	Pass       Outcome = "pass"
	Undecided  Outcome = "undecided"
	Regression Outcome = "regression"
	Invalid    Outcome = "invalid"
)

// worsen changes the outcome only if the other outranks it.
func (o *Outcome) worsen(to Outcome) {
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

// A Comparison is that of every cell.
type Comparison struct {
	Outcome   Outcome `json:"outcome"`
	Threshold float64 `json:"threshold"`
	// Base is set within one run, and gives the value that the others are held against, as in "image=v1".
	Base string `json:"base,omitempty"`
	// LostSLOs counts the cells and searches whose SLO the base met and the new run misses.
	LostSLOs int     `json:"slos_lost"`
	Cells    []*Cell `json:"cells"`
}

// Count returns how many metrics have that verdict.
func (c *Comparison) Count(verdict string) int {
	n := 0
	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			if m.Verdict == verdict {
				n++
			}
		}
	}
	return n
}

// IgnoresThreshold reports whether every metric is a score of quality or an error rate, whose tests take no threshold.
func (c *Comparison) IgnoresThreshold() bool {
	var names []string
	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			if m.quality == nil && m.Metric != results.ErrorRate {
				names = append(names, m.Metric)
			}
		}
	}
	hasMetrics := slices.ContainsFunc(c.Cells, func(cell *Cell) bool { return len(cell.Metrics) > 0 })
	return hasMetrics && len(withoutScores(names)) == 0
}

// A Cell is one cell, or one capacity search, on both sides.
type Cell struct {
	Name    string      `json:"name"`
	Params  plan.Params `json:"params"`
	Class   string      `json:"class,omitempty"` // of a mix
	Outcome Outcome     `json:"outcome"`
	Metrics []*Change   `json:"metrics"`
	Notes   []string    `json:"notes"`
	LostSLO *LostSLO    `json:"slo_lost,omitempty"`
	// Agreement is set where both sides saved replies that have no reference.
	Agreement *Agreement `json:"agreement,omitempty"`
}

func newCell(name string, params plan.Params) *Cell {
	return &Cell{Name: name, Params: params, Outcome: Pass, Metrics: []*Change{}, Notes: []string{}}
}

// note adds a note once. The cell's outcome can then be no better than the one given.
func (c *Cell) note(outcome Outcome, format string, args ...any) {
	c.Outcome.worsen(outcome)
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(c.Notes, text) {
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
	// Paired says that the repeats were interleaved, and tested as pairs.
	Paired bool `json:"paired,omitempty"`
	// Needed is how many repeats on each side would decide an inconclusive metric.
	Needed int `json:"repeats_needed,omitempty"`
	// Runs is set where a side has several, which makes the run the unit of evidence.
	// RunsNeeded then takes the place of Needed.
	Runs       [2]int `json:"runs,omitzero"`
	RunsNeeded int    `json:"runs_needed,omitempty"`
	// Rows is set for a score of quality that was tested row by row. Base and New are then over those rows.
	Rows *Rows `json:"rows,omitempty"`

	quality        *qualityTest
	higherIsBetter bool
	test           tTest
	history        *history // the evidence of a test that waits for the rest of the table
	onlyResent     bool     // None of the new errors is a request that failed in the end.
	atLeast        bool     // The base's figure is only a lower bound.
}

// Runs compares the cells of two sets of runs, each the oldest first.
func Runs(baseRuns, newRuns []archive.Run, o Options) (*Comparison, error) {
	if err := o.checkMetrics(); err != nil {
		return nil, err
	}
	if err := o.checkIgnored(slices.Concat(baseRuns, newRuns)); err != nil {
		return nil, err
	}
	baseRuns, newRuns = align(baseRuns, newRuns)
	base, err := o.sideOf(baseRuns)
	if err != nil {
		return nil, err
	}
	next, err := o.sideOf(newRuns)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Outcome: Pass, Threshold: o.Threshold, Cells: []*Cell{}}
	c.Cells = append(c.Cells, o.compareCells(base, next)...)
	c.Cells = append(c.Cells, o.compareSearches(baseRuns, newRuns)...)
	c.decide()
	return c, nil
}

// compareCells returns the new side's cells, and then those that only the base has.
func (o Options) compareCells(base, next side) []*Cell {
	var cells, addedCells []*Cell
	var added []measurement
	for _, id := range next.current {
		cell := o.compareCell(base.cells[id], next.cells[id])
		cells = append(cells, cell)
		cells = append(cells, o.compareClasses(base.cells[id], next.cells[id])...)
		if base.cells[id] == nil {
			addedCells = append(addedCells, cell)
			added = append(added, last(next.cells[id]))
		}
	}

	var missing []*Cell
	for _, id := range base.current {
		if next.cells[id] == nil {
			was := last(base.cells[id])
			cell := newCell(was.Name, was.Params)
			cell.note(Undecided, "the new run lacks this cell%s", o.nearestHint(was, added))
			missing = append(missing, cell)
		}
	}

	// A missing cell's note already points to the added cells.
	if len(missing) == 0 {
		for _, cell := range addedCells {
			cell.note(Pass, "the base lacks this cell, so it was not compared")
		}
	}
	return append(cells, missing...)
}

// compareCell tests each gated metric. Their verdicts wait for decide, which knows how many tests there are.
func (o Options) compareCell(base, next []measurement) *Cell {
	latest := last(next)
	c := newCell(latest.Name, latest.Params)
	for _, m := range next {
		c.noteWarnings(m)
		if why := o.whyUnlike(m, latest); why != "" && c.Outcome == Pass {
			c.note(Undecided, "the new runs are unlike each other: %s", why)
		}
	}
	usable := c.Outcome == Pass
	like := slices.DeleteFunc(slices.Clone(base), func(m measurement) bool { return o.whyUnlike(m, latest) != "" })
	unlike := len(base) - len(like)
	like = like[max(0, len(like)-o.Last):]

	// A lost SLO is said even of cells that cannot be compared.
	if len(like) > 0 {
		c.noteSLO(o, like, next)
	} else {
		c.noteSLO(o, base, next)
	}
	if base == nil || !usable {
		return c
	}
	c.testQuality(o, base, latest)
	if o.Metrics != nil && len(withoutScores(o.Metrics)) == 0 {
		c.testErrorRate(base[len(base)-1:], next)
		return c
	}
	if len(like) == 0 {
		c.note(Undecided, "not compared: %s", o.whyUnlike(last(base), latest))
		return c
	}
	if unlike > 0 {
		c.note(Pass, "%d of its %d past runs were invalid or unlike it, and were left out", unlike, len(base))
	}
	for _, w := range last(like).Warnings {
		if w.Verdict == measure.Suspect {
			c.note(Pass, "the base cell is suspect: %s", w.Code)
		}
	}
	for _, name := range o.gatedIn(last(like).Cell, latest.Cell) {
		c.testMetric(results.FindMetric(name), like, next)
	}
	c.testErrorRate(like, next)
	c.noteMethods(slices.Concat(like, next))
	return c
}

func (c *Cell) noteWarnings(m measurement) {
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
	// Another tool's file has a verdict, but no warnings.
	if m.Verdict == measure.Invalid && c.Outcome != Invalid {
		c.note(Invalid, "the new cell is invalid")
	}
}
