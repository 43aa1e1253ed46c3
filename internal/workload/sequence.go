package workload

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
)

// A Sequence is the items of one draw.
type Sequence struct {
	// Len is the number of items, or 0 for no end.
	Len int

	w              *Workload
	draw           Draw
	turns          int
	prefixes, sets sharing // which prefix, and which set of images, each item has
	encoded        spool
	images         []encodedImage
}

// Draw prepares a sequence, which encodes its images.
func (w *Workload) Draw(ctx context.Context, d Draw) (*Sequence, error) {
	s := &Sequence{Len: w.items(d.Requests), w: w, draw: d, turns: w.spec.Turns}
	if d.Warmup {
		s.Len, s.turns = d.Requests, 1
	} else if w.trace != nil {
		s.Len = len(w.trace)
	}
	var order func() *rand.Rand
	if w.spec.HitOrder == "shuffled" {
		order = func() *rand.Rand { return s.rng("order", 0) }
	}
	s.prefixes = share(s.Len, w.spec.PrefixHitRate, order)
	if w.spec.Images != "" {
		s.sets = share(s.Len, w.spec.ImageHitRate, order)
		if err := s.encodeImages(ctx); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Close releases the sequence's temporary file.
func (s *Sequence) Close() { s.encoded.close() }

// rng returns the seeded generator for one purpose of one item.
func (s *Sequence) rng(purpose string, index int) *rand.Rand {
	return generator(fmt.Sprint(s.w.spec.Seed, s.draw.Warmup, purpose), index)
}

// salt returns the generator of a text's salt, or nil.
func (s *Sequence) salt(purpose string, index int) *rand.Rand {
	if s.draw.Salt == "" || !s.w.spec.SaltText {
		return nil
	}
	return generator(fmt.Sprint(s.draw.Salt, s.draw.Warmup, purpose), index)
}

// Item returns the item of an index, from 0. The same index always gives the same item.
func (s *Sequence) Item(index int) (item Item, err error) {
	spec := &s.w.spec
	switch {
	case spec.Body != "":
		return Item{Request: api.Request{Raw: s.w.body}}, nil
	case spec.Trace != "":
		return s.replayed(index), nil
	}
	// Requests that repeat an image share the text before it too, or no cache would find the image.
	text, imageHit := index, false
	if s.images != nil {
		text, imageHit = s.sets.of(index)
	}
	var start strings.Builder
	prefix, prefixHit := s.prefixes.of(index)
	if spec.PrefixTokens > 0 {
		s.w.vocabulary.write(&start, spec.PrefixTokens, s.rng("prefix", prefix), s.salt("prefix", prefix))
	}
	var turns []Item
	if s.w.rows == nil {
		turns = s.synthetic(&start, text)
	} else if turns, err = s.row(&start, text); err != nil {
		return item, err
	}

	count := s.turns
	if s.draw.Requests > 0 {
		count = min(count, s.draw.Requests-index*s.turns)
	}
	if outputs := s.rng("output", index); !spec.OutputTokens.IsZero() {
		for i := range turns {
			turns[i].MaxTokens = spec.OutputTokens.Draw(outputs)
		}
	}
	item, item.Next = turns[0], turns[1:count]
	if prefixHit {
		item.Reusable = spec.PrefixTokens
	}
	if s.images != nil {
		item.Images, item.ImageHit = spec.ImagesPerRequest, imageHit
		images, err := s.imageSet(text)
		if err != nil {
			return item, err
		}
		last := &item.Messages[len(item.Messages)-1]
		last.Parts = append(last.Parts, images...)
	}
	return item, nil
}

func (s *Sequence) synthetic(start *strings.Builder, index int) []Item {
	spec, v := &s.w.spec, s.w.vocabulary
	lengths, words, salt := s.rng("input", index), s.rng("words", index), s.salt("text", index)
	turns, before := make([]Item, s.turns), spec.PrefixTokens
	for i := range turns {
		length := spec.InputTokens.Draw(lengths)
		v.write(start, length, words, salt)
		turns[i] = v.item(start.String(), before+length)
		start, before = new(strings.Builder), 0
	}
	return turns
}

// item is a request of text that was written to a length.
func (v *Vocabulary) item(text string, tokens int) Item {
	return Item{Request: userSays(text), Tokens: tokens, AskedInput: tokens, Counted: v.counter != nil}
}

func userSays(text string) api.Request {
	return api.Request{Messages: []api.Message{api.TextMessage("user", text)}}
}

func (s *Sequence) row(start *strings.Builder, index int) ([]Item, error) {
	turns, err := s.w.rows.get(index, s.draw.Warmup)
	if err != nil {
		return nil, err
	}
	first := &turns[0]
	if salt := s.salt("text", index); salt != nil {
		first.Tokens += s.w.vocabulary.writeSalt(start, salt)
	}
	if start.Len() > 0 {
		first.Tokens += s.w.spec.PrefixTokens + 1
		first.Messages[0] = prepend(first.Messages[0], start.String()+"\n")
	}
	return turns, nil
}

// prepend puts text at the start of a message that holds only text.
func prepend(m api.Message, text string) api.Message {
	m.Parts = []api.Part{{Kind: api.TextPart, Text: text + m.Text()}}
	if m.Raw != nil {
		m.Raw = maps.Clone(m.Raw)
		if parts, isList := m.Raw["content"].([]any); isList {
			m.Raw["content"] = append([]any{map[string]any{"type": "text", "text": text}}, parts...)
		} else {
			m.Raw["content"] = m.Text()
		}
	}
	return m
}
