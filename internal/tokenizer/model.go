package tokenizer

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/tidwall/gjson"
)

// none stands in place of an id or a position.
const none = -1

// A model turns words into tokens.
type model interface {
	// wordLength returns the length of a start of text that can be encoded by itself.
	wordLength(text string) int
	// newAppender returns a function for one goroutine's use.
	newAppender() appendWord
}

// An appendWord adds the tokens of a word to ids.
type appendWord func(ids []int, word string) []int

func parseModel(part map[string]gjson.Result) (model, error) {
	kind := part["type"].Str
	unnamed := kind == "" // Early files name no type.
	switch {
	case kind == "BPE", unnamed && part["merges"].Exists():
		return parseBPE(part)
	case kind == "WordPiece", unnamed && part["max_input_chars_per_word"].Exists():
		return parseWordPiece(part)
	case kind == "Unigram", unnamed && part["vocab"].IsArray():
		return parseUnigram(part)
	}
	return nil, fmt.Errorf("%w: only BPE, WordPiece and Unigram are", unsupported("model", kind))
}

// A vocab has the id of each token.
type vocab map[string]int32

func (v vocab) id(token string) int32 {
	if id, ok := v[token]; ok {
		return id
	}
	return none
}

// byteIDs returns the tokens that stand for single bytes, or none for each if the model does not fall back on them.
func (v vocab) byteIDs(fallback bool) (ids [256]int32) {
	for b := range ids {
		ids[b] = none
		if fallback {
			ids[b] = v.id(fmt.Sprintf("<0x%02X>", b))
		}
	}
	return ids
}

func parseVocab(part gjson.Result) (vocab, error) {
	if !part.IsObject() {
		return nil, errors.New("the model has no vocab")
	}
	v := make(vocab, strings.Count(part.Raw, ":"))
	for token, id := range part.ForEach {
		if !isID(id) {
			return nil, fmt.Errorf("the token %q has the id %s", token.Str, id.Raw)
		}
		v[strings.Clone(token.Str)] = int32(id.Num) // a substring would keep the whole file alive
	}
	if len(v) == 0 {
		return nil, errors.New("the model's vocab is empty")
	}
	return v, nil
}

func isID(id gjson.Result) bool {
	return id.Type == gjson.Number && id.Num >= 0 && id.Num <= math.MaxInt32 && id.Num == math.Trunc(id.Num)
}
