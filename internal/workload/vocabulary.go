package workload

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/inferbench/inferbench/internal/tokenizer"
)

// A Counter counts a text's tokens, without the special ones that a model adds.
type Counter interface {
	Count(text string) (int, error)
}

// A Vocabulary knows what words cost in tokens. Tokens do not cross spaces, so
// it can write text of an exact length without tokenizing it.
type Vocabulary struct {
	counter Counter // nil where lengths are estimates
	// openers begin a text, and words follow a space. Both are sorted, the cheapest first.
	openers, words []word
	byWords        bool
	// counts caches the token counts of long texts by their hashes, since the cells of a sweep filter the same rows.
	counts sync.Map
}

type word struct {
	text string
	cost int
}

const (
	// saltWords is how many words at a prompt's start come from the salt: some 47 bits.
	saltWords = 6
	// Only one word in openerEvery is used to begin a text, since each needs a call of its own to the counter.
	openerEvery = 12
)

// Guess returns the vocabulary for an unknown tokenizer: a word is a token.
func Guess() *Vocabulary {
	v := &Vocabulary{}
	for _, text := range commonWords {
		v.words = append(v.words, word{text: text, cost: 1})
	}
	v.openers = v.words
	return v
}

// GuessByWords is Guess, but estimates other text at four tokens for three words.
func GuessByWords() *Vocabulary {
	v := Guess()
	v.byWords = true
	return v
}

// Learn asks a tokenizer what the words cost, and checks that their costs add up.
func Learn(c Counter) (*Vocabulary, error) {
	v := &Vocabulary{counter: c}
	for i := 0; i < len(commonWords); i += openerEvery {
		if err := v.learnOpener(commonWords[i]); err != nil {
			return nil, err
		}
	}
	if err := v.learnOpener("a"); err != nil {
		return nil, err
	}
	if err := v.learnWords(commonWords, v.openers[len(v.openers)-1]); err != nil {
		return nil, err
	}
	for _, list := range [][]word{v.openers, v.words} {
		slices.SortStableFunc(list, func(a, b word) int { return a.cost - b.cost })
	}
	single := within(v.words, 1)
	if len(single) > len(v.words)/2 {
		v.words = single
	}
	if err := v.checkCosts(); err != nil {
		return nil, err
	}
	return v, nil
}

// checkCosts has the tokenizer count a few texts that were written to a length.
func (v *Vocabulary) checkCosts() error {
	for _, n := range []int{1, 2, 3, 7, 300} {
		var b strings.Builder
		v.write(&b, n, generator("check", n), nil)
		got, err := v.counter.Count(b.String())
		if err != nil {
			return err
		}
		if got != n {
			return fmt.Errorf("its tokens cross spaces, so prompts cannot be given an exact length: "+
				"text made for %d tokens has %d", n, got)
		}
	}
	return nil
}

func (v *Vocabulary) learnOpener(text string) error {
	cost, err := v.counter.Count(text)
	v.openers = append(v.openers, word{text: text, cost: max(1, cost)})
	return err
}

// learnWords asks about many words at once, since most are one token each.
// Where they cost more than that, it asks about each half.
func (v *Vocabulary) learnWords(texts []string, opener word) error {
	cost, err := v.counter.Count(opener.text + " " + strings.Join(texts, " "))
	if err != nil {
		return err
	}
	cost -= opener.cost
	half := len(texts) / 2
	if cost > len(texts) && half > 0 {
		if err := v.learnWords(texts[:half], opener); err != nil {
			return err
		}
		return v.learnWords(texts[half:], opener)
	}
	for _, text := range texts {
		v.words = append(v.words, word{text: text, cost: max(1, cost/len(texts))})
	}
	return nil
}

// within returns the words that cost at most n.
func within(words []word, n int) []word {
	if words[len(words)-1].cost <= n {
		return words
	}
	end, _ := slices.BinarySearchFunc(words, n+1, func(w word, cost int) int { return w.cost - cost })
	return words[:end]
}

// write adds n tokens to b. The first words come from the salt, if there is one.
func (v *Vocabulary) write(b *strings.Builder, n int, rng, salt *rand.Rand) {
	if b.Cap() == 0 {
		b.Grow(max(0, n) * (bytesPerWord + 1))
	}
	for i := 0; n > 0; i++ {
		choices := within(v.following(b), n)
		draw := rng.Uint64()   // It is drawn even under a salt, so that the salt leaves the later words as they are.
		if len(choices) == 0 { // No word is cheap enough, and a full stop is one token.
			b.WriteByte('.')
			n--
			continue
		}
		if salt != nil && i < saltWords {
			draw = salt.Uint64()
		}
		n -= writeWord(b, choices[draw%uint64(len(choices))])
	}
}

// writeSalt adds words of salt to b, and returns its tokens.
func (v *Vocabulary) writeSalt(b *strings.Builder, salt *rand.Rand) int {
	tokens := 0
	for range saltWords {
		choices := v.following(b)
		tokens += writeWord(b, choices[salt.IntN(len(choices))])
	}
	return tokens
}

// following returns the words that can come next in b.
func (v *Vocabulary) following(b *strings.Builder) []word {
	if b.Len() == 0 {
		return v.openers
	}
	return v.words
}

// writeWord returns the tokens that it added.
func writeWord(b *strings.Builder, w word) int {
	if b.Len() > 0 {
		b.WriteByte(' ')
	}
	b.WriteString(w.text)
	return w.cost
}

// count returns the tokens of a text, or an estimate where there is no tokenizer.
func (v *Vocabulary) count(text string) (int, error) {
	switch {
	case v.byWords:
		return (4*len(strings.Fields(text)) + 2) / 3, nil
	case v.counter == nil:
		return tokenizer.Estimate(text), nil
	case len(text) < 1<<10:
		return v.counter.Count(text)
	}
	hash := sha256.Sum256([]byte(text))
	if n, known := v.counts.Load(hash); known {
		return n.(int), nil
	}
	n, err := v.counter.Count(text)
	if err == nil {
		v.counts.Store(hash, n)
	}
	return n, err
}
