package workload

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
)

// A Sequence is the items of one draw.
type Sequence struct {
	// Len is the number of items, or 0 for no end.
	Len int

	w            *Workload
	draw         Draw
	turns        int
	lastRequests int      // how many the last session sends
	prefixes     *sharing // which prefix each item has
	imageSets    *sharing // which set of images each item has
	sounds       *sharing // which sound each item has
	encoded      spool    // holds the data of images
	images       []encodedImage
}

// Draw prepares a sequence, which encodes its images.
func (w *Workload) Draw(ctx context.Context, d Draw) (*Sequence, error) {
	s := &Sequence{w: w, draw: d, turns: w.spec.Turns.Max}
	switch {
	case d.Warmup:
		s.Len = d.Requests
		s.turns = 1
	case w.spec.Trace != "":
		s.endAfter(min(cmp.Or(d.Requests, w.allRequests), w.allRequests))
	default:
		s.endAfter(d.Requests)
	}
	var order func(window int) *rand.Rand
	if w.spec.HitOrder == "shuffled" {
		order = func(window int) *rand.Rand { return s.rng("order", window) }
	}
	s.prefixes = share(s.Len*w.spec.textsPerItem(), w.spec.PrefixHitRate, order)
	s.sounds = share(s.Len, w.spec.AudioHitRate, order)
	if w.spec.Images != "" {
		s.imageSets = share(s.Len, w.spec.ImageHitRate, order)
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
	if s.draw.Probe > 0 {
		purpose += fmt.Sprint(" of probe ", s.draw.Probe)
	}
	return generator(fmt.Sprint(s.w.spec.Seed, s.draw.Warmup, purpose), index)
}

// salt returns the generator of a text's salt, or nil.
func (s *Sequence) salt(purpose string, index int) *rand.Rand {
	if s.draw.Salt == "" || !s.w.spec.SaltText {
		return nil
	}
	return generator(fmt.Sprint(s.draw.Salt, s.draw.Warmup, purpose), index)
}

// Item returns the first request of an index, from 0. The same index always gives the same item.
func (s *Sequence) Item(index int) (Item, error) {
	spec := &s.w.spec
	switch {
	case spec.Body != "":
		return Item{Request: api.Request{Raw: s.w.body}}, nil
	case s.w.trace != nil:
		return s.traceNodes(index)[0].item()
	case s.w.agents != nil:
		return s.agentNodes(index)[0].item()
	case spec.protocol().Transcribes:
		return s.transcription(index)
	case spec.protocol().Speaks:
		return s.speech(index)
	case spec.protocol().Batches:
		return s.batch(index)
	}
	return s.prompted(index)
}

// prompted returns the item of one prompt, with any images or sound.
func (s *Sequence) prompted(index int) (Item, error) {
	spec := &s.w.spec
	// Requests that repeat an image share the text before it too, or no cache would find the image.
	content := index
	var imageHit bool
	if s.images != nil {
		content, imageHit = s.imageSets.of(index)
	}
	if s.w.clips != nil {
		content, _ = s.sounds.of(index)
	}
	prefix, prefixHit := s.prefixes.of(index)
	turns, err := s.prompts(prefix, content)
	if err != nil {
		return Item{}, err
	}
	s.drawOutputLengths(turns, index)

	item := turns[0]
	item.Next = turns[1:]
	if spec.PrefixTokens > 0 && spec.PrefixHitRate < 1 {
		item.Reusable = 0 // The rows that begin as this one does may have had another prefix.
	}
	if prefixHit {
		item.Reusable += spec.PrefixTokens
	}
	if s.images != nil {
		images, err := s.imageSet(content)
		if err != nil {
			return Item{}, err
		}
		item.Images = spec.ImagesPerRequest
		item.ImageHit = imageHit
		last := &item.Messages[len(item.Messages)-1]
		last.Parts = append(last.Parts, images...)
	}
	if s.w.clips != nil {
		err = s.addSound(&item, index)
	}
	return item, err
}

// prompts returns an item's turns, given the numbers of its prefix and of the text that follows that.
func (s *Sequence) prompts(prefix, text int) ([]Item, error) {
	var start strings.Builder
	if s.w.spec.PrefixTokens > 0 {
		s.w.vocabulary.write(&start, s.w.spec.PrefixTokens, s.rng("prefix", prefix), s.salt("prefix", prefix))
	}
	if s.w.rows == nil {
		return s.synthetic(&start, text), nil
	}
	return s.row(&start, text)
}

// drawOutputLengths replaces the turns' own lengths, if the plan sets one.
func (s *Sequence) drawOutputLengths(turns []Item, index int) {
	length := s.w.spec.OutputTokens
	if length.IsZero() {
		return
	}
	rng := s.rng("output", index)
	for i := range turns {
		turns[i].MaxTokens = length.Draw(rng)
	}
}

// synthetic writes the turns of an item. The first goes on from the prefix in start.
func (s *Sequence) synthetic(start *strings.Builder, index int) []Item {
	vocabulary := s.w.vocabulary
	lengths := s.rng("input", index)
	words := s.rng("words", index)
	salt := s.salt("text", index)

	text := start
	prefixTokens := s.w.spec.PrefixTokens
	turns := make([]Item, s.turns)
	for i := range turns {
		length := s.w.spec.InputTokens.Draw(lengths)
		vocabulary.write(text, length, words, salt)
		turns[i] = vocabulary.item(text.String(), prefixTokens+length)
		text.Reset()
		prefixTokens = 0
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

// row returns the turns of a dataset's row, with the prefix in start and then the salt before the first.
func (s *Sequence) row(start *strings.Builder, index int) ([]Item, error) {
	turns, lap, err := s.w.rows.get(index, s.draw.Warmup)
	if err != nil {
		return nil, err
	}
	if err := s.saltRequest(&turns[0], start, lap); err != nil {
		return nil, err
	}
	if s.w.spec.embeds() && turns[0].Batch != nil {
		return turns, s.joinBatch(&turns[0], lap)
	}
	for i := range turns {
		turns[i].Fields = turns[0].Fields
	}
	return turns, nil
}
