package workload

import (
	"math"
	"math/rand/v2"
	"sync"
)

// slack keeps floating point from rounding a whole number, or a half, down.
const slack = 1e-9

// distinct returns how many different things n requests have at a hit rate.
func distinct(n int, hitRate float64) int {
	return max(1, int(math.Round(float64(n)*(1-hitRate)+slack)))
}

// shuffleWindow is how many items are shuffled at a time, so that memory does not follow the number of requests.
// No cache remembers nearly so many.
const shuffleWindow = 1 << 16

// A sharing deals items into groups, whose members share a prefix or their images.
type sharing struct {
	hitRate       float64
	items, groups int // 0 where there is no end
	order         func(window int) *rand.Rand

	mu       sync.Mutex
	window   int
	shuffled []member // those of the window
}

type member struct {
	group int
	hit   bool
}

// share puts a group's members side by side, unless there is an order to shuffle them by.
func share(items int, hitRate float64, order func(window int) *rand.Rand) *sharing {
	s := &sharing{hitRate: hitRate}
	if items > 0 {
		s.items = items
		s.groups = distinct(items, hitRate)
		s.order = order
	}
	return s
}

// of returns an item's group, and whether an earlier item was in it.
func (s *sharing) of(index int) (group int, hit bool) {
	if s.order == nil {
		group = s.adjacent(index)
		return group, index > 0 && s.adjacent(index-1) == group
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shuffled == nil || s.window != index/shuffleWindow {
		s.shuffle(index / shuffleWindow)
	}
	m := s.shuffled[index%shuffleWindow]
	return m.group, m.hit
}

func (s *sharing) shuffle(window int) {
	start := window * shuffleWindow
	size := min(shuffleWindow, s.items-start)
	firstGroup := s.adjacent(start)
	seen := make([]bool, size)
	seen[0] = start > 0 && s.adjacent(start-1) == firstGroup

	s.window = window
	s.shuffled = s.shuffled[:0]
	for _, i := range s.order(window).Perm(size) {
		group := s.adjacent(start + i)
		s.shuffled = append(s.shuffled, member{group: group, hit: seen[group-firstGroup]})
		seen[group-firstGroup] = true
	}
}

// adjacent returns the group that an item has when each group's members are side by side.
func (s *sharing) adjacent(index int) int {
	if s.items == 0 {
		return int(float64(index)*(1-s.hitRate) + slack)
	}
	return int(float64(index) * float64(s.groups) / float64(s.items))
}
