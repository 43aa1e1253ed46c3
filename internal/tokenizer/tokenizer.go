package tokenizer

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// The word cache is emptied when full, which bounds it at a few megabytes.
const (
	cachedWords     = 1 << 16
	cachedWordBytes = 64
)

// A Tokenizer is one of Hugging Face's. It is safe for concurrent use.
type Tokenizer struct {
	raw, normalised addedTokens // found before and after normalising
	normalise       normalizer
	stages          []stage
	model           model
	added           int
	encoders        sync.Pool
}

// Encode returns the ids of text, without the tokens that Added counts.
func (t *Tokenizer) Encode(text string) []int {
	e := t.encoder()
	defer t.encoders.Put(e)
	return slices.Clone(t.encode(e, text))
}

// Count returns len(Encode(text)). It never fails.
func (t *Tokenizer) Count(text string) (int, error) {
	e := t.encoder()
	defer t.encoders.Put(e)
	return len(t.encode(e, text)), nil
}

// Added returns how many special tokens the post-processor adds to one sequence.
func (t *Tokenizer) Added() int { return t.added }

// encode returns ids that are valid until e is used again.
func (t *Tokenizer) encode(e *encoder, text string) []int {
	if !utf8.ValidString(text) {
		text = string([]rune(text)) // U+FFFD for each bad byte, as JSON would carry it
	}
	e.ids = e.ids[:0]
	token := func(id int) { e.ids = append(e.ids, id) }
	t.raw.split(text, true, token, func(piece string, first bool) {
		t.normalised.split(t.normalise(piece), first, token, e.input)
	})
	return e.ids
}

// An encoder is one goroutine's working memory, so its cache needs no lock.
type encoder struct {
	model      model
	appendWord appendWord
	input      sink
	cache      map[string][]int
	ids        []int
}

func (t *Tokenizer) encoder() *encoder {
	if e, ok := t.encoders.Get().(*encoder); ok {
		return e
	}
	e := &encoder{model: t.model, appendWord: t.model.newAppender(), cache: map[string][]int{}}
	e.input = e.piece
	for _, stage := range slices.Backward(t.stages) {
		e.input = stage(e.input)
	}
	return e
}

func (e *encoder) piece(text string, _ bool) {
	for text != "" {
		n := e.model.wordLength(text)
		e.word(text[:n])
		text = text[n:]
	}
}

func (e *encoder) word(word string) {
	if ids, ok := e.cache[word]; ok {
		e.ids = append(e.ids, ids...)
		return
	}
	start := len(e.ids)
	e.ids = e.appendWord(e.ids, word)
	if len(word) <= cachedWordBytes {
		if len(e.cache) == cachedWords {
			clear(e.cache)
		}
		e.cache[strings.Clone(word)] = slices.Clone(e.ids[start:])
	}
}
