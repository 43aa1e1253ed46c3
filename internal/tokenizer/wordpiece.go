package tokenizer

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"
)

// A wordPiece model is BERT's. It takes the longest token that a word starts with, and so on through the rest.
type wordPiece struct {
	vocab
	continuing vocab // the tokens that may follow another, without their prefix
	unknown    int32
	maxChars   int // A longer word is unknown.
	longest    int // the bytes of the longest token
}

func parseWordPiece(part map[string]gjson.Result) (*wordPiece, error) {
	tokens, err := parseVocab(part["vocab"])
	if err != nil {
		return nil, err
	}
	unknown := cmp.Or(part["unk_token"].Str, "[UNK]")
	m := &wordPiece{vocab: tokens, continuing: vocab{}, unknown: tokens.id(unknown), maxChars: 100}
	if m.unknown == none {
		return nil, fmt.Errorf("the unknown token %q is not in the vocab", unknown)
	}
	if limit := part["max_input_chars_per_word"]; isID(limit) {
		m.maxChars = int(limit.Num)
	}
	prefix := "##"
	if given := part["continuing_subword_prefix"]; given.Type == gjson.String {
		prefix = given.Str
	}
	for token, id := range tokens {
		m.longest = max(m.longest, len(token))
		if rest, ok := strings.CutPrefix(token, prefix); ok {
			m.continuing[rest] = id
		}
	}
	return m, nil
}

func (*wordPiece) wordLength(text string) int { return len(text) }
func (m *wordPiece) newAppender() appendWord  { return m.appendWord }

// appendWord adds one unknown token for the whole of a word that it cannot spell.
func (m *wordPiece) appendWord(ids []int, word string) []int {
	if utf8.RuneCountInString(word) > m.maxChars {
		return append(ids, int(m.unknown))
	}
	start := len(ids)
	for tokens := m.vocab; word != ""; tokens = m.continuing {
		end := min(len(word), m.longest)
		for end > 0 && tokens.id(word[:end]) == none {
			end--
		}
		if end == 0 {
			return append(ids[:start], int(m.unknown))
		}
		ids = append(ids, int(tokens[word[:end]]))
		word = word[end:]
	}
	return ids
}

func parseBertNormalizer(part gjson.Result) normalizer {
	var steps []normalizer
	if unlessFalse(part.Get("clean_text")) {
		steps = append(steps, func(s string) string { return strings.Map(cleaned, s) })
	}
	if unlessFalse(part.Get("handle_chinese_chars")) {
		steps = append(steps, spaceIdeographs)
	}
	lower := unlessFalse(part.Get("lowercase"))
	if strip := part.Get("strip_accents"); strip.Bool() || strip.Type == gjson.Null && lower {
		steps = append(steps, unicodeForm(norm.NFD), without(unicode.Mn))
	}
	if lower {
		steps = append(steps, lowercase)
	}
	return chain(steps)
}

// cleaned drops a control character, and makes a plain space of any other.
func cleaned(r rune) rune {
	switch {
	case r >= ' ' && r <= '~':
		return r
	case r == '\t' || r == '\n' || r == '\r':
		return ' '
	case r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co):
		return -1
	case unicode.IsSpace(r):
		return ' '
	}
	return r
}

// isIdeograph has the reference's ranges, which are not quite Unicode's.
func isIdeograph(r rune) bool {
	within := func(first, last rune) bool { return r >= first && r <= last }
	return within(0x3400, 0x4DBF) || within(0x4E00, 0x9FFF) || within(0xF900, 0xFAFF) ||
		within(0x20000, 0x2A6DF) || within(0x2A700, 0x2B81F) || within(0x2B920, 0x2CEAF) || within(0x2F800, 0x2FA1F)
}

// spaceIdeographs makes a word of each Chinese character.
func spaceIdeographs(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for _, r := range s {
		if isIdeograph(r) {
			out.WriteString(" " + string(r) + " ")
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
