package compare

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// usualDrift is the deviation between whole runs that is allowed for, until a table shows that its own is
// larger or smaller. Two or three runs can agree by luck.
const usualDrift = 0.05

// luck is how often a few runs may agree so well that the ceiling on their drift is too low. It need not be rare:
// a false finding then still takes a new run that is far off.
const luck = 0.25

// A history is one metric's evidence where a side has several runs. A run's repeats share its night's conditions,
// so more of them do not average those out, and the run is the unit of evidence.
type history struct {
	change float64
	runs   [2]int
	// between is the variance of a run's mean as it was seen, and explained is the part that repeats account for.
	between, explained float64
	// fromRepeats is the variance that repeats give the change, and dfRepeats the degrees of freedom behind it.
	fromRepeats, dfRepeats float64
}

// newHistory takes the degrees of freedom that were spent on evening out the repeats, if any.
func newHistory(base, next sample, spent int) *history {
	h := &history{runs: [2]int{len(base), len(next)}, dfRepeats: -float64(spent)}
	var squaresWithin, squaresBetween float64
	var levels, inverseRepeats [2]float64
	for side, s := range []sample{base, next} {
		var means []float64
		for _, run := range s {
			repeats := spreadOf(sample{run})
			means = append(means, repeats.mean)
			squaresWithin += repeats.squares
			h.dfRepeats += float64(repeats.n - 1)
			inverseRepeats[side] += 1 / float64(repeats.n)
		}
		levels[side] = stat.Mean(means, nil)
		squaresBetween += sumOfSquares(means)
	}
	h.change = levels[1] - levels[0]
	h.between = squaresBetween / h.df()
	h.setRepeatNoise(squaresWithin/max(h.dfRepeats, 1), inverseRepeats)
	return h
}

// setRepeatNoise takes the variance of one repeat, and each side's sum over its runs of 1 ÷ their repeats.
func (h *history) setRepeatNoise(variance float64, inverseRepeats [2]float64) {
	for side, runs := range h.runs {
		n := float64(runs)
		ofOneRun := variance * inverseRepeats[side] / n
		h.explained += ofOneRun * (n - 1) / h.df()
		h.fromRepeats += ofOneRun / n
	}
}

func (h *history) df() float64 { return float64(h.runs[0] + h.runs[1] - 2) }

// testWith tests the change, given the least variance between whole runs that is to be believed.
func (h *history) testWith(drift, df float64) tTest {
	drift = max(drift, h.between-h.explained, leastVariance)
	fromRuns := drift * (1/float64(h.runs[0]) + 1/float64(h.runs[1]))
	return tTest{change: h.change, variance: drift + h.explained, se: math.Sqrt(fromRuns + h.fromRepeats), df: df}
}

// test returns the keener of two tests at that level, and how many it chose from.
//
// The first is Student's, on the runs' means. It assumes nothing of the drift, but with two or three runs it would
// let a tenfold loss pass. The second takes the table's ceiling on the drift as known, and so has the repeats'
// degrees of freedom.
func (h *history) test(ceiling, level float64) (t tTest, tried float64) {
	byRuns := h.testWith(0, h.df())
	if h.dfRepeats == 0 {
		return byRuns, 1
	}
	byRepeats := h.testWith(ceiling, h.dfRepeats)
	if byRepeats.marginAt(level) < byRuns.marginAt(level) {
		return byRepeats, 2
	}
	return byRuns, 2
}

// driftCeiling returns a variance between whole runs that the table's own is unlikely to exceed.
func driftCeiling(histories []*history) float64 {
	var seen, doubt, n float64
	df := math.Inf(1)
	for _, h := range histories {
		if h.dfRepeats > 0 {
			seen += h.between - h.explained
			doubt += 2 * h.explained * h.explained / h.df()
			df = min(df, h.df())
			n++
		}
	}
	if n == 0 {
		return usualDrift * usualDrift
	}
	seen = max(seen, 0) / n
	// The repeats' noise may hide some drift. And all of a night's cells may drift together,
	// so a larger table gives no more degrees of freedom.
	hidden := 2 * math.Sqrt(doubt) / n
	bound := (seen + hidden) * df / distuv.ChiSquared{K: df}.Quantile(luck)
	return min(bound, max(seen, usualDrift*usualDrift))
}

// testHistories tests the changes that rest on several runs. They wait until now, since they share what they show of
// the drift.
func testHistories(changes []*Change) {
	var histories []*history
	for _, m := range changes {
		if m.history != nil {
			histories = append(histories, m.history)
		}
	}
	ceiling := driftCeiling(histories)
	for _, m := range changes {
		if m.history == nil {
			continue
		}
		test, tried := m.history.test(ceiling, alpha/float64(len(changes)))
		m.setTest(test)
		*m.P = min(1, *m.P*tried)
	}
}

// runsNeeded returns how many runs on each side would show a change of that size, at the drift that was seen.
func (h *history) runsNeeded(change float64, tests int) int {
	needed := h.testWith(0, h.df()).repeatsFor(change, 2*tests)
	return max(needed, min(h.runs[0], h.runs[1])+1)
}
