package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferbench/inferbench/internal/results"
)

// MinPairs is the fewest rounds from which Gain can be worked out.
const MinPairs = minRepeats

// Gain is the paired test of positive figures that were measured in the same rounds, at least MinPairs of them.
// The new side was picked as the best of so many rivals, and the interval is widened for that choice.
func Gain(base, next []float64, rivals int) results.Gain {
	pairs := make([]pair, len(base))
	for i := range pairs {
		pairs[i] = pair{math.Log(base[i]), math.Log(next[i])}
	}
	slices.SortFunc(pairs, func(a, b pair) int { return cmp.Compare(a.change(), b.change()) })
	t := newTrimmedTest(pairs)
	margin := t.marginAt(alpha / float64(rivals))
	return results.Gain{
		Change:     math.Expm1(t.change),
		Low:        math.Expm1(t.change - margin),
		High:       math.Expm1(t.change + margin),
		Confidence: 1 - alpha,
		Rounds:     len(pairs),
	}
}
