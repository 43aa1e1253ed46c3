// Package measure turns records into figures and a verdict, in one pass and in
// bounded memory. It does not know where the records came from.
package measure

import (
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// A Meter folds the records of one cell, a repeat at a time.
type Meter struct {
	spec      Spec
	pooled    *tally
	repeat    *tally      // the same as pooled in a cell of one repeat
	series    *timeSeries // of the current repeat
	repeats   []Figures
	history   *history // of the current repeat; nil for a class of a mix
	timelines []Timeline
	incidents []Incident
	extremes  extremes
	blocks    *blockTally // nil but for a probe
	classes   classMeters
	stages    *stageTallies
}

// New returns a meter for the cell's records.
func New(spec Spec) *Meter {
	m := newMeter(spec)
	m.history = newHistory()
	return m
}

func newMeter(spec Spec) *Meter {
	classes := newClassMeters(spec)
	if classes != nil {
		spec.SLO = nil // Each class is held against its own, and the whole against none.
	}
	spec.SLO = spec.SLO.OfClass("") // A run may be judged again by limits for the classes of its other cells.
	m := &Meter{spec: spec, pooled: newTally(spec), blocks: newBlockTally(spec), classes: classes}
	m.stages = newStageTallies(spec)
	m.beginRepeat()
	return m
}

func (m *Meter) beginRepeat() {
	m.series = newTimeSeries(m.spec.Load)
	m.repeat = m.pooled
	if m.spec.Repeats > 1 {
		m.repeat = newTally(m.spec)
	}
}

func (m *Meter) eachTally(do func(*tally)) {
	do(m.pooled)
	if m.repeat != m.pooled {
		do(m.repeat)
	}
}

// Add takes a record of the current repeat, in any order.
func (m *Meter) Add(r *record.Record) {
	if m.history != nil {
		m.history.add(r)
		m.extremes.add(r)
	}
	m.series.add(r)
	m.blocks.add(r)
	m.classes.add(r)
	m.stages.add(r)
	m.eachTally(func(t *tally) { t.add(r) })
}

// EndRepeat closes the current repeat.
func (m *Meter) EndRepeat(outcome record.Outcome) {
	spans := m.series.spans(&m.repeat.latency[metric.E2E], outcome)
	m.incidents = append(m.incidents, m.findIncidents(outcome, spans.growth.grew())...)
	if len(m.timelines) < maxTimelines {
		m.timelines = append(m.timelines, m.history.timeline(m.series.measuredSent.first, outcome.Started))
	}
	m.history = newHistory()
	m.closeRepeat(spans, outcome, m.classes.endRepeat(spans, outcome))
}

func (m *Meter) closeRepeat(spans spans, outcome record.Outcome, classes []Class) {
	m.eachTally(func(t *tally) { t.endRepeat(spans, outcome) })
	m.blocks.endRepeat()
	m.stages.endRepeat(spans.stagedRange, m.series.sessionsDue.last, outcome)
	m.repeats = append(m.repeats, m.repeat.mixFigures(classes))
	m.beginRepeat()
}

// Result returns the figures of the repeats that have ended, and the verdict on them.
func (m *Meter) Result() Result {
	r := m.wholeResult()
	r.Stages = m.stageResults()
	r.noteMissedStages()
	r.Incidents = m.incidents
	r.Slowest = m.extremes.slowest
	r.Quickest = m.extremes.quickestMS
	return r
}

func (m *Meter) wholeResult() Result {
	if m.classes != nil {
		return m.mixResult()
	}
	figures := m.pooled.figures()
	warnings := warningsOf(m.pooled, figures)
	return Result{
		Verdict:  verdictOf(warnings),
		Warnings: warnings,
		Figures:  figures,
		Repeats:  m.repeats,
		Blocks:   m.blocks.result(),
		Hopeless: m.pooled.outcome.Hopeless,
	}
}

// Refusal returns the first failure of a cell in which nothing succeeded. For any other cell it is the zero Failure.
func (m *Meter) Refusal() Failure {
	t := m.pooled
	switch {
	case t.requests.OK > 0:
		return Failure{}
	case len(t.failures) > 0:
		return t.failures[0]
	default:
		return t.warmupFailure
	}
}

// NotRun returns the result of a cell that could not be started.
func NotRun(why Warning) Result {
	why.Code = "not_run"
	why.Verdict = Invalid
	return Result{
		Verdict:  Invalid,
		Warnings: []Warning{why},
		Figures:  Figures{Errors: []ErrorKind{}},
		Repeats:  []Figures{},
	}
}

// Latency returns the pooled distribution, in microseconds, of a latency.
func (m *Meter) Latency(l metric.Latency) *Histogram { return &m.pooled.latency[l] }

// Span returns when the current repeat's measured part began and ended, or zeros.
func (m *Meter) Span() (from, to record.Micros) {
	end := m.series.lastOutput
	return min(m.series.measuredSent.first, end), end
}

// Warn adds a warning that the records alone do not show.
func (r *Result) Warn(w Warning) {
	r.Verdict = r.Verdict.Worse(w.Verdict)
	r.Warnings = append([]Warning{w}, r.Warnings...)
	for i := range r.Classes {
		r.Classes[i].Verdict = r.Classes[i].Verdict.Worse(w.Verdict)
	}
}
