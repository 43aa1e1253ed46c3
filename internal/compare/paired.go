package compare

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/inferbench/inferbench/internal/results"
)

// A pair holds the logarithms of a metric in two repeats that were measured in the same round.
type pair struct{ base, next float64 }

func (p pair) change() float64 { return p.next - p.base }

// pairsOf returns nothing unless each side is one cell, and the two took turns with each other.
func pairsOf(m *results.Metric, base, next []measurement) []pair {
	if len(base) != 1 || len(next) != 1 {
		return nil
	}
	was, is := base[0], next[0]
	if was.Interleaved.ID == "" || was.Interleaved != is.Interleaved {
		return nil
	}
	var pairs []pair
	for i := range min(len(was.Repeats), len(is.Repeats)) {
		baseValue, newValue := m.Of(&was.Repeats[i]), m.Of(&is.Repeats[i])
		if baseValue != nil && newValue != nil {
			pairs = append(pairs, pair{math.Log(max(*baseValue, leastValue)), math.Log(max(*newValue, leastValue))})
		}
	}
	return pairs
}

// testPairs adds the metric's change from one side of each round to the other.
func (c *Cell) testPairs(m *results.Metric, pairs []pair) {
	slices.SortFunc(pairs, func(a, b pair) int { return cmp.Compare(a.change(), b.change()) })
	n := len(pairs)
	kept := meanPair(pairs[trimmed(n) : n-trimmed(n)])
	change := &Change{
		Metric:         m.Name,
		Unit:           m.Unit,
		Base:           math.Exp(kept.base),
		New:            math.Exp(kept.next),
		Repeats:        [2]int{n, n},
		Paired:         true,
		Change:         new(math.Expm1(kept.change())),
		Verdict:        Inconclusive,
		higherIsBetter: m.Higher,
	}
	c.Metrics = append(c.Metrics, change)
	if n < minRepeats {
		change.Needed = minRepeats
		c.note(Undecided, "too few pairs of repeats, %d: at least %d are needed, and 12 are better (--repeat 12)",
			n, minRepeats)
		return
	}
	change.setTest(newTrimmedTest(pairs))

	// A server that is slow only now and then looks like a neighbour, so the user is told of either.
	whole := meanPair(pairs).change()
	hidden := whole - kept.change()
	if m.Higher {
		hidden = -hidden
	}
	if hidden > math.Log1p(noticeable) {
		c.note(Pass, "%s was much worse in a few rounds, which the test sets aside: with them it changed by %+.0f%%",
			m.Name, 100*math.Expm1(whole))
	}
}

// noticeable is how much worse the rounds that are set aside may make a metric before a note says so.
const noticeable = 0.1

// trimmed is how many of n pairs are set aside at each end. A neighbour that comes or goes within a round spoils that
// pair by far more than any change worth finding. Under 7 pairs, none can be spared.
func trimmed(n int) int { return max(0, n-3) / 4 }

func meanPair(pairs []pair) pair {
	var mean pair
	for _, p := range pairs {
		mean.base += p.base / float64(len(pairs))
		mean.next += p.next / float64(len(pairs))
	}
	return mean
}

// newTrimmedTest is Tukey and McLaughlin's test of a trimmed mean, on pairs in the order of their change.
// Its spread is that of all the pairs, with those that are set aside moved to the nearest that is kept.
func newTrimmedTest(pairs []pair) tTest {
	n, aside := len(pairs), trimmed(len(pairs))
	changes := make([]float64, n)
	for i := range changes {
		changes[i] = pairs[min(max(i, aside), n-1-aside)].change()
	}
	kept := float64(n - 2*aside)
	t := tTest{change: stat.Mean(changes[aside:n-aside], nil), df: kept - 1}
	t.se = math.Sqrt(max(sumOfSquares(changes)/t.df, leastVariance) / kept)
	t.variance = t.se * t.se * float64(n) / 2 // A pair has the variance of two repeats.
	return t
}
