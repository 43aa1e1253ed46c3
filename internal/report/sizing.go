package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/shell"
	"github.com/inferbench/inferbench/internal/term"
)

// One cell may meet its SLO by luck. It settles a target only if it did this many times as much.
const headroom = 2

// addCaveatsOfCapacities names each capacity that the answer's money or machines go by, and that may not hold.
func (a *Answer) addCaveatsOfCapacities(candidates []*results.Cell, searches []results.Search) {
	for _, s := range searches {
		used := slices.ContainsFunc(candidates, func(c *results.Cell) bool {
			return c.ID == s.Cell && c.Cost.Capacity > 0 && (c.Cost.Price.PerHour > 0 || c.Cost.TargetMachines != nil)
		})
		switch {
		case used && s.Interval == nil:
			a.addCaveat("The capacity of %s is from the first release, whose searches often gave too much: "+
				"search again before you rely on it.", s.Name)
		case used && s.Unconfirmed:
			a.addCaveat("The capacity of %s is not confirmed, so a machine may do less.", s.Name)
		}
	}
}

// addSizing says what the target rate would take, and how to find out where the candidates leave that open.
func (a *Answer) addSizing(candidates []*results.Cell) {
	c := a.sizingCell(candidates)
	if c == nil {
		return
	}
	a.Sentence += fmt.Sprintf(" %s requests a second would take %s", plan.Format(c.Cost.TargetRate), needs(c))
	if c != a.Best {
		a.Sentence += ", going by " + c.Name
	}
	a.Sentence += "."

	switch {
	case c.Cost.LowerBound && c.Paced():
		a.addCaveat("That is a lower bound: the machine did not keep up with the rate that it was sent.")
	case c.Cost.LowerBound:
		a.addCaveat("That is a lower bound, unless a machine can do more than it did in that cell. " +
			"A closed loop's throughput is no arrival rate: requests that arrive on their own time also queue.")
	case c.Cost.Capacity == 0 && c.Cost.TargetMachines != nil && c.Cost.TargetRate > *c.Throughput.Requests/headroom:
		a.addCaveat("That rests on one cell in which a machine kept up with %s requests a second. "+
			"Its capacity may be higher or, if those arrivals were mild, lower.", term.Number(*c.Throughput.Requests))
	default:
		return
	}
	a.Command = searchCommand(c)
	switch {
	case a.Command == "":
		a.addCaveat("A run with --search rate and an --slo would settle it.")
	case c.SLO == nil:
		a.addCaveat("This search would settle it, with your own limits after --slo:")
	default:
		a.addCaveat("This search would settle it:")
	}
}

// sizingCell returns the candidate that serves the target for the least, or nil if none has a target. Machines come
// whole, so it need not be the cheapest by the request. Of each set-up, only the best kind of evidence counts.
func (a *Answer) sizingCell(candidates []*results.Cell) *results.Cell {
	sized := filter(candidates, func(c *results.Cell) bool { return needs(c) != "" })
	strongest := map[string]int{}
	for _, c := range sized {
		id := setupID(c)
		strongest[id] = max(strongest[id], strength(c))
	}
	sized = filter(sized, func(c *results.Cell) bool { return strength(c) == strongest[setupID(c)] })
	if len(sized) == 0 {
		return nil
	}
	if slices.Contains(sized, a.Best) {
		sized = slices.Insert(sized, 0, a.Best) // It wins a tie.
	}
	return slices.MinFunc(sized, func(x, y *results.Cell) int {
		return cmp.Or(
			cmp.Compare(orMost(x.Cost.TargetPerHour), orMost(y.Cost.TargetPerHour)),
			cmp.Compare(orMost(x.Cost.TargetMachines), orMost(y.Cost.TargetMachines)),
		)
	})
}

func orMost[T int | float64](v *T) float64 {
	if v == nil {
		return math.Inf(1)
	}
	return float64(*v)
}

// strength puts a rate search above an open loop, and that above a closed one.
func strength(c *results.Cell) int {
	switch {
	case c.Cost.Capacity > 0:
		return 2
	case c.Cost.LowerBound:
		return 0
	}
	return 1
}

// setupID is the same for cells that differ only in their load.
func setupID(c *results.Cell) string {
	setup := maps.Clone(c.Params)
	maps.DeleteFunc(setup, func(name string, _ any) bool {
		k := plan.Lookup(name)
		return k != nil && k.Section == "load" || slices.Contains([]string{"probe", "slo", "title"}, name)
	})
	return setup.ID()
}

// needs is empty for a cell without a target.
func needs(c *results.Cell) string {
	var parts []string
	if n := c.Cost.TargetMachines; n != nil {
		parts = append(parts, counted(*n, "machine", "machines"))
	}
	if usd := c.Cost.TargetPerHour; usd != nil {
		parts = append(parts, fmt.Sprintf("$%.2f an hour", *usd))
	}
	if c.Cost.LowerBound {
		return "at least " + strings.Join(parts, " and ")
	}
	return strings.Join(parts, " and ")
}

// searchCommand returns the rate search of the cell's set-up. It is empty for a trace, and for another tool's result.
func searchCommand(c *results.Cell) string {
	if len(c.Flags) == 0 || c.Params["trace"] != nil {
		return ""
	}
	replaced := []string{"--rate", "--requests", "--ramp-to", "--ramp", "--offline", "--search", "--search-max",
		"--stages", "--rate-series", "--title", "--target-rate", "--usd-per-hour"}
	if !c.Paced() {
		replaced = append(replaced, "--concurrency") // It would cap the open loop.
	}
	args := withoutFlags(c.Flags, replaced)
	if c.SLO == nil {
		limit := "ttft_p99=500ms"
		if c.TTFT == nil {
			limit = "e2e_p99=5s"
		}
		args = append(args, "--slo", limit)
	}
	if usd := c.Cost.Price.PerHour; usd > 0 {
		args = append(args, "--usd-per-hour", plan.Format(usd))
	}
	args = append(args, "--target-rate", plan.Format(c.Cost.TargetRate), "--search", "rate")
	return "inferbench run " + shell.Args(args...)
}

// withoutFlags takes a cell's flags, of which each is either --name=value or two words.
func withoutFlags(flags, names []string) []string {
	var kept []string
	for len(flags) > 0 {
		name, _, oneWord := strings.Cut(flags[0], "=")
		words := min(2, len(flags))
		if oneWord {
			words = 1
		}
		if !slices.Contains(names, name) {
			kept = append(kept, flags[:words]...)
		}
		flags = flags[words:]
	}
	return kept
}
