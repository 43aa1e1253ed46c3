package compare

import (
	"math"
	"slices"
)

// intervalDF are the degrees of freedom that a search's interval stands for. It rests on many requests.
const intervalDF = 30

// compareCapacity takes searches that are alike.
func (c *Cell) compareCapacity(base, next []search, threshold float64) {
	was, is := base[len(base)-1], next[len(next)-1]
	found, newFound := capacitiesOf(base), capacitiesOf(next)
	m := &Change{
		Metric:         "capacity",
		Unit:           is.Key,
		Base:           geometricMean(found),
		New:            geometricMean(newFound),
		Repeats:        [2]int{len(base), len(next)},
		Verdict:        Inconclusive,
		higherIsBetter: true,
	}
	c.Metrics = append(c.Metrics, m)
	if is.foundNone() {
		m.New = 0
	}
	if m.Base > 0 {
		m.Change = new(m.New/m.Base - 1)
	}

	switch {
	case found == nil && is.foundNone():
		c.note(Undecided, "neither side meets the SLO at any load, so there is no capacity to compare")
	case found == nil:
		m.Verdict = Better
	case is.foundNone():
		c.judgeLostCapacity(m, len(found), len(base))
	case len(base) == 1 && len(next) == 1:
		c.judgeBounds(m, was, is, threshold)
	case is.reachedLimit() || len(found)+len(newFound) < 3:
		c.judgeBounds(m, lastThatFound(base), is, threshold)
	default:
		m.Runs = [2]int{len(found), len(newFound)}
		m.history = capacityHistory(found, newFound, slices.Concat(base, next))
		m.atLeast = slices.ContainsFunc(base, search.reachedLimit)
	}
}

// capacitiesOf leaves out the searches that found none.
func capacitiesOf(searches []search) sample {
	var s sample
	for _, one := range searches {
		if !one.foundNone() {
			s = append(s, []float64{*one.Capacity})
		}
	}
	return s
}

func lastThatFound(searches []search) search {
	found := slices.DeleteFunc(slices.Clone(searches), search.foundNone)
	return found[len(found)-1]
}

// geometricMean is 0 for no values.
func geometricMean(s sample) float64 {
	switch len(s) {
	case 0:
		return 0
	case 1:
		return s[0][0]
	}
	return math.Exp(spreadOf(s).mean)
}

// judgeLostCapacity judges a search that met the SLO at no load, given how many of the base's runs met it.
func (c *Cell) judgeLostCapacity(m *Change, found, runs int) {
	c.LostSLO = &LostSLO{Limits: []LostLimit{}}
	if 2*found <= runs {
		c.note(Undecided, "no load meets the SLO, but none did in %d of the base's %d runs either", runs-found, runs)
		return
	}
	m.Verdict = Worse
	c.note(Regression, "the SLO was met, and is now missed at every load: the capacity fell to none")
}

// judgeBounds has one search a side to go by, so its evidence of a change is that their intervals do not overlap.
func (c *Cell) judgeBounds(m *Change, was, is search, threshold float64) {
	wasLow, wasHigh := was.bounds()
	isLow, isHigh := is.bounds()
	change := *m.Change
	switch {
	case math.Abs(change) <= threshold:
		m.Verdict = Same
	case change < 0 && isHigh <= wasLow:
		m.Verdict = Worse
		c.Outcome.worsen(Regression)
	case change > 0 && wasHigh <= isLow:
		m.Verdict = Better
	case isLarge(-change, threshold) && is.reachedLimit():
		c.note(Undecided, "the new search set no upper end, and its capacity is below the base's: "+
			"raise its limit, or lengthen its probes")
	case isLarge(-change, threshold):
		c.note(Undecided, "the capacity looks %.0f%% lower, but the two intervals overlap: longer probes narrow them",
			-100*change)
	}
}

// capacityHistory lets the searches' intervals stand in for repeats: a capacity may lie anywhere in its own.
func capacityHistory(base, next sample, searches []search) *history {
	var variance, bounded float64
	for _, s := range searches {
		low, high := s.bounds()
		if low > 0 && !math.IsInf(high, 1) {
			width := math.Log(high / low)
			variance += width * width / 12
			bounded++
		}
	}
	h := newHistory(base, next, 0)
	h.dfRepeats = intervalDF
	h.setRepeatNoise(variance/max(bounded, 1), [2]float64{float64(len(base)), float64(len(next))})
	return h
}
