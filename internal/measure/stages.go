package measure

import (
	"fmt"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

// A StageSpec is one stage of a load whose rate changes over time.
type StageSpec struct {
	Duration time.Duration `json:"duration_ns"`
	// Rate is the mean that was asked for.
	Rate float64 `json:"rate"`
}

// A Stage has the figures of one stage, pooled over the repeats. Its counts, tokens and latencies are those of the
// requests that were due in it, whenever they ended. Its rates are the work that was done during it, for any request.
type Stage struct {
	Stage  int     `json:"stage"` // from 1
	StartS float64 `json:"start_s"`
	EndS   float64 `json:"end_s"`
	Rate   float64 `json:"rate_per_s"`
	Figures
}

// A stageTally adds up one stage, whose edges count from the start of the first.
type stageTally struct {
	*tally
	edges timeRange
	// goodWork is the part of the delivered requests that was within every limit.
	goodWork float64
}

// stageTallies has a tally for each stage. A nil one does nothing.
type stageTallies struct {
	each []*stageTally
	// The warm-up loads the server too, but its records do not say when the stages began. These hold its work and
	// its request-microseconds until the repeat ends.
	warmupWork  cumulativeWork
	warmupLives cumulative
}

func newStageTallies(spec Spec) *stageTallies {
	if spec.Load.Stages == nil {
		return nil
	}
	all := &stageTallies{}
	var start time.Duration
	for _, stage := range spec.Load.Stages {
		t := newTally(spec)
		t.delivered = &work{}
		edges := timeRange{record.From(start), record.From(start + stage.Duration)}
		all.each = append(all.each, &stageTally{tally: t, edges: edges})
		start += stage.Duration
	}
	return all
}

func (all *stageTallies) add(r *record.Record) {
	if all == nil {
		return
	}
	var done work
	if r.Error == "" {
		done = workOf(r)
	}
	if r.Warmup {
		all.warmupWork.add(firstOutput(r), r.End, done)
		all.warmupLives.add(r.Sent, r.End, float64(r.End-r.Sent))
		return
	}
	if r.Stage < 1 || r.Stage > len(all.each) {
		return
	}
	own := all.each[r.Stage-1]
	goodBefore := own.good
	own.add(r)
	good := float64(own.good - goodBefore)
	began := r.Due - r.StagedDue
	life := timeRange{r.Sent - began, r.End - began}
	output := timeRange{firstOutput(r) - began, r.End - began}
	for _, t := range all.each[r.Stage-1:] {
		t.spans.inFlight += life.seconds() * life.shareWithin(t.edges)
		share := output.shareWithin(t.edges)
		*t.delivered = t.delivered.plus(done.times(share))
		t.goodWork += good * share
	}
}

// shareWithin returns how much of the range lies within the other, from 0 to 1.
func (r timeRange) shareWithin(other timeRange) float64 {
	if r.last > r.first {
		return timeRange{max(r.first, other.first), min(r.last, other.last)}.seconds() / r.seconds()
	}
	if other.first <= r.last && r.last < other.last {
		return 1
	}
	return 0
}

// stagedRange returns when the stages began, and the time that none of them is to be taken past.
func (s *timeSeries) stagedRange(outcome record.Outcome) timeRange {
	if s.load.Stages == nil || s.sessions == 0 {
		return timeRange{}
	}
	if s.load.Counted || outcome.CutShort() {
		return timeRange{s.stagesBegan, s.lastEnd}
	}
	return timeRange{s.stagesBegan, s.stagesBegan + record.From(s.load.Duration)}
}

// endRepeat takes the time after which any unsent requests were due.
func (all *stageTallies) endRepeat(staged timeRange, lastDue record.Micros, outcome record.Outcome) {
	if all == nil {
		return
	}
	for _, t := range all.each {
		from := min(staged.first+t.edges.first, staged.last)
		to := min(staged.first+t.edges.last, staged.last)
		t.cellFellBehind = t.cellFellBehind || outcome.Unsent > 0 && to > lastDue
		t.spans.whole += seconds(to - from)
		t.spans.inFlight += max(0, all.warmupLives.between(from, to)) / 1e6
		*t.delivered = t.delivered.plus(all.warmupWork.between(from, to).withoutNoise())
	}
	*all = stageTallies{each: all.each}
}

// stageResults returns the figures of each stage, and of each class within it.
func (m *Meter) stageResults() []Stage {
	var stages []Stage
	var start time.Duration
	for i, spec := range m.spec.Load.Stages {
		whole := *m.stages.each[i]
		if m.classes != nil {
			whole.goodWork = 0 // Only a class knows its limits.
		}
		var classes []Class
		for _, c := range m.classes {
			own := c.stages.each[i]
			own.cellFellBehind = whole.cellFellBehind
			whole.goodWork += own.goodWork
			classes = append(classes, c.with(own.stageFigures(nil)))
		}
		stage := Stage{Stage: i + 1, StartS: start.Seconds(), Rate: round(spec.Rate)}
		start += spec.Duration
		stage.EndS = start.Seconds()
		stage.Figures = whole.stageFigures(classes)
		stages = append(stages, stage)
	}
	return stages
}

func (t *stageTally) stageFigures(classes []Class) Figures {
	f := t.mixFigures(classes)
	if f.Requests.Sent == f.Requests.Cancelled && !t.cellFellBehind {
		f.SLO = nil // No reply was awaited, so nothing was missed.
	}
	if f.SLO != nil {
		f.SLO.Goodput = ratio(t.goodWork, t.spans.whole)
	}
	return f
}

// noteMissedStages says so where the pooled figures meet an SLO that a stage broke, as a short burst may.
func (r *Result) noteMissedStages() {
	if r.SLO == nil || !r.SLO.Met {
		return
	}
	var missed []string
	for _, stage := range r.Stages {
		if stage.SLO != nil && stage.SLO.brokeALimit() {
			missed = append(missed, fmt.Sprint(stage.Stage))
		}
	}
	if missed != nil {
		r.Warnings = append(r.Warnings, Warning{
			Code:    "stage_missed_slo",
			Verdict: Valid,
			Message: "the whole cell met its SLO, but these stages did not: " + strings.Join(missed, ", "),
			Fix:     "Go by the stages' own figures, since pooled percentiles hide a burst.",
		})
	}
}

func (r *SLOResult) brokeALimit() bool {
	for _, limit := range r.Limits {
		if !limit.Met && limit.Value != nil {
			return true
		}
	}
	return false
}
