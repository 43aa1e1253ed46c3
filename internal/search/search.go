// Package search finds the highest load that meets an SLO. It chooses each probe, and knows nothing of how one is run.
package search

import (
	"context"
	"fmt"
	"math"
	"strings"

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
	params := cell.Params()
	found := results.Search{Index: cell.Index, Name: cell.Name, ID: params.ID(), Params: params, Key: cell.Load.Search}
	e := evidence{bracket: newBracket(cell.Load)}
	for {
		load, more := e.next()
		if !more {
			e.conclude(&found)
			return found, nil
		}
		result, err := prober.Probe(ctx, probeAt(cell, load, len(found.Probes)+1))
		if err != nil {
			return found, err
		}
		found.Probes = append(found.Probes, result.ID)
		if e.excuses(load, &result) {
			continue
		}
		// Overload may fail any probe, but a server that is gone, or never answered, says nothing of capacity.
		gone := result.FailedWith(record.Connect) && !result.HasWarning("server_died") && prober.Gone(ctx, cell)
		neverAnswered := result.Requests.OK == 0 && len(e.met) == 0
		if gone || neverAnswered || result.HasWarning("not_run", "client_limit", "shard_lost", "shard_late") {
			w := result.Warnings[0]
			found.Problem = w.Message + "\n" + w.Fix
			return found, nil
		}
		e.count(load, &result)
	}
}

// FirstProbe returns the cell that a search begins with.
func FirstProbe(cell plan.Cell) plan.Cell {
	b := newBracket(cell.Load)
	load, _ := b.next()
	return probeAt(cell, load, 1)
}

func newBracket(l plan.Load) bracket {
	if l.Search == "rate" {
		return bracket{start: float64(l.Rate), most: l.SearchMax}
	}
	most := l.SearchMax
	if l.Requests > 0 {
		most = min(most, float64(l.Requests)) // More slots than requests would stand empty.
	}
	return bracket{whole: true, start: float64(l.Concurrency), most: max(1, math.Floor(most))}
}

// probeAt returns the cell that tries one load.
func probeAt(cell plan.Cell, load float64, number int) plan.Cell {
	key := cell.Load.Search
	if key == "rate" {
		cell.Load.Rate = plan.Rate(load)
	} else {
		cell.Load.Concurrency = int(load)
	}
	cell.Probe = number
	cell.Name = fmt.Sprintf("%s %s=%s (probe %d)", cell.Name, key, plan.Format(load), number)
	cell.Name = strings.TrimPrefix(cell.Name, "search="+key+" ")
	return cell
}
