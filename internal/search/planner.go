package search

import (
	"math"
	"slices"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// Lengths and budgets count in probes of the length that the plan gives.
const (
	// budget is what a search spends on narrowing its estimate, once a probe has missed the SLO.
	budget = 12
	// longProbe is the length of a probe near the capacity, where a queue takes long to settle.
	longProbe = 3
	// Probes are long once the estimate's ends are within this factor.
	nearEnough = 1.5
	// maxConfirmations bounds the probes that follow the budget. Two are enough unless one misses.
	maxConfirmations = 6
	// maxScouts bounds the probes that only look for a load that misses the SLO, or for one that meets it.
	maxScouts = 24
)

// A step is the next probe to run.
type step struct {
	load   float64
	length int
	stage  stage
}

type stage int

const (
	scouting stage = iota
	narrowing
	confirming
)

// A planner chooses a search's probes from its evidence.
type planner struct {
	evidence
	start float64

	scouts, confirmations int
	spent                 float64
	candidate             float64 // the load that is being confirmed
}

func newPlanner(l plan.Load) *planner {
	p := &planner{start: float64(l.Rate)}
	if l.Search == "rate" {
		// A slower probe would hold hardly a request.
		p.scale = scale{least: min(p.start, 1, l.SearchMax) / stride / stride, most: l.SearchMax}
		return p
	}
	most := l.SearchMax
	if l.Requests > 0 {
		most = min(most, float64(l.Requests)) // More slots than requests would stand empty.
	}
	p.scale = scale{whole: true, least: 1, most: max(1, math.Floor(most))}
	p.start = float64(l.Concurrency)
	return p
}

// record takes the result of a step.
func (p *planner) record(s step, probe *results.Cell) {
	p.count(s.load, probe)
	switch {
	case s.stage == scouting:
		p.scouts++
	case s.stage == confirming:
		p.confirmations++
		p.candidate = s.load
	case probe.Hopeless:
		p.spent += float64(s.length) / 2
	default:
		p.spent += float64(s.length)
	}
}

// next returns the probe to run, if there is one.
func (p *planner) next() (step, bool) {
	tried := p.tried()
	if len(tried) == 0 {
		return step{load: min(p.start, p.most), length: 1}, true
	}
	lowest, highest := slices.Min(tried), slices.Max(tried)
	est := p.estimate()
	if p.confirmations == 0 && p.scouts < maxScouts {
		unbeaten := !slices.Contains(p.slo.missed, highest) && est.Middle > highest
		if unbeaten && highest < p.most && est.High > stride*highest {
			return step{load: p.floor(highest * stride), length: 1}, true
		}
		if len(p.slo.met) == 0 && p.floor(lowest/stride) < lowest {
			return step{load: p.floor(min(lowest/stride, est.Middle)), length: 1}, true
		}
	}
	if len(p.slo.met) == 0 && (est.Middle < lowest || !p.whole) {
		return step{}, false
	}
	if p.confirmations == 0 && p.spent < budget && !p.settled(est) {
		return p.narrow(est, highest), true
	}
	est.Low = min(est.Low, stride*highest) // Further out it is the model that speaks, and no probe.
	return p.confirm(est)
}

// settled reports whether more evidence could hardly raise the answer.
func (p *planner) settled(est Estimate) bool {
	if est.High <= p.least {
		return true
	}
	best := p.floor(math.Nextafter(est.High, 0))
	return best <= est.Low || est.Low >= p.least && best <= p.floor(est.Low)*(1+precision)
}

// narrow probes a little below the middle of the estimate, since it is the lower end that becomes the answer.
func (p *planner) narrow(est Estimate, highest float64) step {
	load := min(est.Middle, stride*highest)
	if p.outright.high() == est.High && p.outright.low() == est.Low {
		// Halving a bracket takes many probes, and not long ones.
		return step{load: p.floor(p.round(load, math.Round)), length: 1, stage: narrowing}
	}
	if est.Low > 0 && est.Low < load && est.Low != p.outright.low() {
		load *= math.Pow(est.Low/load, 0.25)
	}
	s := step{load: p.floor(load), length: 1, stage: narrowing}
	if p.whole && s.load <= est.Low {
		s.load = p.floor(s.load + 1) // That load is known to hold, so only the next can tell anything new.
	}
	if est.High < est.Low*nearEnough || p.spent >= budget/3 {
		s.length = int(min(longProbe, math.Ceil(budget-p.spent)))
	}
	return s
}

// confirm has a load at the estimate's lower end meet the SLO twice, on fresh arrivals.
func (p *planner) confirm(est Estimate) (step, bool) {
	load := p.floor(est.Low)
	if !p.whole && est.Low < p.most && est.Low != p.outright.low() {
		load = p.floor(est.Low * 0.99) // The estimate may slip a little without a new start.
	}
	if p.candidate > 0 && p.candidate <= est.Low {
		load = p.candidate
	}
	done := p.slo.passes(load) >= 2 || p.confirmations >= maxConfirmations || est.High <= p.least
	return step{load: load, length: 1, stage: confirming}, !done
}
