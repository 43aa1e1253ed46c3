package tokenizer

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// unknownPenalty is how far an unknown character scores below the rarest token.
const unknownPenalty = 10

// A unigram model is SentencePiece's. It spells a word with the tokens whose scores add up to the most.
type unigram struct {
	vocab
	scores       []float64 // by id
	unknown      int32
	unknownScore float64
	fallback     [256]int32
	longest      int // the bytes of the longest token
}

func parseUnigram(part map[string]gjson.Result) (*unigram, error) {
	if !part["vocab"].IsArray() {
		return nil, errors.New("the model has no vocab")
	}
	m := &unigram{vocab: vocab{}}
	for _, entry := range part["vocab"].ForEach {
		token, score := entry.Get("0"), entry.Get("1")
		if token.Type != gjson.String || score.Type != gjson.Number || math.IsInf(score.Num, 0) {
			return nil, fmt.Errorf("entry %d of the vocab is not a token and its score", len(m.scores)+1)
		}
		m.vocab[strings.Clone(token.Str)] = int32(len(m.scores))
		m.scores = append(m.scores, score.Num)
		m.longest = max(m.longest, len(token.Str))
	}
	unknown := part["unk_id"]
	if !isID(unknown) || int(unknown.Num) >= len(m.scores) {
		return nil, errors.New("the model has no unk_id that is in its vocab")
	}
	m.unknown = int32(unknown.Num)
	m.unknownScore = slices.Min(m.scores) - unknownPenalty
	m.fallback = m.byteIDs(part["byte_fallback"].Bool())
	return m, nil
}

func (*unigram) wordLength(text string) int { return len(text) }
func (m *unigram) newAppender() appendWord  { return (&lattice{model: m}).appendWord }

// A lattice finds the best spelling of one word at a time, by Viterbi's method.
type lattice struct {
	model *unigram
	best  []path // for each length of the word's start
}

// A path is a spelling's score, and its last token. That has no length until a spelling is found.
type path struct {
	score      float64
	id, length int32
}

func (l *lattice) appendWord(ids []int, word string) []int {
	l.fill(word)
	unknown := l.model.unknown
	first := len(ids)
	for end := len(word); end > 0; { // The tokens come last first.
		last := l.best[end]
		start := end - int(last.length)
		if last.id != unknown {
			ids = append(ids, int(last.id))
			end = start
			continue
		}
		for start > 0 && l.best[start].id == unknown {
			start -= int(l.best[start].length)
		}
		ids = l.model.appendUnknown(ids, word[start:end])
		end = start
	}
	slices.Reverse(ids[first:])
	return ids
}

func (l *lattice) fill(word string) {
	m := l.model
	l.best = slices.Grow(l.best[:0], len(word)+1)[:len(word)+1]
	clear(l.best)
	for start, r := range word {
		for end := start + 1; end <= min(len(word), start+m.longest); end++ {
			if end < len(word) && !utf8.RuneStart(word[end]) {
				continue
			}
			if id := m.id(word[start:end]); id != none {
				l.offer(start, end, id, m.scores[id])
			}
		}
		if end := start + utf8.RuneLen(r); m.id(word[start:end]) == none {
			l.offer(start, end, m.unknown, m.unknownScore)
		}
	}
}

// offer keeps the earlier of two spellings that score the same, as the reference does.
func (l *lattice) offer(start, end int, id int32, score float64) {
	score += l.best[start].score
	if best := &l.best[end]; best.length == 0 || score > best.score {
		*best = path{score: score, id: id, length: int32(end - start)}
	}
}

// appendUnknown adds the tokens of a run of unknown characters, last first: those of its bytes, or else one.
func (m *unigram) appendUnknown(ids []int, text string) []int {
	if id := m.id(text); id != none {
		return append(ids, int(id))
	}
	first := len(ids)
	for _, b := range slices.Backward([]byte(text)) {
		if m.fallback[b] == none {
			return append(ids[:first], int(m.unknown))
		}
		ids = append(ids, int(m.fallback[b]))
	}
	return ids
}
