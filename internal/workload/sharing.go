package workload

import (
	"math"
	"math/rand/v2"
)

// slack keeps floating point from rounding a whole number, or a half, down.
const slack = 1e-9

// distinct returns how many different things n requests have at a hit rate.
func distinct(n int, hitRate float64) int {
	return max(1, int(math.Round(float64(n)*(1-hitRate)+slack)))
}

// A sharing deals items into groups, whose members share a prefix or their images.
type sharing struct {
	hitRate       float64
	items, groups int // 0 where there is no end
	shuffled      []member
}

type member struct {
	group int
	hit   bool
}

// share puts a group's members side by side, unless there is an order to shuffle them by.
func share(items int, hitRate float64, order func() *rand.Rand) sharing {
	s := sharing{hitRate: hitRate}
	if items == 0 {
		return s
	}
	s.items = items
	s.groups = distinct(items, hitRate)
	if order == nil {
		return s
	}
	seen := make([]bool, s.groups)
	for _, i := range order().Perm(items) {
		group := s.adjacent(i)
		s.shuffled = append(s.shuffled, member{group: group, hit: seen[group]})
		seen[group] = true
	}
	return s
}

// of returns an item's group, and whether an earlier item was in it.
func (s sharing) of(index int) (group int, hit bool) {
	if s.shuffled != nil {
		return s.shuffled[index].group, s.shuffled[index].hit
	}
	group = s.adjacent(index)
	return group, index > 0 && s.adjacent(index-1) == group
}

// adjacent returns the group that an item has when each group's members are side by side.
func (s sharing) adjacent(index int) int {
	if s.items == 0 {
		return int(float64(index)*(1-s.hitRate) + slack)
	}
	return int(float64(index) * float64(s.groups) / float64(s.items))
}
