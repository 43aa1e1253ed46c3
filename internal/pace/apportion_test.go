package pace

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestApportion(t *testing.T) {
	for _, c := range []struct {
		total       int
		shares      []float64
		sizes, want []int
	}{
		{100, []float64{0.7, 0.3}, nil, []int{70, 30}},
		{10, []float64{0.999, 0.001}, nil, []int{9, 1}},
		{1, []float64{0.5, 0.5}, nil, []int{1, 0}},
		{0, []float64{0.5, 0.5}, nil, []int{0, 0}},
		{40, []float64{0.5, 0.5}, []int{3, 1}, []int{30, 10}},
		{42, []float64{0.5, 0.5}, []int{3, 1}, []int{32, 10}},
	} {
		if got := Apportion(c.total, c.shares, c.sizes); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestADealGivesEverySessionOfEveryClassOnce(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		counts := make([]int, 1+rng.IntN(6))
		deal := Deal{Seed: rng.Uint64()}
		for class := range counts {
			counts[class] = 1 + rng.IntN(10)*[]int{1, 7, 40}[rng.IntN(3)]
			deal.Total += counts[class]
		}
		for _, count := range counts {
			deal.Shares = append(deal.Shares, float64(count)/float64(deal.Total))
		}
		shard := deal // It skips arrivals, and must agree all the same.
		dealt := make([]int, len(counts))
		for arrival := range deal.Total {
			place := deal.At(arrival)
			if place.Index != dealt[place.Class] || arrival%37 == 0 && shard.At(arrival) != place {
				t.Fatalf("of %v, arrival %d is %+v after %v", counts, arrival, place, dealt)
			}
			dealt[place.Class]++
		}
		if !slices.Equal(dealt, counts) {
			t.Fatalf("dealt %v, want %v", dealt, counts)
		}
	}
}

func TestNoClassKeepsToOneCopyOfTheServer(t *testing.T) {
	deal := Deal{Shares: []float64{0.5, 0.5}}
	var ofFirst, onEven float64
	for arrival := range 10_000 {
		if deal.At(arrival).Class == 0 {
			ofFirst++
			onEven += float64(1 - arrival%2)
		}
	}
	if ofFirst != 5000 || math.Abs(onEven/ofFirst-0.5) > 0.03 {
		t.Errorf("the first class had %v arrivals, of which %v were even ones", ofFirst, onEven)
	}
}
