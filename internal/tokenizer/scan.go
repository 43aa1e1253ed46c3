package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The commonest patterns have scanners, which match the same text as the
// regular expression several times faster.
const (
	gpt2Regex   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Regex = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}` +
		`| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwenRegex = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}` +
		`| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

var scanners = map[string]scanner{
	gpt2Regex:   scanGPT2,
	llama3Regex: func(s string) int { return scanLlama3(s, 3) },
	qwenRegex:   func(s string) int { return scanLlama3(s, 1) },
}

// A scanner returns the length of the match at the start of a non-empty text.
type scanner func(text string) int

func (scan scanner) pattern(text string, match func(start, end int)) {
	for at := 0; at < len(text); {
		end := at + scan(text[at:])
		match(at, end)
		at = end
	}
}

func scanGPT2(s string) int {
	if n := contraction(s, func(a, b string) bool { return a == b }); n > 0 {
		return n
	}
	rest := strings.TrimPrefix(s, " ")
	if c, _ := classAt(rest); c != space {
		return len(s) - len(rest) + runLength(rest, c)
	}
	return spaces(s, runLength(s, space))
}

func scanLlama3(s string, maxDigits int) int {
	if n := contraction(s, strings.EqualFold); n > 0 {
		return n
	}
	first, n := classAt(s)
	second, _ := classAt(s[n:])
	switch {
	case first == number:
		for range maxDigits - 1 {
			if c, size := classAt(s[n:]); c == number {
				n += size
			}
		}
		return n
	case first == letter, second == letter && s[0] != '\r' && s[0] != '\n':
		return n + runLength(s[n:], letter)
	case first == other, second == other && s[0] == ' ':
		n += runLength(s[n:], other)
		return len(s) - len(strings.TrimLeft(s[n:], "\r\n"))
	}
	n = runLength(s, space)
	if last := strings.LastIndexAny(s[:n], "\r\n"); last >= 0 {
		return last + 1
	}
	return spaces(s, n)
}

// contraction returns the length of the English contraction, such as 'll, that s starts with, or 0.
func contraction(s string, equal func(a, b string) bool) int {
	if s[0] != '\'' {
		return 0
	}
	// Lengths go by characters, because the two-byte ſ folds to s.
	for _, suffix := range [...]string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"} {
		end := 0
		for range len(suffix) {
			_, size := utf8.DecodeRuneInString(s[end:])
			end += size
		}
		if equal(s[:end], suffix) {
			return end
		}
	}
	return 0
}

// spaces matches \s+(?!\S)|\s+ given a run of n bytes: the last space is left
// for the word that follows.
func spaces(s string, n int) int {
	_, size := utf8.DecodeLastRuneInString(s[:n])
	if n < len(s) && n > size {
		return n - size
	}
	return n
}

type class int

const (
	space class = iota // also the end of the text
	letter
	number
	other
)

// classAt returns the class of the first character of s, and its size in bytes.
func classAt(s string) (c class, size int) {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case unicode.IsLetter(r):
		return letter, size
	case size == 0, unicode.IsSpace(r):
		return space, size
	case unicode.IsNumber(r):
		return number, size
	default:
		return other, size
	}
}

// runLength returns the length of the characters of one class that s starts with.
func runLength(s string, want class) int {
	n := 0
	for n < len(s) {
		c, size := classAt(s[n:])
		if c != want {
			break
		}
		n += size
	}
	return n
}
