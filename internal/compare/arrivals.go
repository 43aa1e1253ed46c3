package compare

import (
	"math"
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
)

// Each repeat of an open loop has arrivals of its own, and a burst in them slows that repeat in every run of the
// seed. That is no noise between the runs, and taken for noise it would hide a change.

// sameRate is how closely two offered rates agree where the arrivals are the same.
const sameRate = 1e-3

// shareArrivals reports whether the repeats differ in their arrivals, while each has the same ones in all the runs.
func shareArrivals(runs []measurement) bool {
	sameArrivals := func(a, b measure.Figures) bool {
		was, is := a.Load.OfferedRate, b.Load.OfferedRate
		return was != nil && is != nil && math.Abs(*is-*was) <= sameRate**was
	}
	first := runs[0].Repeats
	for _, m := range runs[1:] {
		if !slices.EqualFunc(first, m.Repeats, sameArrivals) {
			return false
		}
	}
	return slices.ContainsFunc(first, func(f measure.Figures) bool { return !sameArrivals(first[0], f) })
}

// withoutArrivals takes from each repeat what it has in common with the same repeat of the other runs. Every run keeps
// its mean. It reports false if a run lacks the value of some repeat.
func withoutArrivals(base, next sample) (evenBase, evenNext sample, ok bool) {
	runs := slices.Concat(base, next)
	effects := make([]float64, len(runs[0]))
	for _, run := range runs {
		if len(run) != len(effects) {
			return nil, nil, false
		}
		mean := spreadOf(sample{run}).mean
		for i, v := range run {
			effects[i] += (math.Log(v) - mean) / float64(len(runs))
		}
	}
	for i, run := range runs {
		runs[i] = make([]float64, len(run))
		for j, v := range run {
			runs[i][j] = v / math.Exp(effects[j])
		}
	}
	return runs[:len(base)], runs[len(base):], true
}

// shareOfPairs is the part of a metric's chance of a false finding that the test of pairs gets. It is small, so that
// the usual test stays nearly as keen where the arrivals make no difference.
const shareOfPairs = 0.2

// setKeenerTest chooses between the usual test of one run a side and that of its repeats as pairs, which has half
// the degrees of freedom. The p value pays for the choice.
func (m *Change) setKeenerTest(usual, paired tTest) {
	const level = alpha / 10 // about that of one metric in a small table
	test, share := usual, 1-shareOfPairs
	if paired.marginAt(level*shareOfPairs) < usual.marginAt(level*share) {
		test, share = paired, shareOfPairs
	}
	m.setTest(test)
	*m.P = min(1, *m.P/share)
}

// newPairedTest takes one run a side, without the effects of their arrivals.
func newPairedTest(base, next spread) tTest {
	t := newTTest(base, next)
	t.df /= 2
	t.variance *= 2
	t.se *= math.Sqrt2
	return t
}
