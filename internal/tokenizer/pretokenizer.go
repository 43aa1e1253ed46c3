package tokenizer

import (
	"cmp"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A sink takes non-empty pieces of a text in order. first marks a piece that
// starts where the text does.
type sink func(piece string, first bool)

// A stage is one pre-tokenizer: it cuts or rewrites pieces on their way to next.
type stage func(next sink) sink

func parsePreTokenizer(part gjson.Result) ([]stage, error) {
	if part.Type == gjson.Null {
		return nil, nil
	}
	kind := part.Get("type").Str
	switch kind {
	case "ByteLevel":
		return parseByteLevel(part), nil
	case "Metaspace":
		return parseMetaspace(part)
	case "Split":
		find, err := parsePattern(part.Get("pattern"))
		if err != nil {
			return nil, err
		}
		return parseSplit(find, part.Get("behavior").Str, part.Get("invert").Bool())
	case "Punctuation":
		return parseSplit(anyOf(isPunctuation), cmp.Or(part.Get("behavior").Str, "Isolated"), false)
	case "Digits":
		if part.Get("individual_digits").Bool() {
			return []stage{split(anyOf(unicode.IsNumber), isolated, false)}, nil
		}
		return []stage{split(anyOf(unicode.IsNumber), contiguous, false)}, nil
	case "WhitespaceSplit":
		return []stage{split(anyOf(unicode.IsSpace), removed, false)}, nil
	case "Whitespace":
		return []stage{split(anyOf(unicode.IsSpace), removed, false), split(anyOf(isWord), contiguous, false)}, nil
	case "BertPreTokenizer":
		return []stage{split(anyOf(unicode.IsSpace), removed, false), split(anyOf(isPunctuation), isolated, false)}, nil
	case "Sequence":
		var stages []stage
		for _, inner := range part.Get("pretokenizers").Array() {
			more, err := parsePreTokenizer(inner)
			if err != nil {
				return nil, err
			}
			stages = append(stages, more...)
		}
		return stages, nil
	default:
		return nil, unsupported("pre-tokenizer", kind)
	}
}

// isPunctuation includes ASCII's symbols, as the reference does.
func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r)
}

func rewrite(change func(piece string, first bool) string) stage {
	return func(next sink) sink {
		return func(piece string, first bool) { next(change(piece, first), first) }
	}
}

func ensurePrefix(s, prefix string) string {
	if strings.HasPrefix(s, prefix) {
		return s
	}
	return prefix + s
}

func parseMetaspace(part gjson.Result) ([]stage, error) {
	mark := strings.Clone(part.Get("replacement").Str)
	if mark == "" {
		return nil, errors.New("the Metaspace pre-tokenizer has no replacement")
	}
	scheme := cmp.Or(part.Get("prepend_scheme").Str, "always")
	if scheme != "always" && scheme != "first" && scheme != "never" {
		return nil, unsupported("prepend_scheme", scheme)
	}
	// Older files turn the prefix off with add_prefix_space.
	prefix := scheme != "never" && unlessFalse(part.Get("add_prefix_space"))
	always := scheme == "always"
	stages := []stage{rewrite(func(piece string, first bool) string {
		piece = strings.ReplaceAll(piece, " ", mark)
		if prefix && (always || first) {
			return ensurePrefix(piece, mark)
		}
		return piece
	})}
	if unlessFalse(part.Get("split")) {
		stages = append(stages, split(literal(mark), mergedWithNext, false))
	}
	return stages, nil
}

func parseByteLevel(part gjson.Result) []stage {
	var stages []stage
	if part.Get("add_prefix_space").Bool() {
		stages = append(stages, rewrite(func(piece string, _ bool) string { return ensurePrefix(piece, " ") }))
	}
	if unlessFalse(part.Get("use_regex")) {
		stages = append(stages, split(scanners[gpt2Regex].pattern, isolated, false))
	}
	return append(stages, rewrite(toByteChars))
}

// byteChars is GPT-2's alphabet: a visible Latin-1 byte stands for itself, and
// the others take the characters from U+0100 on.
var byteChars = func() (chars [256]rune) {
	spare := rune(len(chars))
	for b := range rune(len(chars)) {
		chars[b] = b
		if b == ' ' || !unicode.IsPrint(b) {
			chars[b] = spare
			spare++
		}
	}
	return chars
}()

// toByteChars spells a piece in the alphabet of byteChars.
func toByteChars(piece string, _ bool) string {
	spelt := make([]byte, 0, 64) // on the stack, for most words
	for i := range len(piece) {
		spelt = utf8.AppendRune(spelt, byteChars[piece[i]])
	}
	return string(spelt)
}
