package grade

import (
	"math/big"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// plain takes out of a text what does not change an answer: letter case, spacing and a final full stop.
func plain(text string) string {
	words := strings.Fields(strings.ToLower(norm.NFC.String(text)))
	return strings.TrimSuffix(strings.Join(words, " "), ".")
}

// contains reports whether the reply has the reference as whole words, so that "4" is not found in "14" or "4.5".
func contains(reply, reference string) bool {
	reply, reference = plain(reply), plain(reference)
	for from := 0; reference != ""; {
		at := strings.Index(reply[from:], reference)
		if at < 0 {
			break
		}
		start := from + at
		end := start + len(reference)
		if !insideWord(reply, start) && !insideWord(reply, end) {
			return true
		}
		from = start + 1
	}
	return false
}

var splitNumber = regexp.MustCompile(`^\d[.,]\d`)

// insideWord reports whether a place in a text is in the middle of a word or of a number.
func insideWord(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	sign, _ := utf8.DecodeLastRuneInString(strings.TrimSuffix(text[:at], "-"))
	return joins(before) && joins(after) ||
		before == '-' && unicode.IsDigit(after) && !joins(sign) ||
		at >= 1 && splitNumber.MatchString(text[at-1:]) ||
		at >= 2 && splitNumber.MatchString(text[at-2:])
}

// joins reports whether a character forms a word with its neighbours.
func joins(r rune) bool { return (unicode.IsLetter(r) || unicode.IsDigit(r)) && !unspaced(r) }

// unspaced reports whether a character's script puts no spaces between words.
func unspaced(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

var (
	// numberPattern matches a fraction, or a number that may have commas between its thousands.
	numberPattern = regexp.MustCompile(
		`-?\$?(?:\d+/[1-9]\d*|(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?(?:[eE][-+]?\d\d?\b)?|\B\.\d+)`)
	latexFraction  = regexp.MustCompile(`\\[dt]?frac\{(\d+)\}\{(\d+)\}`)
	numberSpelling = strings.NewReplacer("−", "-", "{,}", ",", `\$`, "$")
	numberMarks    = strings.NewReplacer(",", "", "$", "")
)

// lastNumber returns nil for a text that has none.
func lastNumber(text string) *big.Rat {
	const longest = 100
	text = latexFraction.ReplaceAllString(numberSpelling.Replace(lastWordWithDigit(text)), "$1/$2")
	found := numberPattern.FindAllStringIndex(text, -1)
	if found == nil {
		return nil
	}
	start, end := found[len(found)-1][0], found[len(found)-1][1]
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	if text[start] == '-' && joins(before) { // a hyphen, as in 10-12
		start++
	}
	if end-start > longest {
		return nil
	}
	above, below, isFraction := strings.Cut(numberMarks.Replace(text[start:end]), "/")
	number, _ := new(big.Rat).SetString(above) // The pattern admits only numbers.
	if isFraction {
		divisor, _ := new(big.Rat).SetString(below)
		number.Quo(number, divisor)
	}
	return number
}

// lastWordWithDigit spares the slow pattern the rest of a long reply. No number has a space in it.
func lastWordWithDigit(text string) string {
	const spaces = " \t\n"
	digit := strings.LastIndexAny(text, "0123456789")
	if digit < 0 {
		return ""
	}
	start := strings.LastIndexAny(text[:digit], spaces) + 1
	if rest := strings.IndexAny(text[digit:], spaces); rest >= 0 {
		return text[start : digit+rest]
	}
	return text[start:]
}

func sameNumber(reply, reference string) bool {
	got, want := lastNumber(reply), lastNumber(reference)
	return got != nil && want != nil && got.Cmp(want) == 0
}
