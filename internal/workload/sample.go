package workload

import (
	"cmp"
	"math"
	"slices"
)

// An offer takes the next element of a stream. It calls load only for one that has a chance of being drawn.
type offer[T any] func(load func() (T, error)) error

// sample gives take the elements of a stream, in an order that only the seed and the stream decide, until it has
// enough. Each element gets a random rank. A pass over the stream keeps a window of the lowest ranks that no earlier
// pass kept, so memory follows the size of the sample and not that of the stream.
func sample[T any](seed, window int, scan func(offer[T]) error, take func(T) (enough bool, err error)) error {
	var floor uint64
	for {
		pass := samplePass[T]{
			nextRank: generator("sample", seed).Uint64,
			window:   window,
			floor:    floor,
			ceiling:  math.MaxUint64,
		}
		if err := scan(pass.offer); err != nil {
			return err
		}
		pass.trim()
		for _, kept := range pass.kept {
			enough, err := take(kept.element)
			if enough || err != nil {
				return err
			}
		}
		if pass.ceiling == math.MaxUint64 { // Nothing was left out.
			return nil
		}
		floor = pass.ceiling
		window *= 4
	}
}

// A samplePass keeps the elements whose ranks are at least floor and below ceiling.
type samplePass[T any] struct {
	nextRank       func() uint64
	window         int
	floor, ceiling uint64
	kept           []ranked[T]
}

type ranked[T any] struct {
	rank    uint64
	element T
}

func (p *samplePass[T]) offer(load func() (T, error)) error {
	rank := p.nextRank()
	if rank < p.floor || rank >= p.ceiling {
		return nil
	}
	element, err := load()
	if err != nil {
		return err
	}
	p.kept = append(p.kept, ranked[T]{rank: rank, element: element})
	if len(p.kept) > p.window+p.window/4 {
		p.trim()
	}
	return nil
}

// trim sorts what is kept, and lowers the ceiling until that fits the window.
func (p *samplePass[T]) trim() {
	slices.SortFunc(p.kept, func(a, b ranked[T]) int { return cmp.Compare(a.rank, b.rank) })
	if len(p.kept) > p.window {
		p.ceiling = p.kept[p.window].rank
		p.kept = p.kept[:p.window]
	}
}
