package tokenizer

import (
	"slices"
	"unicode/utf8"
)

// A merger applies a model's rules to one word at a time. A linked list and a
// heap make that n log n, which matters for long runs without a space.
type merger struct {
	model   *bpe
	symbols []symbol
	queue   queue
}

// A symbol is a node of the linked list. previous and next are indexes. Its id is none once it is merged away.
type symbol struct{ id, previous, next int32 }

func (m *merger) appendWord(ids []int, word string) []int {
	if m.model.ignoreMerges {
		if id := m.model.id(word); id != none {
			return append(ids, int(id))
		}
	}
	m.spell(word)
	m.merge()
	for _, s := range m.symbols {
		if s.id != none {
			ids = append(ids, int(s.id))
		}
	}
	return ids
}

// spell makes a symbol of each character. As in the reference library, the unknown token is not added
// until the next character that is in the vocab, and a model without one drops what it cannot spell.
func (m *merger) spell(word string) {
	m.symbols = m.symbols[:0]
	unknown := false
	flush := func() {
		if unknown && m.model.unknown != none {
			m.add(m.model.unknown)
		}
		unknown = false
	}
	for i, r := range word {
		char := word[i : i+utf8.RuneLen(r)]
		if id := m.model.id(char); id != none {
			flush()
			m.add(id)
			continue
		}
		if m.spellBytes(char) {
			continue
		}
		if !m.model.fuseUnknown {
			flush()
		}
		unknown = true
	}
	flush()
}

// spellBytes adds the fallback token of each of a character's bytes, and reports whether the model has them all.
func (m *merger) spellBytes(char string) bool {
	if slices.ContainsFunc([]byte(char), func(b byte) bool { return m.model.fallback[b] == none }) {
		return false
	}
	for _, b := range []byte(char) {
		m.add(m.model.fallback[b])
	}
	return true
}

func (m *merger) add(id int32) {
	at := int32(len(m.symbols))
	m.symbols = append(m.symbols, symbol{id, at - 1, at + 1})
}

// merge joins pairs by lowest rank, leftmost first.
func (m *merger) merge() {
	for at := range int32(len(m.symbols)) {
		m.enqueue(at)
	}
	for len(m.queue) > 0 {
		rank, at := m.queue.pop()
		rule, ok := m.ruleAt(at)
		if !ok || rule.rank != rank {
			continue // an earlier merge took one of the pair
		}
		left := &m.symbols[at]
		right := &m.symbols[left.next]
		left.id = rule.id
		left.next = right.next
		right.id = none
		if int(left.next) < len(m.symbols) {
			m.symbols[left.next].previous = at
		}
		m.enqueue(left.previous)
		m.enqueue(at)
	}
}

// enqueue queues the merge of a symbol with the next, if a rule joins them.
func (m *merger) enqueue(at int32) {
	if rule, ok := m.ruleAt(at); ok {
		m.queue.push(rule.rank, at)
	}
}

// ruleAt returns the rule that joins a symbol to the next.
func (m *merger) ruleAt(at int32) (rule, bool) {
	if at == none || m.symbols[at].id == none || int(m.symbols[at].next) == len(m.symbols) {
		return rule{}, false
	}
	left := m.symbols[at]
	found, ok := m.model.rules[pair{left.id, m.symbols[left.next].id}]
	return found, ok
}

// A queue is a min-heap of rank, then position. container/heap would allocate
// for each entry.
type queue []int64

func (q *queue) push(rank, at int32) {
	*q = append(*q, int64(rank)<<32|int64(at))
	h := *q
	for i := len(h) - 1; i > 0; {
		parent := (i - 1) / 2
		if h[i] >= h[parent] {
			break
		}
		h[i], h[parent] = h[parent], h[i]
		i = parent
	}
}

func (q *queue) pop() (rank, at int32) {
	h := *q
	top := h[0]
	last := len(h) - 1
	h[0] = h[last]
	*q = h[:last]
	for i := 0; 2*i+1 < last; {
		child := 2*i + 1
		if child+1 < last && h[child+1] < h[child] {
			child++
		}
		if h[i] <= h[child] {
			break
		}
		h[i], h[child] = h[child], h[i]
		i = child
	}
	return int32(top >> 32), int32(top)
}
