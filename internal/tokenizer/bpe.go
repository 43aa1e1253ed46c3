package tokenizer

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

type (
	pair struct{ left, right int32 }
	rule struct{ rank, id int32 }
)

// spaceMark is how SentencePiece writes a space.
const spaceMark = "▁"

// A bpe model is a vocabulary and its merge rules.
type bpe struct {
	vocab
	rules        map[pair]rule
	fallback     [256]int32 // the ids that spell a character missing from vocab
	unknown      int32
	fuseUnknown  bool
	ignoreMerges bool
	// breaks holds the characters that no token joins to a following spaceMark.
	breaks map[rune]bool
}

func parseBPE(part map[string]gjson.Result) (*bpe, error) {
	for _, option := range []string{"dropout", "continuing_subword_prefix", "end_of_word_suffix"} {
		if value := part[option]; value.Str != "" || value.Num != 0 {
			return nil, unsupported("BPE option", option)
		}
	}
	m := &bpe{unknown: none, fuseUnknown: part["fuse_unk"].Bool(), ignoreMerges: part["ignore_merges"].Bool()}
	var err error
	m.vocab, err = parseVocab(part["vocab"])
	if err != nil {
		return nil, err
	}
	if err := m.parseMerges(part["merges"]); err != nil {
		return nil, err
	}
	if name := part["unk_token"].Str; name != "" {
		m.unknown = m.id(name)
	}
	m.fallback = m.byteIDs(part["byte_fallback"].Bool())
	m.findBreaks()
	return m, nil
}

func (m *bpe) newAppender() appendWord { return (&merger{model: m}).appendWord }

// parseMerges reads the merge rules, which are ranked by their order in the file.
func (m *bpe) parseMerges(merges gjson.Result) error {
	if !merges.IsArray() {
		return errors.New("the model has no merges")
	}
	m.rules = make(map[pair]rule, 2*len(m.vocab))
	var rank int32
	for _, merge := range merges.ForEach {
		left, right := mergeHalves(merge)
		if left == "#version:" && !merge.IsArray() {
			continue // the header of a merges.txt
		}
		halves := pair{m.id(left), m.id(right)}
		id := m.id(left + right)
		if halves.left == none || halves.right == none || id == none {
			return fmt.Errorf("the merge of %q and %q needs a token that is not in the vocab", left, right)
		}
		m.rules[halves] = rule{rank, id}
		rank++
	}
	return nil
}

// mergeHalves reads both spellings of a merge: "a b" and ["a", "b"].
func mergeHalves(merge gjson.Result) (left, right string) {
	if !merge.IsArray() {
		left, right, _ = strings.Cut(merge.Str, " ")
		return left, right
	}
	// This keeps the last two items, without the slice that merge.Array would allocate.
	for _, half := range merge.ForEach {
		left, right = right, half.Str
	}
	return left, right
}

// findBreaks fills in breaks, which tells wordLength where it may cut. It leaves it nil with
// ignoreMerges, since a part of a piece would then be looked up as if it were the whole.
func (m *bpe) findBreaks() {
	if m.ignoreMerges || m.id(spaceMark) == none {
		return
	}
	m.breaks = map[rune]bool{}
	var joined []rune // the characters that come before a spaceMark inside some token
	taken := make(map[int32]bool, len(m.vocab))
	for token, id := range m.vocab {
		if taken[id] {
			// Merges go by id. Where two tokens share one, spelling does not tell what a merge may join.
			m.breaks = nil
			return
		}
		taken[id] = true
		var previous rune
		for i, r := range token {
			if i > 0 && string(r) == spaceMark {
				joined = append(joined, previous)
			}
			previous = r
		}
		if token == string(previous) { // the token is a single character
			m.breaks[previous] = true
		}
	}
	for _, r := range joined {
		delete(m.breaks, r)
	}
}

// wordLength returns the length of a start of text that no merge can cross.
// SentencePiece files often have no pre-tokenizer, and a whole prompt taken as
// one word would never be found in the cache.
func (m *bpe) wordLength(text string) int {
	if m.breaks == nil {
		return len(text)
	}
	for at := 0; ; at += len(spaceMark) {
		n := strings.Index(text[at:], spaceMark)
		if n < 0 {
			break
		}
		at += n
		before, _ := utf8.DecodeLastRuneInString(text[:at])
		if at > 0 && m.breaks[before] {
			return at
		}
	}
	return len(text)
}
