package search

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

// evidence is what a search's probes have shown so far.
type evidence struct {
	bracket
	// metBy holds, for each load, the IDs of the probes that met the SLO there.
	metBy  map[float64][]string
	diedAt float64
}

// excuses gives a server that dies a second chance: only dying twice at one load is the load's doing.
func (e *evidence) excuses(load float64, probe *results.Cell) bool {
	if !probe.HasWarning("server_died") || e.diedAt == load {
		return false
	}
	e.diedAt = load
	return true
}

func (e *evidence) count(load float64, probe *results.Cell) {
	met := probe.SLO != nil && probe.SLO.Met && probe.Verdict != measure.Invalid
	e.add(load, met, completedRate(probe))
	if !met {
		return
	}
	if e.metBy == nil {
		e.metBy = map[float64][]string{}
	}
	e.metBy[load] = append(e.metBy[load], probe.ID)
}

// completedRate returns the requests a second that a server managed while its queue grew, or 0.
func completedRate(c *results.Cell) float64 {
	if !c.HasWarning("queue_growing") || c.Requests.Failed > 0 {
		return 0
	}
	if c.Steady != nil {
		return max(*c.Steady.Requests, *c.Throughput.Requests)
	}
	return *c.Throughput.Requests
}

// conclude writes the bracket into a search that has no answer yet.
func (e *evidence) conclude(s *results.Search) {
	if capacity := e.low(); capacity > 0 {
		probes := e.metBy[capacity]
		s.Capacity = &capacity
		s.Cell = probes[len(probes)-1]
		s.Unconfirmed = !e.confirmed(capacity)
	}
	if above := e.high(); !math.IsInf(above, 1) {
		s.Above = &above
		s.Saturated = !slices.Contains(e.missed, above)
	}
}

// Implied returns what a search's probes imply once they have been judged by another SLO. They are among cells.
// No further probe is run, so the bracket may be wide and its lower end unconfirmed.
func Implied(stored results.Search, cells []results.Cell) (results.Search, error) {
	if stored.Problem != "" {
		return stored, nil
	}
	s := stored
	s.Capacity, s.Above = nil, nil
	s.Saturated, s.Unconfirmed = false, false
	s.Cell = ""
	s.Implied = true

	e := evidence{bracket: bracket{whole: s.Key != "rate"}}
	for _, id := range s.Probes {
		i := slices.IndexFunc(cells, func(c results.Cell) bool { return c.ID == id })
		if i < 0 {
			return s, fmt.Errorf("the results lack the probe %s of the search %s", id, s.Name)
		}
		probe := &cells[i]
		load, err := strconv.ParseFloat(probe.Params.Text(s.Key), 64)
		if err != nil {
			return s, fmt.Errorf("the probe %s has no %s", probe.Name, s.Key)
		}
		if !e.excuses(load, probe) {
			e.count(load, probe)
		}
	}
	e.conclude(&s)
	return s, nil
}
