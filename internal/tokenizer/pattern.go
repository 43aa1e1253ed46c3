package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
	"github.com/tidwall/gjson"
)

// A pattern reports the byte range of each of its matches in text, in order.
type pattern func(text string, match func(start, end int))

func parsePattern(part gjson.Result) (pattern, error) {
	if s := part.Get("String").Str; s != "" {
		return literal(strings.Clone(s)), nil
	}
	expr := part.Get("Regex").Str
	if expr == "" {
		return nil, errors.New("a pattern has neither String nor Regex")
	}
	if scan, ok := scanners[expr]; ok {
		return scan.pattern, nil
	}
	find, err := regex(expr)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", unsupported("pattern", expr), err)
	}
	return find, nil
}

func literal(s string) pattern {
	return func(text string, match func(start, end int)) {
		for at := 0; ; at += len(s) {
			n := strings.Index(text[at:], s)
			if n < 0 {
				return
			}
			at += n
			match(at, at+len(s))
		}
	}
}

// anyOf matches single characters.
func anyOf(is func(rune) bool) pattern {
	return func(text string, match func(start, end int)) {
		for i, r := range text {
			if is(r) {
				match(i, i+utf8.RuneLen(r))
			}
		}
	}
}

func regex(expr string) (pattern, error) {
	expr, err := fromOniguruma(expr)
	if err != nil {
		return nil, err
	}
	re, err := regexp2.Compile(expr, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, err
	}
	return func(text string, match func(start, end int)) {
		runes := []rune(text)
		// regexp2 counts runes. Matches come in order, so their byte offsets are found in one pass.
		runeAt, byteAt := 0, 0
		offset := func(index int) int {
			for ; runeAt < index; runeAt++ {
				byteAt += utf8.RuneLen(runes[runeAt])
			}
			return byteAt
		}
		// With no limit on time or stack, matching cannot fail.
		_ = re.FindRunesMatches(runes, 0, func(m regexp2.MatchView) bool {
			index, length, _ := m.GroupRange(0)
			start := offset(index)
			end := offset(index + length)
			match(start, end)
			return true
		})
	}, nil
}

var regexToken = regexp.MustCompile(`(?s)\\[pP]\{[^}]*\}|\\.|\[[\^:]?|&&|\{[\d,]+\}\+|.`)

// fromOniguruma adapts the reference's syntax to regexp2's. It flattens nested
// classes, and refuses what regexp2 would accept with another meaning.
func fromOniguruma(expr string) (string, error) {
	var out strings.Builder
	depth := 0
	for _, token := range regexToken.FindAllString(expr, -1) {
		inClass := depth > 0
		classOperator := inClass && (token == "&&" || token == "[^" || token == "[:")
		possessiveCount := !inClass && token[0] == '{' && len(token) > 1
		switch {
		case token == `\h`, token == `\H`, classOperator, possessiveCount:
			return "", fmt.Errorf("it uses %s", token)
		case token[0] == '[':
			depth++
			if inClass {
				continue
			}
		case token == "]" && inClass:
			depth--
			if depth > 0 {
				continue
			}
		}
		out.WriteString(token)
	}
	return out.String(), nil
}
