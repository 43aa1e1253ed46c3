package grade

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/inferbench/inferbench/internal/record"
)

const (
	longestPiece = 32 // bytes
	// A piece must come this often in a row. Bare punctuation needs half as many, and a number four times as many.
	leastRepeats = 8
)

// Garbled says in which way a reply is no text that a working model writes, or returns nothing.
func Garbled(text string) string {
	switch {
	case isNotText(text):
		return record.NotText
	case isRepeated(text):
		return record.Repeated
	}
	return ""
}

// isNotText reports whether a tenth of the characters are broken. A limit may break one, so that is not enough.
func isNotText(text string) bool {
	var all, broken int
	for _, r := range text {
		all++
		if r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) {
			broken++
		}
	}
	return broken >= 2 && broken*10 >= all
}

// isRepeated reports whether the last nine tenths of a text are one piece, over and over.
func isRepeated(text string) bool {
	if trimmed := strings.TrimSpace(text); trimmed != "" {
		text = trimmed
	}
	tail := text[len(text)/10:]
	for size := 1; size <= min(longestPiece, len(tail)/2); size++ {
		if tail[size:] != tail[:len(tail)-size] {
			continue
		}
		repeats := (len(text) + min(1, size-1)) / size // The last piece may have lost a space.
		switch {
		case strings.ContainsFunc(text, unicode.IsLetter):
			return repeats >= leastRepeats
		case strings.ContainsFunc(text, unicode.IsDigit):
			return repeats >= 4*leastRepeats
		}
		return repeats >= leastRepeats/2
	}
	return false
}
