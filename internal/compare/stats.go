package compare

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// alpha is the chance that an unchanged table shows any significant difference.
const alpha = 0.05

// A sample is a metric's values: one list for each run, of one value for each repeat.
type sample [][]float64

// leastVariance stands in for none. Values that repeat to the last digit have been rounded.
const leastVariance = 1e-10

// A spread summarises the logarithms of a sample.
type spread struct {
	n       int
	mean    float64
	squares float64 // the sum of the squared distances from the mean
}

func spreadOf(s sample) spread {
	logs := slices.Concat(s...)
	for i, v := range logs {
		logs[i] = math.Log(v)
	}
	return spreadOfLogs(logs)
}

func spreadOfLogs(logs []float64) spread {
	return spread{n: len(logs), mean: stat.Mean(logs, nil), squares: sumOfSquares(logs)}
}

func sumOfSquares(values []float64) float64 {
	if len(values) < 2 {
		return 0
	}
	return stat.Variance(values, nil) * float64(len(values)-1)
}

// A tTest is Student's test of two samples' logarithms.
type tTest struct {
	change   float64 // of the mean logarithm
	variance float64 // of one unit of evidence: a repeat, or a run
	se       float64 // the standard error of the change
	df       float64 // the degrees of freedom
}

func newTTest(base, next spread) tTest {
	t := tTest{change: next.mean - base.mean, df: float64(base.n + next.n - 2)}
	if t.df < 1 {
		return t
	}
	t.variance = max((base.squares+next.squares)/t.df, leastVariance)
	t.se = math.Sqrt(t.variance * (1/float64(base.n) + 1/float64(next.n)))
	return t
}

func student(df float64) distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: df} }

// p is two-sided.
func (t tTest) p() float64 { return 2 * student(t.df).Survival(math.Abs(t.change)/t.se) }

// margin is half of the 95% interval.
func (t tTest) margin() float64 { return t.marginAt(alpha) }

// marginAt is the least change that is significant at that level.
func (t tTest) marginAt(level float64) float64 { return criticalT(t.df, level) * t.se }

// criticalValues remembers what criticalT found. Finding one is slow, and a table asks for the same few.
var criticalValues sync.Map

// criticalT returns the least t that is significant at that level, two-sided.
func criticalT(df, level float64) float64 {
	key := [2]float64{df, level}
	if known, ok := criticalValues.Load(key); ok {
		return known.(float64)
	}
	t := student(df).Quantile(1 - level/2)
	criticalValues.Store(key, t)
	return t
}

// repeatsFor returns how many repeats on each side would show a change of that size four times in five,
// among that many tests.
func (t tTest) repeatsFor(change float64, tests int) int {
	z := distuv.UnitNormal.Quantile(1 - alpha/2/float64(tests))
	zPower := distuv.UnitNormal.Quantile(0.8)
	ratio := (z + zPower) / change
	// The last term is Guenther's, which makes up for using the normal distribution in place of Student's.
	n := 2*t.variance*(ratio*ratio) + z*z/4
	return int(min(max(math.Ceil(n), minRepeats), 1000))
}

// holm corrects p values, in place, for how many of them there are.
func holm(ps []*float64) {
	ps = slices.Clone(ps)
	slices.SortFunc(ps, func(a, b *float64) int { return cmp.Compare(*a, *b) })
	var floor float64
	for i, p := range ps {
		floor = max(floor, min(1, *p*float64(len(ps)-i)))
		*p = floor
	}
}

// moreFailures is Fisher's exact test. It returns the chance of at least that many failures among the new requests,
// if both sides fail at the same rate.
func moreFailures(baseFailed, baseAll, newFailed, newAll int) float64 {
	failed := baseFailed + newFailed
	var p float64
	for k := newFailed; k <= min(failed, newAll); k++ {
		p += math.Exp(logChoose(newAll, k) + logChoose(baseAll, failed-k) - logChoose(newAll+baseAll, failed))
	}
	return min(1, p)
}

func logChoose(n, k int) float64 { return logFactorial(n) - logFactorial(k) - logFactorial(n-k) }

func logFactorial(n int) float64 {
	v, _ := math.Lgamma(float64(n + 1))
	return v
}
