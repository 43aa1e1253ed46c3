package pace

import (
	"math"
	"math/rand/v2"
)

// Apportion divides a total among classes, whose shares add up to 1. Each class first gets one arrival, and the
// rest follow the shares as nearly as whole numbers can (Sainte-Laguë's method). A larger total never takes an
// arrival from a class.
//
// An arrival uses up its class's size, except that the last takes only what is left. Nil sizes are all 1.
func Apportion(total int, shares []float64, sizes []int) []int {
	size := func(class int) int {
		if sizes == nil {
			return 1
		}
		return sizes[class]
	}
	var mean, slack float64
	for class, share := range shares {
		mean += share * float64(size(class))
		slack += float64(size(class))
	}
	// So many arrivals surely fit, and only the few after them need to be dealt one by one.
	surely := (float64(total) - slack) / mean
	parts := make([]int, len(shares))
	left := total
	for class, share := range shares {
		parts[class] = min(left, max(1, int(math.Round(surely*share)))*size(class))
		left -= parts[class]
	}
	for left > 0 {
		next, soonest := 0, math.Inf(1)
		for class, share := range shares {
			due := (float64(parts[class]/size(class)) + 0.5) / share
			if due < soonest {
				next, soonest = class, due
			}
		}
		taken := min(left, size(next))
		parts[next] += taken
		left -= taken
	}
	return parts
}

// dealtAtOnce is how many arrivals are shuffled together.
const dealtAtOnce = 100

// A Deal gives each arrival of a mix its class. The first arrivals go one to each class. The rest are shuffled in
// blocks, so that the shares are exact at the end of each, and yet no class keeps to one shard or copy of a server.
// One goroutine at a time may use it.
type Deal struct {
	Shares []float64
	// Total is the number of arrivals, or 0 for no end.
	Total int
	Seed  uint64

	from  int // the first arrival of the block in hand
	block []Place
}

// A Place is an arrival's class, and its number among that class's arrivals, from 0.
type Place struct{ Class, Index int }

// At returns the place of an arrival, from 0. It depends on nothing that was asked before.
func (d *Deal) At(arrival int) Place {
	if arrival < d.from || arrival >= d.from+len(d.block) {
		d.fill(arrival)
	}
	return d.block[arrival-d.from]
}

func (d *Deal) fill(arrival int) {
	classes := len(d.Shares)
	from, to := 0, classes
	if arrival >= classes {
		start := arrival - arrival%dealtAtOnce
		from, to = max(classes, start), start+dealtAtOnce
	}
	if d.Total > arrival {
		to = min(to, d.Total)
	}
	before, after := Apportion(from, d.Shares, nil), Apportion(to, d.Shares, nil)
	d.from, d.block = from, d.block[:0]
	for class := range classes {
		for range after[class] - before[class] {
			d.block = append(d.block, Place{Class: class})
		}
	}
	rng := rand.New(rand.NewPCG(d.Seed, uint64(from)))
	rng.Shuffle(len(d.block), func(i, j int) { d.block[i], d.block[j] = d.block[j], d.block[i] })
	for i := range d.block {
		place := &d.block[i]
		place.Index = before[place.Class]
		before[place.Class]++
	}
}
