package results

import (
	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
)

// SpecOf returns the part of a plan's cell that its figures and verdict depend on.
func SpecOf(cell plan.Cell) measure.Spec {
	protocol := api.Lookup(cell.Server.API)
	w, l := cell.Workload, cell.Load
	repeats := w.ImageHitRate > 0 || w.AudioHitRate > 0 || protocol.Ranks // A query is read with each document.
	spec := measure.Spec{
		Repeats: cell.Repeat,
		Protocol: measure.ProtocolSpec{
			Stream:     cell.Server.Stream,
			Prompts:    protocol.CountsInput(),
			Speaks:     protocol.Speaks,
			Generates:  protocol.Generates,
			IgnoresEOS: protocol.IgnoresEOS,
		},
		Workload: measure.WorkloadSpec{
			IgnoreEOS:    w.ForcesLength(),
			FixedSalt:    cell.Salt,
			SaltOff:      cell.Salt == plan.SaltOff,
			UnsaltedText: !w.SaltText,
			PromptBytes:  len(w.Prompt),
			Graded:       w.Graded(),
			Images:       w.Images != "" || w.Audio != "",
			RawBody:      w.Body != "",
			Prefix:       w.PrefixTokens > 0,
			Shares:       repeats || w.PrefixTokens > 0 || w.Trace+w.Dataset != "" || w.Agents(),
		},
		Load: measure.LoadSpec{
			OpenLoop:    l.Scheduled(),
			Paced:       l.Paced(),
			Ramped:      l.RampTo > 0 || l.Course != nil,
			Concurrency: l.Slots(),
			Duration:    l.Duration,
			Offline:     l.Offline,
		},
		SLO:     SLOOf(cell.SLO),
		Probe:   cell.Probe > 0,
		Classes: classSpecsOf(cell),
	}
	for _, stage := range l.Course.Reported() {
		spec.Load.Stages = append(spec.Load.Stages, measure.StageSpec{Duration: stage.Duration, Rate: stage.From})
		spec.Load.Counted = l.Requests > 0
	}
	if l.Level() {
		spec.Load.Rate = float64(l.Rate)
	}
	return spec
}

// SLOOf returns a plan's SLO with its default error rate filled in, or nil where it sets no limit.
func SLOOf(slo plan.SLO) *measure.SLO {
	if slo.IsZero() {
		return nil
	}
	whole := &measure.SLO{Limits: slo.Limits, MaxErrorRate: slo.MaxErrorRate(), Floors: slo.Floors}
	if slo.Classes == nil {
		return whole
	}
	whole.OnlyClasses = slo.Limits == nil && slo.ErrorRate == nil && slo.Floors == nil
	whole.Classes = map[string]*measure.SLO{}
	for name := range slo.Classes {
		whole.Classes[name] = SLOOf(slo.OfClass(name))
	}
	return whole
}
