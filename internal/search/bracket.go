package search

import (
	"math"
	"slices"
	"strconv"
)

const (
	// A search moves by this factor until one load has met the SLO and another has missed it.
	stride = 4
	// Two loads that are this close are not worth telling apart.
	precision = 0.05
)

// A bracket holds the loads that passed a test and those that failed it, taking each result at its word.
type bracket struct{ met, missed []float64 }

func (b *bracket) add(load float64, met bool) {
	if met {
		b.met = append(b.met, load)
	} else {
		b.missed = append(b.missed, load)
	}
}

// passes counts the times that a load passed.
func (b *bracket) passes(load float64) int {
	var count int
	for _, met := range b.met {
		if met == load {
			count++
		}
	}
	return count
}

// high is the lowest load that failed, or infinity.
func (b *bracket) high() float64 {
	if len(b.missed) == 0 {
		return math.Inf(1)
	}
	return slices.Min(b.missed)
}

// low is the highest load that passed and lies below all that failed, or 0.
func (b *bracket) low() float64 { return b.highestMet(math.Nextafter(b.high(), 0), 1) }

// highestMet is the highest load up to a limit that passed so many times, or 0.
func (b *bracket) highestMet(limit float64, times int) float64 {
	var highest float64
	for _, load := range b.met {
		if load <= limit && b.passes(load) >= times {
			highest = max(highest, load)
		}
	}
	return highest
}

// A scale holds the loads that a search may try.
type scale struct {
	whole       bool // Loads are whole numbers.
	least, most float64
}

// floor returns the highest load of the scale that is at most the given one, or else the scale's least.
// A rate has three digits.
func (s scale) floor(load float64) float64 {
	if load >= s.most {
		return s.most
	}
	return s.round(max(load, s.least), math.Floor)
}

// round keeps a load to the scale's digits, in the direction that toWhole takes.
func (s scale) round(load float64, toWhole func(float64) float64) float64 {
	if s.whole {
		return toWhole(load)
	}
	digit := math.Pow(10, math.Floor(math.Log10(load))-2)
	steps := math.Round(load/digit*1e6) / 1e6 // A load that has three digits already must stay as it is.
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(toWhole(steps)*digit, 'g', 3, 64), 64)
	return rounded
}
