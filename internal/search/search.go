// Package search finds the highest load that meets an SLO. It chooses each probe, and knows nothing of how one is run.
package search

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
)

// A Prober runs a search's probes.
type Prober interface {
	// Probe returns a cell's result. A server's failures are results; an error ends the search with no answer.
	Probe(ctx context.Context, cell plan.Cell) (results.Cell, error)
	// Gone reports whether the cell's server has stopped listening, and is not one that can be started again.
	Gone(ctx context.Context, cell plan.Cell) bool
}

// Capacity searches for the capacity of a cell. The same results always lead to the same probes, so a resumed search
// retraces its steps through the cells that were kept.
func Capacity(ctx context.Context, cell plan.Cell, prober Prober) (results.Search, error) {
	return New(cell).Finish(ctx, prober)
}

// A Search gathers the evidence on one cell's capacity. A caller may choose some probes itself, such as one at
// another setting's capacity, and then drop the search or have it finished. Every probe counts towards the answer.
type Search struct {
	cell    plan.Cell
	planner *planner
	found   results.Search
}

// New returns a search that has run no probe.
func New(cell plan.Cell) *Search {
	params := cell.Params()
	found := results.Search{
		Index: cell.Index, Name: cell.Name, ID: params.ID(), Params: params.Public(), Key: cell.Load.Search,
	}
	return &Search{cell: cell, planner: newPlanner(cell.Load), found: found}
}

// Try runs a probe on fresh arrivals, at the nearest load of the search's scale that is not above the one given.
// It reports whether the probe met the SLO.
func (s *Search) Try(ctx context.Context, prober Prober, load float64) (bool, error) {
	probe, err := s.take(ctx, prober, step{load: s.planner.floor(load), length: 1})
	return err == nil && met(&probe), err
}

// Estimate says where the probes so far put the capacity. A load above its High is shown to be too much.
func (s *Search) Estimate() Estimate {
	if len(s.planner.tried()) == 0 {
		return Estimate{High: math.Inf(1)}
	}
	return s.planner.estimate()
}

// Finish runs the probes that the answer still needs, and returns it.
func (s *Search) Finish(ctx context.Context, prober Prober) (results.Search, error) {
	for s.found.Problem == "" {
		next, more := s.planner.next()
		if !more {
			break
		}
		if _, err := s.take(ctx, prober, next); err != nil {
			return s.found, err
		}
	}
	return s.Answer(), nil
}

// Answer returns what the probes so far have shown.
func (s *Search) Answer() results.Search {
	found := s.found
	if found.Problem == "" {
		s.planner.conclude(&found)
		found.Advice = s.planner.advice(found, s.cell.Load)
	}
	return found
}

// take runs one probe, and adds it to the evidence unless it says nothing of capacity.
func (s *Search) take(ctx context.Context, prober Prober, next step) (results.Cell, error) {
	probe, err := prober.Probe(ctx, probeAt(s.cell, next, len(s.found.Probes)+1))
	if err != nil {
		return probe, err
	}
	s.found.Probes = append(s.found.Probes, probe.ID)
	if probe.HasWarning("spending_cap") {
		s.found.Problem = "it reached --max-usd. " + measure.CapFix
		return probe, nil
	}
	if s.planner.excuses(next.load, &probe) {
		return probe, nil
	}
	// Overload may fail any probe, but a server that is gone, or never answered, says nothing of capacity.
	gone := probe.FailedWith(record.Connect) && !probe.HasWarning("server_died") && prober.Gone(ctx, s.cell)
	neverAnswered := probe.Requests.OK == 0 && len(s.planner.slo.met) == 0
	if gone || neverAnswered || probe.HasWarning("not_run", "client_limit", "shard_lost", "shard_late") {
		s.found.Problem = problem(&probe)
		return probe, nil
	}
	s.planner.record(next, &probe)
	return probe, nil
}

// FirstProbe returns the cell that a search begins with.
func FirstProbe(cell plan.Cell) plan.Cell {
	s, _ := newPlanner(cell.Load).next()
	return probeAt(cell, s, 1)
}

// probeAt returns the cell that takes one step.
func probeAt(cell plan.Cell, s step, number int) plan.Cell {
	key := cell.Load.Search
	if key == "rate" {
		cell.Load.Rate = plan.Rate(s.load)
	} else {
		cell.Load.Concurrency = int(s.load)
	}
	cell.Load.Duration *= time.Duration(s.length)
	cell.Load.Requests *= s.length
	cell.Probe = number
	var longer string
	if s.length > 1 {
		longer = fmt.Sprintf(", %d times as long", s.length)
	}
	cell.Name = fmt.Sprintf("%s %s=%s (probe %d%s)", cell.Name, key, plan.Format(s.load), number, longer)
	cell.Name = strings.TrimPrefix(cell.Name, "search="+key+" ")
	return cell
}
