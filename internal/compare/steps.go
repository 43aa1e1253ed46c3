package compare

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

const (
	// stepAlpha bounds the chance that an unchanged history shows a step. A dashboard has many histories.
	stepAlpha = 0.01
	// minStepRuns is the fewest runs that make a level, and maxStepRuns the most on each side that a step goes by.
	minStepRuns = 2
	maxStepRuns = 16
	// leastRunNoise is the least deviation between runs that is believed, as a share.
	leastRunNoise = 0.005
)

// A Step is a change of level that lasted.
type Step struct {
	// Before and After are the medians of the nearest runs on each side.
	Before, After float64
	// Runs counts the valid runs at the new level, up to the next step.
	Runs int
	// Verdict is Better or Worse.
	Verdict string
}

// stepsOf takes the means of like runs, the oldest first. It returns their steps, by the first run of the new level.
func stepsOf(means []float64, higherIsBetter bool) map[int]*Step {
	if len(means) < 2*minStepRuns {
		return nil
	}
	values := relative(means)
	starts := levelStarts(values, 0, noiseFloor(values))
	edges := slices.Concat([]int{0}, starts, []int{len(means)})
	steps := map[int]*Step{}
	for i, start := range starts {
		from, to := edges[i], edges[i+2]
		step := &Step{
			Before:  median(means[max(from, start-maxStepRuns):start]),
			After:   median(means[start:min(to, start+maxStepRuns)]),
			Runs:    to - start,
			Verdict: Worse,
		}
		if rose := step.After > step.Before; rose == higherIsBetter {
			step.Verdict = Better
		}
		if step.After != step.Before {
			steps[start] = step
		}
	}
	return steps
}

// relative returns values whose differences are shares: the logarithms, or else shares of the largest if one is 0.
func relative(means []float64) []float64 {
	least, most := slices.Min(means), slices.Max(means)
	values := make([]float64, len(means))
	for i, mean := range means {
		switch {
		case least > 0:
			values[i] = math.Log(mean)
		case most > 0:
			values[i] = mean / most
		}
	}
	return values
}

// noiseFloor returns the least variance to believe of a few runs, which may agree by luck or by rounding.
// It goes by the differences between neighbours, less the largest third, where any steps are.
func noiseFloor(values []float64) float64 {
	var variances []float64
	for i, v := range values[1:] {
		difference := v - values[i]
		variances = append(variances, difference*difference/2)
	}
	slices.Sort(variances)
	kept := variances[:len(variances)*2/3]
	return max(stat.Mean(kept, nil), leastRunNoise*leastRunNoise)
}

// levelStarts splits the values at their clearest step, and then each part again. They begin at that offset.
func levelStarts(values []float64, offset int, floor float64) []int {
	start, found := clearestStep(values, floor)
	if !found {
		return nil
	}
	return slices.Concat(
		levelStarts(values[:start], offset, floor),
		[]int{offset + start},
		levelStarts(values[start:], offset+start, floor),
	)
}

// clearestStep holds the runs before each place against those from it on. Wide windows show a small step,
// and narrow ones a step that is close to another. Bonferroni's correction allows for all that were tried.
func clearestStep(values []float64, floor float64) (start int, found bool) {
	least := 1.0
	tests := 0
	for i := minStepRuns; i+minStepRuns <= len(values); i++ {
		var afters []spread
		for _, width := range windowWidths(len(values) - i) {
			afters = append(afters, spreadOfLogs(values[i:i+width]))
		}
		for _, width := range windowWidths(i) {
			before := spreadOfLogs(values[i-width : i])
			for _, after := range afters {
				tests++
				if p := stepP(before, after, floor); p < least {
					least, start = p, i
				}
			}
		}
	}
	return start, least < stepAlpha/float64(max(tests, 1))
}

func stepP(before, after spread, floor float64) float64 {
	t := newTTest(before, after)
	t.se *= math.Sqrt(max(1, floor/t.variance))
	// Most places are nowhere near a step, and their p values would take most of the time.
	if math.Abs(t.change) < 2*t.se {
		return 1
	}
	return t.p()
}

// windowWidths doubles from the fewest runs to the most that there is room for.
func windowWidths(room int) []int {
	room = min(room, maxStepRuns)
	var widths []int
	for width := minStepRuns; width < room; width *= 2 {
		widths = append(widths, width)
	}
	return append(widths, room)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
