package workload

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
)

// A blockList is the ids of a prompt's blocks. Most ids are one more than the last, so it holds their differences.
// Two lists begin with the same bytes as far as they begin with the same ids.
type blockList []byte

func newBlockList(ids []int64) blockList {
	var list blockList
	var last int64
	for _, id := range ids {
		list = binary.AppendVarint(list, id-last)
		last = id
	}
	return list
}

// ids returns those that the list holds whole.
func (l blockList) ids() []int64 {
	ids := make([]int64, 0, len(l))
	var last int64
	for {
		step, size := binary.Varint(l)
		if size <= 0 {
			return ids
		}
		last += step
		ids = append(ids, last)
		l = l[size:]
	}
}

// A blockWriter writes one agent's prompts. A block's text comes from its id, so equal ids give equal prefixes.
// An agent's prompt mostly extends its last, so that part is copied and not made again.
type blockWriter struct {
	sequence *Sequence
	lap      int

	text string  // the last prompt
	ids  []int64 // of its full blocks
	ends []int   // where in the text each of those ends
}

// bytesPerWord is a little over the mean of the words that are written, with their spaces.
const bytesPerWord = 6

// write returns a prompt of that many tokens. The generators are for those that the blocks leave over.
func (b *blockWriter) write(ids []int64, tokens int, rng, salt *rand.Rand) string {
	s := b.sequence
	size := s.w.trace.blockSize
	kept := 0
	for kept < min(len(ids), len(b.ids), tokens/size) && ids[kept] == b.ids[kept] {
		kept++
	}
	b.ids = b.ids[:kept]
	b.ends = b.ends[:kept]
	left := tokens - kept*size

	var start string
	if kept > 0 {
		start = b.text[:b.ends[kept-1]]
	}
	var text strings.Builder
	text.Grow(len(start) + left*bytesPerWord)
	text.WriteString(start)

	saltPurpose := "block"
	if b.lap > 0 {
		saltPurpose = fmt.Sprint("block of pass ", b.lap)
	}
	for _, id := range ids[kept:] {
		n := min(left, size)
		s.w.vocabulary.write(&text, n, s.rng("block", int(id)), s.salt(saltPurpose, int(id)))
		left -= n
		if n < size {
			break
		}
		b.ids = append(b.ids, id)
		b.ends = append(b.ends, text.Len())
	}
	s.w.vocabulary.write(&text, left, rng, salt)
	b.text = text.String()
	return b.text
}
