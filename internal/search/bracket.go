package search

import (
	"math"
	"slices"
	"strconv"
)

const (
	// A search moves by this factor until one load has met the SLO and another has missed it.
	stride = 4
	// It then halves the bracket until the ends are this close.
	precision = 0.05
	// Past this many probes a search settles for its bracket, and only confirms.
	maxProbes = 24
	// Most servers meet an SLO up to about this share of what they can complete.
	nearSaturation = 0.85
)

// A bracket closes in on the highest load that meets an SLO.
type bracket struct {
	whole       bool // Loads are whole numbers.
	start, most float64

	met, missed []float64
	// saturation is the highest rate that the server completed while it was overloaded.
	saturation float64
}

func (b *bracket) probes() int { return len(b.met) + len(b.missed) }

func (b *bracket) add(load float64, met bool, completed float64) {
	if met {
		b.met = append(b.met, load)
	} else {
		b.missed = append(b.missed, load)
	}
	b.saturation = max(b.saturation, b.round(completed))
}

// confirmed reports whether a load has met the SLO twice.
func (b *bracket) confirmed(load float64) bool {
	first := slices.Index(b.met, load)
	return first >= 0 && slices.Contains(b.met[first+1:], load)
}

func (b *bracket) lowestMiss() float64 {
	if len(b.missed) == 0 {
		return math.Inf(1)
	}
	return slices.Min(b.missed)
}

// low is the highest load that met the SLO and lies below all that missed it, or 0.
func (b *bracket) low() float64 {
	var low float64
	for _, load := range b.met {
		if load < b.lowestMiss() {
			low = max(low, load)
		}
	}
	return low
}

// high is the lowest load known to be too much. A short probe can pass at a rate that the server cannot keep up,
// so what the server completed under overload counts too, unless it has been seen to do better.
func (b *bracket) high() float64 {
	if b.saturation > b.low() {
		return min(b.lowestMiss(), b.saturation)
	}
	return b.lowestMiss()
}

// next returns the load to try, if there is one.
func (b *bracket) next() (float64, bool) {
	if b.probes() == 0 {
		return min(b.start, b.most), true
	}
	low, high := b.low(), b.high()
	load := b.between(low, high)
	if low < load && load < high && b.probes() < maxProbes {
		return load, true
	}
	return low, low > 0 && !b.confirmed(low)
}

// between returns the load that would narrow the bracket best, or 0 where it is narrow enough.
func (b *bracket) between(low, high float64) float64 {
	untried := high == b.saturation && !slices.Contains(b.missed, high)
	slowestUseful := min(b.start, 1) / stride / stride // A slower probe would hold hardly a request.
	switch {
	case math.IsInf(high, 1):
		return min(b.round(low*stride), b.most)
	case untried && low < b.round(high*nearSaturation):
		return b.round(high * nearSaturation)
	case low == 0 && b.whole:
		return max(1, b.round(high/stride))
	case low == 0 && high > slowestUseful:
		return b.round(high / stride)
	case high > low*(1+precision):
		return b.round(math.Sqrt(low * high))
	}
	return 0
}

// round keeps a rate to three digits.
func (b *bracket) round(load float64) float64 {
	if b.whole {
		return math.Round(load)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(load, 'g', 3, 64), 64)
	return rounded
}
