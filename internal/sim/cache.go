package sim

import (
	"container/list"
	"slices"
)

// A prefixCache remembers the most recently used prompt blocks.
type prefixCache struct {
	capacity int        // in blocks
	order    *list.List // of block hashes, most recent first
	index    map[uint64]*list.Element
}

func newPrefixCache(tokens int) *prefixCache {
	return &prefixCache{
		capacity: tokens / blockTokens,
		order:    list.New(),
		index:    make(map[uint64]*list.Element),
	}
}

// match returns how many leading blocks are cached, and marks them as used.
func (c *prefixCache) match(blocks []uint64) int {
	n := 0
	for n < len(blocks) && c.index[blocks[n]] != nil {
		n++
	}
	c.store(blocks[:n])
	return n
}

// store marks blocks as the most recently used. It goes backwards so that a prompt's tail
// is evicted before its head, since a tail without its head can never match.
func (c *prefixCache) store(blocks []uint64) {
	for _, block := range slices.Backward(blocks) {
		if e := c.index[block]; e != nil {
			c.order.MoveToFront(e)
		} else {
			c.index[block] = c.order.PushFront(block)
		}
	}
	for c.order.Len() > c.capacity {
		oldest := c.order.Remove(c.order.Back()).(uint64)
		delete(c.index, oldest)
	}
}
