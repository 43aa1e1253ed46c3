package compare

import (
	"math"
	"slices"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/results"
)

// A search is one run's search. Its probe is the one that showed its capacity, or else its last,
// and has no cell if the run holds neither.
type search struct {
	results.Search
	probe measurement
	// loose is set for an early search that is held against a later one.
	loose bool
}

// early reports whether release 0c73809 ran the search. It took each probe at its word, and stored no interval.
func (s search) early() bool { return s.Interval == nil }

// earlyError is the factor by which an early search's bracket may miss the true capacity.
const earlyError = 1.3

func newSearch(r archive.Run, result results.Search) search {
	s := search{Search: result, probe: measurement{run: r}}
	id := s.Cell
	if id == "" && len(s.Probes) > 0 {
		id = s.Probes[len(s.Probes)-1]
	}
	if i := slices.IndexFunc(r.Cells, func(c results.Cell) bool { return c.ID == id }); i >= 0 {
		s.probe.Cell = &r.Cells[i]
	}
	return s
}

// bounds returns what the search leaves open for the true capacity. The upper one may be infinite.
func (s search) bounds() (low, high float64) {
	high = math.Inf(1)
	if s.Above != nil {
		high = *s.Above
	}
	if s.Capacity != nil {
		low = *s.Capacity
	}
	switch {
	case s.loose:
		return low / earlyError, high * earlyError
	case s.early():
		return low, high
	case s.Interval.High != nil:
		high = max(high, *s.Interval.High) // A whole number's interval includes its upper end, and Above is past it.
	}
	return s.Interval.Low, high
}

func (s search) foundNone() bool    { return s.Capacity == nil || *s.Capacity <= 0 }
func (s search) reachedLimit() bool { return s.Above == nil }

// searchesOf returns each search's runs by its matchID, the oldest first, and the IDs of the current ones in order.
func (o Options) searchesOf(runs []archive.Run) (current []string, all map[string][]search) {
	all = map[string][]search{}
	for _, r := range runs {
		matchID := o.matcher(r)
		for _, result := range r.Searches {
			id := matchID(result.ID, result.Params)
			all[id] = append(all[id], newSearch(r, result))
		}
	}
	for _, r := range archive.Current(runs) {
		matchID := o.matcher(r)
		for _, result := range r.Searches {
			if id := matchID(result.ID, result.Params); !slices.Contains(current, id) {
				current = append(current, id)
			}
		}
	}
	return current, all
}

// compareSearches returns the new side's searches, and then those that only the base has.
func (o Options) compareSearches(baseRuns, newRuns []archive.Run) []*Cell {
	baseIDs, base := o.searchesOf(baseRuns)
	newIDs, next := o.searchesOf(newRuns)
	var cells []*Cell
	var added []measurement
	for _, id := range newIDs {
		cells = append(cells, o.compareSearch(base[id], next[id]))
		if base[id] == nil {
			added = append(added, next[id][0].asCell())
		}
	}
	for _, id := range baseIDs {
		if next[id] == nil {
			was := base[id][len(base[id])-1]
			cell := newCell(was.Name, was.Params)
			cell.note(Undecided, "the new run lacks this search%s", o.nearestHint(was.asCell(), added))
			cells = append(cells, cell)
		}
	}
	return cells
}

// asCell has only the search's parameters.
func (s search) asCell() measurement {
	return measurement{Cell: &results.Cell{Params: s.Params}, run: s.probe.run}
}

func (o Options) compareSearch(base, next []search) *Cell {
	latest := next[len(next)-1]
	c := newCell(latest.Name, latest.Params)
	for _, s := range next {
		if s.Problem != "" {
			c.note(Invalid, "the new search failed: %s", s.Problem)
		} else if why := o.whySearchUnlike(s, latest); why != "" {
			c.note(Undecided, "the new runs are unlike each other: %s", why)
		}
	}
	if base == nil {
		c.note(Pass, "the base lacks this search, so it was not compared")
	}
	if base == nil || c.Outcome != Pass {
		return c
	}

	like := slices.DeleteFunc(slices.Clone(base), func(s search) bool { return o.whySearchUnlike(s, latest) != "" })
	if len(like) == 0 {
		c.note(Undecided, "not compared: %s", o.whySearchUnlike(base[len(base)-1], latest))
		return c
	}
	if unlike := len(base) - len(like); unlike > 0 {
		c.note(Pass, "%d of its %d past runs were invalid or unlike it, and were left out", unlike, len(base))
	}
	like, next = c.reconcileReleases(like, next)
	c.compareCapacity(like[max(0, len(like)-o.Last):], next, o.Threshold)
	return c
}

// reconcileReleases keeps an upgrade from passing for a loss. A capacity is now the lower end of an interval, and so
// lies below what an early search says of the same server.
func (c *Cell) reconcileReleases(base, next []search) (keptBase, keptNext []search) {
	was, is := base[len(base)-1], next[len(next)-1]
	other := func(s search) bool { return s.early() != is.early() }
	keptBase = slices.DeleteFunc(slices.Clone(base), other)
	keptNext = slices.DeleteFunc(slices.Clone(next), other)
	if len(keptBase) == 0 {
		c.note(Pass, "one side was searched by the first release, whose capacities were often too high, "+
			"so only a large change can be shown: search both with one release")
		was.loose, is.loose = was.early(), is.early()
		return []search{was}, []search{is}
	}
	if n := len(base) + len(next) - len(keptBase) - len(keptNext); n > 0 {
		c.note(Pass, "%d of its runs were searched by another release, and were left out", n)
	}
	return keptBase, keptNext
}

// whySearchUnlike says why a base's search cannot be held against the new one. It is empty if it can.
func (o Options) whySearchUnlike(was, is search) string {
	switch {
	case was.Problem != "":
		return "it failed in the base"
	case was.LoadUnit() != is.LoadUnit():
		return "the capacity was in " + was.LoadUnit() + ", and is in " + is.LoadUnit()
	case was.probe.Cell == nil || is.probe.Cell == nil:
		return ""
	case !sameLimits(was.probe.SLO.Asked(), is.probe.SLO.Asked()):
		return "the two searches had different SLOs"
	}
	// A probe that overloads the server may be invalid, and its search none the worse for that.
	probe := *was.probe.Cell
	probe.Verdict = ""
	return o.whyUnlike(measurement{Cell: &probe, run: was.probe.run}, is.probe)
}
