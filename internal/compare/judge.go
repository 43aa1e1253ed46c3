package compare

import (
	"cmp"
	"math"

	"github.com/inferbench/inferbench/internal/results"
)

// minRepeats is the fewest repeats on each side whose spread says anything.
const minRepeats = 3

// testMetric adds the metric's change, with a p value if there are enough repeats.
func (c *Cell) testMetric(m *results.Metric, base, next []measurement) {
	baseSample, newSample := sampleOf(m, base), sampleOf(m, next)
	if baseSample == nil || newSample == nil {
		c.note(Undecided, "one side or both have no %s", m.Name)
		return
	}
	was, is := spreadOf(baseSample), spreadOf(newSample)
	test := newTTest(was, is)
	change := &Change{
		Metric:         m.Name,
		Unit:           m.Unit,
		Base:           math.Exp(was.mean),
		New:            math.Exp(is.mean),
		Repeats:        [2]int{was.n, is.n},
		Change:         new(math.Expm1(test.change)),
		Verdict:        Inconclusive,
		higherIsBetter: m.Higher,
		test:           test,
	}
	c.Metrics = append(c.Metrics, change)

	// A long history shows the noise by itself, so one new value can be held against it.
	if was.n < minRepeats || was.n+is.n < 2*minRepeats {
		change.Needed = minRepeats
		c.note(Undecided, "too few repeats, %d and %d: at least %d a side are needed, and 5 are better (--repeat 5)",
			was.n, is.n, minRepeats)
		return
	}
	change.P = new(test.p())
	change.Within = &[2]float64{math.Expm1(test.change - test.margin()), math.Expm1(test.change + test.margin())}
}

func sampleOf(m *results.Metric, all []measurement) sample {
	var s sample
	for _, one := range all {
		values := one.Samples(m)
		for i := range values {
			values[i] = max(values[i], 1e-6) // Goodput can be 0, which has no logarithm.
		}
		if values != nil {
			s = append(s, values)
		}
	}
	return s
}

// testErrorRate adds the error rate if it rose. It tests single requests rather than repeats,
// since a run with no failure has no spread to go by.
func (c *Cell) testErrorRate(base, next []measurement) {
	baseFailed, baseAll := countRequests(base)
	newFailed, newAll := countRequests(next)
	was := 100 * float64(baseFailed) / float64(baseAll)
	is := 100 * float64(newFailed) / float64(newAll)
	if is > was { // A side with no requests has a rate of NaN, which fails this too.
		c.Metrics = append(c.Metrics, &Change{
			Metric:  results.ErrorRate,
			Unit:    "%",
			Base:    was,
			New:     is,
			Verdict: Inconclusive,
			P:       new(moreFailures(baseFailed, baseAll, newFailed, newAll)),
		})
	}
}

func countRequests(measurements []measurement) (failed, all int) {
	for _, m := range measurements {
		failed += m.Requests.Failed
		all += m.Requests.Failed + m.Requests.OK
	}
	return failed, all
}

// decide corrects the p values for their number, and then gives each metric its verdict and the whole its outcome.
func (c *Comparison) decide() {
	var ps []*float64
	compared := false
	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			compared = true
			if m.P != nil {
				ps = append(ps, m.P)
			}
		}
	}
	holm(ps)

	for _, cell := range c.Cells {
		for _, m := range cell.Metrics {
			switch {
			case m.P == nil: // It was not tested, and keeps the verdict that it has.
			case m.Metric == results.ErrorRate:
				cell.judgeErrorRate(m)
			default:
				cell.judgeMetric(m, c.Threshold, len(ps))
			}
		}
		c.Outcome.worsen(cell.Outcome)
	}
	if !compared {
		c.Outcome.worsen(Undecided)
	}
}

func (c *Cell) judgeErrorRate(m *Change) {
	if *m.P < alpha {
		m.Verdict = Worse
		c.Outcome.worsen(Regression)
		return
	}
	outcome := Undecided
	// Where a server always fails a little, a rise of under one point is to be expected.
	if m.Base > 0 && m.New-m.Base < 1 {
		outcome = Pass
	}
	c.note(outcome, "the error rate rose from %.3g%% to %.3g%%, which may be chance", m.Base, m.New)
}

func (c *Cell) judgeMetric(m *Change, threshold float64, tests int) {
	significant := *m.P < alpha
	size := math.Abs(*m.Change)
	fell := *m.Change < 0
	worse := fell == m.higherIsBetter
	surelySmall := m.Within[0] >= -threshold && m.Within[1] <= threshold
	switch {
	case significant && size > threshold && worse:
		m.Verdict = Worse
		c.Outcome.worsen(Regression)
	case significant && size > threshold:
		m.Verdict = Better
	case significant || surelySmall:
		m.Verdict = Same
	default:
		m.Needed = repeatsNeeded(m, threshold, tests)
		if worse && isLarge(size, threshold) {
			c.note(Undecided, "%s looks %.0f%% worse, but is too noisy to tell: about %d repeats a side are needed",
				m.Metric, 100*size, m.Needed)
		}
	}
}

// isLarge reports whether a loss is too large to pass in silence, even where noise could explain it.
func isLarge(loss, threshold float64) bool { return loss > max(2*threshold, 0.1) }

// repeatsNeeded returns how many repeats on each side would show the change that was seen, or the threshold
// if that is larger. It is always more than the smaller side has.
func repeatsNeeded(m *Change, threshold float64, tests int) int {
	least := math.Log1p(cmp.Or(threshold, 0.01)) // No number of repeats shows a change of 0.
	needed := m.test.repeatsFor(max(math.Abs(m.test.change), least), tests)
	return max(needed, min(m.Repeats[0], m.Repeats[1])+1)
}
