package search

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

const (
	// confidence is the share of searches in which each end of the interval is right. docs/capacity.md shows it.
	confidence = 0.9
	// A probe begins with a queue that is nearly empty, and is too short for the rarest long queues. Both make a rate
	// look better than it is, so the lower end of its estimate is moved down by this factor.
	shortRunBias = 0.97
)

// evidence is what the probes of one setting have shown. It chooses no probe.
type evidence struct {
	scale
	// slo has each probe's own verdict on the whole SLO.
	slo bracket
	// outright has the misses that are not put down to luck: an invalid probe, or a limit that one sample breaks.
	outright    bracket
	limits      []limit
	saturation  saturation
	variability variability

	// lastMet holds, for each load, the ID of the last probe that met the SLO there.
	lastMet map[float64]string
	diedAt  float64
}

// excuses gives a server that dies a second chance: only dying twice at one load is the load's doing.
func (e *evidence) excuses(load float64, probe *results.Cell) bool {
	if !probe.HasWarning("server_died") || e.diedAt == load {
		return false
	}
	e.diedAt = load
	return true
}

func (e *evidence) tried() []float64 { return slices.Concat(e.slo.met, e.slo.missed) }

func met(probe *results.Cell) bool {
	return probe.SLO != nil && probe.SLO.Met && probe.Verdict != measure.Invalid
}

func (e *evidence) count(load float64, probe *results.Cell) {
	e.slo.add(load, met(probe))
	if met(probe) {
		if e.lastMet == nil {
			e.lastMet = map[float64]string{}
		}
		e.lastMet[load] = probe.ID
		e.variability.add(probe)
	}
	e.saturation.add(load, probe)
	if probe.SLO == nil || len(probe.Blocks) == 0 || len(probe.Blocks) != len(probe.SLO.Limits) {
		e.outright.add(load, met(probe)) // An earlier release stored no blocks.
		return
	}
	passed := probe.Verdict != measure.Invalid
	for i, judged := range probe.SLO.Limits {
		l, blocks := e.limit(judged), probe.Blocks[i]
		if l.absolute() || len(blocks.Samples) == 0 || len(blocks.Samples) != len(blocks.Totals) {
			passed = passed && judged.Met
		} else {
			l.series = append(l.series, newSeries(load, blocks, !e.whole))
		}
	}
	e.outright.add(load, passed)
}

func (e *evidence) limit(judged measure.LimitResult) *limit {
	i := slices.IndexFunc(e.limits, func(l limit) bool { return l.name == judged.Name })
	if i < 0 {
		i = len(e.limits)
		e.limits = append(e.limits, newLimit(judged))
	}
	return &e.limits[i]
}

func (e *evidence) congestion() congestion {
	tried := e.tried()
	if e.whole || len(tried) == 0 {
		return congestion{}
	}
	completes, _ := e.saturation.estimate()
	return newCongestion(completes, slices.Max(tried), e.variability)
}

// estimate pools all the probes. Its high end is a load that is too much.
func (e *evidence) estimate() Estimate {
	c := e.congestion()
	completes, _ := e.saturation.estimate()
	all := unbounded
	for i := range e.limits {
		all = all.and(e.limits[i].estimate(c))
	}
	if len(e.slo.missed) == 0 || all.High > stride*slices.Max(e.slo.missed) {
		all.High = math.Inf(1) // That far out it is the model that speaks, and no probe.
	}
	if !e.whole {
		all.Low *= shortRunBias
		all = all.and(completes)
	}
	if low, high := e.outright.low(), e.outright.high(); !math.IsInf(high, 1) {
		all = all.and(Estimate{Low: low, Middle: max(math.Sqrt(low*high), high/stride), High: high})
	}
	return all
}

// conclude writes the answer into a search that has none yet.
func (e *evidence) conclude(s *results.Search) {
	est := e.estimate()
	s.Unit = s.UnitFor(e.saturation.perSession > 1)
	s.Interval = &results.Interval{Confidence: confidence}

	capacity := e.slo.highestMet(est.Low, 2)
	if capacity == 0 || s.Implied {
		capacity = e.slo.highestMet(est.Low, 1)
	}
	s.Interval.Low = capacity
	if capacity == 0 && len(e.slo.met) > 0 && slices.Min(e.slo.met) < est.High {
		capacity = slices.Min(e.slo.met) // It met the SLO, but on too few requests to show that it holds.
	}
	if capacity > 0 {
		s.Capacity = &capacity
		s.Cell = e.lastMet[capacity]
		s.Unconfirmed = e.slo.passes(capacity) < 2 || s.Interval.Low == 0
	}
	if capacity > 0 && !e.whole {
		s.RequestsPerS = new(e.round(capacity*e.saturation.perSession, math.Floor))
	}
	if len(e.slo.met) == 0 {
		est.High = e.slo.high()
	}
	e.concludeAbove(s, est.High, capacity)
}

func (e *evidence) concludeAbove(s *results.Search, tooMuch, capacity float64) {
	if math.IsInf(tooMuch, 1) {
		return
	}
	above := e.round(max(tooMuch, e.least), math.Ceil)
	high := above
	if e.whole {
		high--
	} else if completes, most := e.saturation.estimate(); most > capacity && completes.High == tooMuch {
		above = e.round(most, math.Ceil)
		s.Saturated = true
	}
	s.Above = &above
	s.Interval.High = &high
}

// Implied returns what a search's probes imply once they have been judged by another SLO. They are among cells.
// No further probe is run, so the interval may be wide and its lower end unconfirmed.
func Implied(stored results.Search, cells []results.Cell) (results.Search, error) {
	if stored.Problem != "" {
		return stored, nil
	}
	s := results.Search{
		Index:   stored.Index,
		Name:    stored.Name,
		ID:      stored.ID,
		Params:  stored.Params,
		Key:     stored.Key,
		Probes:  stored.Probes,
		Implied: true,
	}
	e := evidence{scale: scale{whole: s.Key != "rate", most: math.Inf(1)}}
	for _, id := range s.Probes {
		i := slices.IndexFunc(cells, func(c results.Cell) bool { return c.ID == id })
		if i < 0 {
			return s, fmt.Errorf("the results lack the probe %s of the search %s", id, s.Name)
		}
		probe := &cells[i]
		load, err := strconv.ParseFloat(probe.Params.Text(s.Key), 64)
		if err != nil || !(load > 0) || math.IsInf(load, 1) {
			return s, fmt.Errorf("the probe %s has no %s", probe.Name, s.Key)
		}
		if !e.excuses(load, probe) {
			e.count(load, probe)
		}
	}
	e.conclude(&s)
	if stored.Interval == nil {
		s.Interval = nil // Its probes have no blocks, so no confidence can be stated.
	}
	return s, nil
}
