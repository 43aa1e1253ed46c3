package compare

import (
	"math"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/results"
)

// A search is a search's result, and the probe that confirmed its capacity. The probe has no cell if none did.
type search struct {
	results.Search
	probe measurement
}

// searchesOf returns the latest of each search by its matchID, and those IDs in order.
func (o Options) searchesOf(runs []archive.Run) ([]string, map[string]search) {
	var ids []string
	latest := map[string]search{}
	for _, r := range runs {
		for _, result := range r.Searches {
			s := search{Search: result}
			for i, c := range r.Cells {
				if c.ID == s.Cell {
					s.probe = measurement{&r.Cells[i], r}
				}
			}
			id := o.matchID(s.Params)
			if _, seen := latest[id]; !seen {
				ids = append(ids, id)
			}
			latest[id] = s
		}
	}
	return ids, latest
}

// compareSearches compares the capacities of the base's last run with the new ones.
func (o Options) compareSearches(baseRuns, newRuns []archive.Run) []*Cell {
	ids, base := o.searchesOf(baseRuns[len(baseRuns)-1:])
	_, next := o.searchesOf(newRuns)
	var cells []*Cell
	for _, id := range ids {
		cells = append(cells, o.compareSearch(base[id], next[id]))
	}
	return cells
}

// compareSearch takes the zero value for a search that the new runs lack.
func (o Options) compareSearch(was, is search) *Cell {
	c := newCell(was.Name, was.Params)
	unlike := ""
	if was.probe.Cell != nil && is.probe.Cell != nil {
		unlike = o.whyUnlike(was.probe, is.probe)
	}
	switch {
	case is.Problem != "":
		c.note(Invalid, "the new search failed: %s", is.Problem)
	case is.Key == "" || was.Capacity == nil:
		c.note(Undecided, "one side has no capacity to compare")
	case unlike != "":
		c.note(Undecided, "not compared: %s", unlike)
	default:
		c.judgeCapacity(was.Search, is.Search, o.Threshold)
	}
	return c
}

// judgeCapacity has no repeats to go by, so its evidence of a change is that the two brackets do not overlap.
func (c *Cell) judgeCapacity(was, is results.Search, threshold float64) {
	m := &Change{Metric: "capacity", Unit: was.Key, Base: *was.Capacity, Repeats: [2]int{1, 1}, Verdict: Inconclusive}
	if is.Capacity != nil {
		m.New = *is.Capacity
	}
	change := m.New/m.Base - 1
	m.Change = &change
	c.Metrics = append(c.Metrics, m)
	switch {
	case math.Abs(change) <= threshold:
		m.Verdict = Same
	case is.Above != nil && *is.Above <= m.Base:
		m.Verdict = Worse
		c.Outcome.worsen(Regression)
	case was.Above != nil && *was.Above <= m.New:
		m.Verdict = Better
	case isLarge(-change, threshold):
		c.note(Undecided, "the capacity looks %.0f%% lower, but the two brackets overlap", -100*change)
	}
}
