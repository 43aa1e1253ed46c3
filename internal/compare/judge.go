package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/results"
)

// minRepeats is the fewest repeats on each side whose spread says anything.
const minRepeats = 3

// leastValue stands in for a goodput of 0, which has no logarithm.
const leastValue = 1e-6

// testMetric adds the metric's change, with a p value if there are enough repeats.
func (c *Cell) testMetric(m *results.Metric, base, next []measurement) {
	if pairs := pairsOf(m, base, next); pairs != nil {
		c.testPairs(m, pairs)
		return
	}
	baseSample, newSample := sampleOf(m, base), sampleOf(m, next)
	if baseSample == nil || newSample == nil {
		c.noteLacking(m.Name)
		return
	}
	was, is := spreadOf(baseSample), spreadOf(newSample)
	change := &Change{
		Metric:         m.Name,
		Unit:           m.Unit,
		Base:           math.Exp(meanOfRuns(baseSample)),
		New:            math.Exp(meanOfRuns(newSample)),
		Repeats:        [2]int{was.n, is.n},
		Verdict:        Inconclusive,
		higherIsBetter: m.Higher,
	}
	change.Change = new(change.New/change.Base - 1)
	c.Metrics = append(c.Metrics, change)

	evenBase, evenNew, shared := withoutArrivals(baseSample, newSample)
	shared = shared && shareArrivals(slices.Concat(base, next))

	switch {
	// A long history shows the noise by itself, so one new value can be held against it.
	case was.n < minRepeats || was.n+is.n < 2*minRepeats:
		change.Needed = minRepeats
		c.note(Undecided, "too few repeats, %d and %d: at least %d a side are needed, and 5 are better (--repeat 5)",
			was.n, is.n, minRepeats)
	case len(baseSample) > 1 || len(newSample) > 1:
		change.Runs = [2]int{len(baseSample), len(newSample)}
		change.history = newHistory(baseSample, newSample, 0)
		if shared {
			change.history = newHistory(evenBase, evenNew, len(evenBase[0])-1)
		}
	case shared:
		change.setKeenerTest(newTTest(was, is), newPairedTest(spreadOf(evenBase), spreadOf(evenNew)))
	default:
		change.setTest(newTTest(was, is))
	}
}

func (c *Cell) noteLacking(name string) {
	if strings.HasPrefix(name, results.JudgedPrefix) {
		c.note(Undecided, "one side has no %s: run both with the same --slo", name)
		return
	}
	c.note(Undecided, "one side or both have no %s", name)
}

func (m *Change) setTest(t tTest) {
	m.test = t
	m.P = new(t.p())
	m.Within = &[2]float64{math.Expm1(t.change - t.margin()), math.Expm1(t.change + t.margin())}
}

// meanOfRuns returns the mean logarithm, with the same weight for each run.
func meanOfRuns(s sample) float64 {
	var sum float64
	for _, run := range s {
		sum += spreadOf(sample{run}).mean
	}
	return sum / float64(len(s))
}

func sampleOf(m *results.Metric, all []measurement) sample {
	var s sample
	for _, one := range all {
		values := one.Samples(m)
		for i := range values {
			values[i] = max(values[i], leastValue)
		}
		if values != nil {
			s = append(s, values)
		}
	}
	return s
}

// decide corrects the p values for their number, and then gives each metric its verdict and the whole its outcome.
func (c *Comparison) decide() {
	var changes []*Change
	for _, cell := range c.Cells {
		changes = append(changes, cell.Metrics...)
	}
	testHistories(changes)
	tests := correct(changes)

	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			switch {
			case m.P == nil: // It was not tested, and keeps the verdict that it has.
			case m.Metric == results.ErrorRate:
				cell.judgeErrorRate(m)
			default:
				cell.judgeMetric(m, c.Threshold, tests)
			}
		}
		c.Outcome.worsen(cell.Outcome)
		if cell.LostSLO != nil {
			c.LostSLOs++
		}
	}
	c.decideQuality()
	if len(changes) == 0 {
		c.Outcome.worsen(Undecided)
	}
}

// The shares of alpha in a table that gates an SLO's figures too. Losses in the other metrics keep the half that a
// two-sided test gives them, so that an SLO makes them no harder to find. Gains give up most of theirs.
const (
	shareOfLosses    = 0.5
	shareOfSLOLosses = 0.3
	shareOfGains     = 0.1 // in each of the two groups
)

// correct adjusts the p values, so that the whole table has a chance of alpha of any false finding.
// It returns how many there are.
func correct(changes []*Change) int {
	tested := slices.DeleteFunc(slices.Clone(changes), func(m *Change) bool { return m.P == nil })
	var usual, judged []*float64
	for _, m := range tested {
		if m.isJudged() {
			judged = append(judged, m.P)
		} else {
			usual = append(usual, m.P)
		}
	}
	holm(usual)
	holm(judged)
	if usual == nil || judged == nil {
		return len(tested)
	}
	for _, m := range tested {
		share := shareOfLosses
		switch {
		case !m.isLoss():
			share = shareOfGains
		case m.isJudged():
			share = shareOfSLOLosses
		}
		*m.P = min(1, *m.P/2/share)
	}
	return len(tested)
}

func (m *Change) isLoss() bool {
	fell := m.New < m.Base
	return fell == m.higherIsBetter
}

func (c *Cell) judgeMetric(m *Change, threshold float64, tests int) {
	significant := *m.P < alpha
	size := math.Abs(*m.Change)
	// A limit that is now missed matters, however small the change that crossed it.
	matters := size > threshold || m.isLoss() && c.lost(m)
	surelySmall := m.Within[0] >= -threshold && m.Within[1] <= threshold
	switch {
	case significant && matters && m.isLoss():
		m.Verdict = Worse
		c.Outcome.worsen(Regression)
	case m.atLeast && matters && !m.isLoss():
		c.note(Pass, "a search of the base stopped at its limit, so a higher capacity shows no gain")
	case significant && matters:
		m.Verdict = Better
	case significant || surelySmall:
		m.Verdict = Same
	default:
		advice := m.setNeeded(threshold, tests)
		if m.isLoss() && isLarge(size, threshold) {
			c.note(Undecided, "%s looks %.0f%% worse, but is too noisy to tell: %s", m.Metric, 100*size, advice)
		}
	}
}

// isLarge reports whether a loss is too large to pass in silence, even where noise could explain it.
func isLarge(loss, threshold float64) bool { return loss > max(2*threshold, 0.1) }

// setNeeded works out how much evidence would show the change that was seen, or the threshold if that is larger,
// and returns that in words. It is always more than the smaller side has.
func (m *Change) setNeeded(threshold float64, tests int) string {
	least := math.Log1p(cmp.Or(threshold, 0.01)) // No number of repeats shows a change of 0.
	change := max(math.Abs(m.test.change), least)
	if m.history != nil {
		m.RunsNeeded = m.history.runsNeeded(change, tests)
		return fmt.Sprintf("whole runs may differ that much, so about %d runs a side are needed", m.RunsNeeded)
	}
	m.Needed = max(m.test.repeatsFor(change, tests), min(m.Repeats[0], m.Repeats[1])+1)
	return fmt.Sprintf("about %d repeats a side are needed", m.Needed)
}
