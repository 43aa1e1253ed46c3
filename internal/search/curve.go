package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The chances that the model leaves beyond each end of an estimate. Simulations set them, so that each end of an answer
// is right in 90% of searches. The lower end has further margins, and must also pass its confirmations.
const (
	lowTail  = 0.12
	highTail = 0.03
)

// An Estimate says where a capacity lies: its middle, and the ends of its interval. An open end is infinite.
type Estimate struct{ Low, Middle, High float64 }

// unbounded is the estimate of something that does not limit the load.
var unbounded = Estimate{math.Inf(1), math.Inf(1), math.Inf(1)}

// and returns the estimate for a load that must satisfy both.
func (e Estimate) and(other Estimate) Estimate {
	return Estimate{min(e.Low, other.Low), min(e.Middle, other.Middle), min(e.High, other.High)}
}

// A point is what one probe showed of one limit.
type point struct {
	load float64
	// logLikelihood scores a strain: how far the limit is used up at that load, where 1 is just at the limit.
	logLikelihood func(strain float64) float64
}

// The curves that are fitted are
//
//	strain(load) = floor + (1 − floor)·(load/capacity)^steepness
//
// The floor is the strain on an idle server. The steepness runs from that of one slot to that of a cliff.
var (
	floors      = []float64{0, 0.3, 0.6, 0.85}
	steepnesses = floats.LogSpan(make([]float64, 11), 1, 300)
)

const (
	// reach is how far beyond the loads that were probed a capacity is looked for, as a factor.
	reach = 16
	// gridSize capacities are scored at a time, on a grid that closes in on the likely ones.
	gridSize = 40
	// A capacity whose log-likelihood is this far below the best is left off the next grid.
	negligible = 10
)

// fit weighs every curve by how well it explains the points, and returns where the weight puts the capacity.
func fit(points []point) Estimate {
	from, to := math.Inf(1), math.Inf(-1)
	for _, p := range points {
		from = min(from, math.Log(p.load/reach))
		to = max(to, math.Log(p.load*reach))
	}
	grid, scores := make([]float64, gridSize), make([]float64, gridSize)
	for {
		floats.Span(grid, from, to)
		for i, logCapacity := range grid {
			scores[i] = score(points, logCapacity)
		}
		least := slices.Max(scores) - negligible
		first := slices.IndexFunc(scores, func(s float64) bool { return s >= least })
		last := gridSize - 1
		for scores[last] < least {
			last--
		}
		if last-first >= gridSize/2 || to-from < 0.01 {
			return quantiles(grid, scores)
		}
		from, to = grid[max(0, first-1)], grid[min(gridSize-1, last+1)]
	}
}

// score returns the log-likelihood of a capacity, summed over the shapes that its curve may have.
func score(points []point, logCapacity float64) float64 {
	return floats.LogSumExp(shapeScores(points, logCapacity))
}

// shapeScores returns the log-likelihood of a capacity under each shape.
func shapeScores(points []point, logCapacity float64) []float64 {
	shapes := make([]float64, len(steepnesses)*len(floors))
	for _, p := range points {
		distance := math.Log(p.load) - logCapacity
		for i, steepness := range steepnesses {
			rise := math.Exp(min(max(steepness*distance, -30), 30))
			for j, floor := range floors {
				shapes[i*len(floors)+j] += p.logLikelihood(floor + (1-floor)*rise)
			}
		}
	}
	return shapes
}

// quantiles spreads each score's weight over its step of the grid.
func quantiles(grid, scores []float64) Estimate {
	total := floats.LogSumExp(scores)
	step := grid[1] - grid[0]
	at := func(share float64) float64 {
		for i, s := range scores {
			weight := math.Exp(s - total)
			if share <= weight {
				return math.Exp(grid[i] + step*(share/weight-0.5))
			}
			share -= weight
		}
		return math.Exp(grid[len(grid)-1])
	}
	return Estimate{Low: at(lowTail), Middle: at(0.5), High: at(1 - highTail)}
}
