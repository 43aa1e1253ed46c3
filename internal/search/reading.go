package search

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Curves is what the probes of some settings have shown of how each limit's strain rises with the load: by the limit's
// name, the log-weight of each shape. With it, a probe or two can place the capacity of another setting.
type Curves map[string][]float64

// mostDisfavour bounds how far other settings can speak against a shape, so that a setting's own probes can prevail.
const mostDisfavour = 7

// A Reading is a quick estimate of a capacity, to rank settings by. Unlike a search's answer, it promises nothing.
type Reading struct {
	Capacity float64
	// Error is the standard error of its logarithm.
	Error float64
}

const (
	// A reading looks so far below and above the load at which the probes change from meeting the SLO to missing it.
	readBelow, readAbove = 4, 2
	readSteps            = 120
)

// Read places the capacity from the probes so far, of which there must be one.
func (s *Search) Read(known Curves) Reading {
	e := &s.planner.evidence
	grid, c := e.readingGrid(), e.congestion()
	// holds has the chance that each load of the grid is within every limit.
	holds := slices.Repeat([]float64{1}, len(grid))
	for i := range e.limits {
		if points := e.limits[i].points(c); points != nil {
			floats.Mul(holds, chancesOfHolding(likelihoods(points, grid), known[e.limits[i].name]))
		}
	}
	if completes, _ := e.saturation.estimate(); completes != unbounded {
		applyBounds(holds, grid, completes.Low, completes.High)
	}
	if high := e.outright.high(); !math.IsInf(high, 1) {
		applyBounds(holds, grid, max(e.outright.low(), high/stride), high)
	}
	// The quartiles of a normal distribution are 1.35 standard deviations apart.
	spread := crossing(holds, grid, 0.25) - crossing(holds, grid, 0.75)
	return Reading{Capacity: math.Exp(crossing(holds, grid, 0.5)), Error: spread / 1.35}
}

// Teach returns the curves that are known once this search's probes are added.
func (s *Search) Teach(known Curves) Curves {
	e := &s.planner.evidence
	if len(e.tried()) < 2 {
		return known // Any shape goes through one point.
	}
	taught, c := Curves{}, e.congestion()
	maps.Copy(taught, known)
	for i := range e.limits {
		l := &e.limits[i]
		if !l.everBroken() || l.points(c) == nil {
			continue
		}
		weights := shapeWeights(likelihoods(l.points(c), e.readingGrid()), known[l.name])
		for j, w := range weights {
			weights[j] = math.Round(100*max(w, -mostDisfavour)) / 100
		}
		taught[l.name] = weights
	}
	return taught
}

// readingGrid returns the logarithms of the capacities to weigh.
func (e *evidence) readingGrid() []float64 {
	edge := e.slo.high()
	if math.IsInf(edge, 1) {
		edge = e.slo.low()
	}
	return floats.Span(make([]float64, readSteps), math.Log(edge/readBelow), math.Log(edge*readAbove))
}

// likelihoods returns, for each shape, the log-likelihood of each capacity of the grid.
func likelihoods(points []point, grid []float64) [][]float64 {
	all := make([][]float64, len(steepnesses)*len(floors))
	for i := range all {
		all[i] = make([]float64, len(grid))
	}
	for at, logCapacity := range grid {
		for shape, score := range shapeScores(points, logCapacity) {
			all[shape][at] = score
		}
	}
	return all
}

// shapeWeights returns each shape's log-weight, of which the highest is 0. A shape is scored at its own best capacity,
// since a sum over capacities would favour the flat curves that rule none out.
func shapeWeights(likelihoods [][]float64, known []float64) []float64 {
	weights := make([]float64, len(likelihoods))
	for shape, scores := range likelihoods {
		weights[shape] = slices.Max(scores)
	}
	if len(known) == len(weights) {
		floats.Add(weights, known)
	}
	floats.AddConst(-slices.Max(weights), weights)
	return weights
}

// chancesOfHolding returns, for each load of the grid, the chance that one limit's capacity lies above it.
func chancesOfHolding(likelihoods [][]float64, known []float64) []float64 {
	weights := shapeWeights(likelihoods, known)
	total := floats.LogSumExp(weights)
	chances := make([]float64, readSteps)
	mass := make([]float64, readSteps)
	for shape, scores := range likelihoods {
		best := slices.Max(scores)
		for at, score := range scores {
			mass[at] = math.Exp(score - best)
		}
		// A limit that is far from being broken may hold well beyond the grid.
		above := mass[readSteps-1] * readSteps
		share := math.Exp(weights[shape]-total) / (floats.Sum(mass) + above)
		for at := readSteps - 1; at >= 0; at-- {
			chances[at] += share * (above + mass[at]/2)
			above += mass[at]
		}
	}
	return chances
}

// applyBounds takes in a limit whose capacity is known only to lie between two loads.
func applyBounds(holds, grid []float64, low, high float64) {
	from, to := math.Log(min(low, high/1.01)), math.Log(high)
	for at, logLoad := range grid {
		holds[at] *= min(max((to-logLoad)/(to-from), 0), 1)
	}
}

// crossing returns the place on the grid at which a falling chance passes a level.
func crossing(chances, grid []float64, level float64) float64 {
	at := slices.IndexFunc(chances, func(chance float64) bool { return chance < level })
	switch at {
	case -1:
		return grid[len(grid)-1]
	case 0:
		return grid[0]
	}
	return grid[at] - (grid[at]-grid[at-1])*(level-chances[at])/(chances[at-1]-chances[at])
}
