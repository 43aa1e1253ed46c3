package measure

import (
	"slices"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// A ClassSpec describes one class of a mix.
type ClassSpec struct {
	Name string `json:"name"`
	// Share is its part of the arrivals, by its weight.
	Share float64 `json:"share"`
	// Model is empty for a class that names none of its own.
	Model    string       `json:"model,omitempty"`
	Workload WorkloadSpec `json:"workload"`
}

// A Class has the figures of one class of a mix. Its rates are over the whole cell's time, so the classes' add up
// to the cell's. The classes of a single repeat have no verdict, warnings or cost.
type Class struct {
	Name     string    `json:"name"`
	Share    float64   `json:"share"`
	Model    string    `json:"model,omitempty"`
	Verdict  Verdict   `json:"verdict,omitempty"`
	Warnings []Warning `json:"warnings,omitzero"`
	Figures
	Cost ClassCost `json:"cost,omitzero"`
}

// A ClassCost is a class's part of its cell's cost. The meter knows no price, and leaves it empty.
type ClassCost struct {
	MillionOutput *float64 `json:"usd_per_million_output_tokens"`
	MillionTotal  *float64 `json:"usd_per_million_total_tokens"`
	Thousand      *float64 `json:"usd_per_thousand_requests"`
}

// Class returns the class of that name, or nil.
func (f *Figures) Class(name string) *Class {
	if i := slices.IndexFunc(f.Classes, func(c Class) bool { return c.Name == name }); i >= 0 {
		return &f.Classes[i]
	}
	return nil
}

// WorkloadOf returns what a record's own class was asked for, or else what the cell was.
func (s *Spec) WorkloadOf(r *record.Record) WorkloadSpec {
	for i := range s.Classes {
		if s.Classes[i].Name == r.MixClass {
			return s.Classes[i].Workload
		}
	}
	return s.Workload
}

// ofClass returns the spec that a class is measured by, as if it were a cell.
func (s Spec) ofClass(c ClassSpec) Spec {
	s.Classes = nil
	s.Workload = c.Workload
	s.SLO = s.SLO.OfClass(c.Name)
	return s
}

// A classMeter measures the records of one class.
type classMeter struct {
	ClassSpec
	*Meter
}

func (c classMeter) with(f Figures) Class {
	return Class{Name: c.Name, Share: round(c.Share), Model: c.Model, Figures: f}
}

// classMeters are those of a mix, and nil for any other cell.
type classMeters []classMeter

func newClassMeters(spec Spec) classMeters {
	var all classMeters
	for _, c := range spec.Classes {
		all = append(all, classMeter{c, newMeter(spec.ofClass(c))})
	}
	return all
}

func (all classMeters) add(r *record.Record) {
	for i := range all {
		if all[i].Name == r.MixClass {
			all[i].Add(r)
			return
		}
	}
}

// endRepeat closes each class's repeat over the spans of the cell's, and returns the classes' figures of it.
func (all classMeters) endRepeat(cell spans, outcome record.Outcome) []Class {
	unsent := outcome.Unsent > 0
	outcome.Unsent = 0 // A request that was never sent has no record to tell its class.
	var classes []Class
	for _, c := range all {
		c.eachTally(func(t *tally) { t.cellFellBehind = t.cellFellBehind || unsent })
		c.closeRepeat(c.series.spansWithin(cell, &c.repeat.latency[metric.E2E]), outcome, nil)
		classes = append(classes, c.with(c.repeats[len(c.repeats)-1]))
	}
	return classes
}

// mixFigures returns a tally's figures with those of its classes, whose SLOs make up its own.
func (t *tally) mixFigures(classes []Class) Figures {
	f := t.figures()
	f.Classes = classes
	if !slices.ContainsFunc(classes, func(c Class) bool { return c.SLO != nil }) {
		return f
	}
	f.SLO = &SLOResult{Met: t.keptUp()}
	for _, c := range classes {
		if c.SLO == nil {
			f.SLO.Good += c.Requests.OK
			continue
		}
		f.SLO.Met = f.SLO.Met && c.SLO.Met
		f.SLO.Good += c.SLO.Good
		for _, limit := range c.SLO.Limits {
			limit.Name = metric.InClass(c.Name, limit.Name)
			f.SLO.Limits = append(f.SLO.Limits, limit)
		}
	}
	f.SLO.Goodput = t.goodput(f.SLO.Good)
	return f
}

// mixResult judges each class by itself, since one that is small would go unnoticed among the others.
func (m *Meter) mixResult() Result {
	r := Result{Repeats: m.repeats, Hopeless: m.pooled.outcome.Hopeless}
	var classes []Class
	for _, c := range m.classes {
		own := c.wholeResult()
		class := c.with(own.Figures)
		class.Warnings = slices.DeleteFunc(own.Warnings, func(w Warning) bool {
			return slices.Contains(wholeCellCodes, w.Code)
		})
		classes = append(classes, class)
		for _, blocks := range own.Blocks {
			blocks.Name = metric.InClass(c.Name, blocks.Name)
			r.Blocks = append(r.Blocks, blocks)
		}
	}
	r.Figures = m.pooled.mixFigures(classes)

	shared := mixWarnings(m.pooled, r.Figures)
	r.Warnings = slices.Clone(shared)
	for i, c := range classes {
		classes[i].Verdict = verdictOf(shared).Worse(verdictOf(c.Warnings))
		for _, w := range c.Warnings {
			said := func(s Warning) bool { return s.Code == w.Code && s.Verdict.Worse(w.Verdict) == s.Verdict }
			if !slices.ContainsFunc(shared, said) {
				w.Message = "class " + c.Name + ": " + w.Message
				r.Warnings = append(r.Warnings, w)
			}
		}
	}
	r.Verdict = verdictOf(r.Warnings)
	return r
}

// wholeCellCodes are the warnings that only the whole of a mix can show.
var wholeCellCodes = []string{"interrupted", "stopped_early", "rate_differs", "rate_not_reached", "includes_http"}

// mixWarnings returns the warnings that do not depend on what was sent.
func mixWarnings(t *tally, f Figures) []Warning {
	j := &judge{tally: t, Figures: f, warnings: []Warning{}}
	j.checkCompletion()
	j.checkCancelled()
	j.checkLoad()
	if f.Requests.OK > 0 {
		j.checkClient()
		j.checkOffline()
	}
	return j.warnings
}
