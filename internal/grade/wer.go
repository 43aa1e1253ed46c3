package grade

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// words returns a text's words without case or punctuation. In a script with no spaces, each character is one.
func words(text string) []string {
	var spaced strings.Builder
	for _, r := range strings.ToLower(norm.NFC.String(text)) {
		switch {
		case r == '\'' || r == '’':
		case unspaced(r):
			spaced.WriteString(" " + string(r) + " ")
		case unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r):
			spaced.WriteRune(r)
		default:
			spaced.WriteByte(' ')
		}
	}
	return strings.Fields(spaced.String())
}

// leastWordErrors holds a reply against the reference that it is nearest to, and returns that one's length too.
func leastWordErrors(reply string, references []string) (errors, length int) {
	heard := words(reply)
	for i, reference := range references {
		said := words(reference)
		distance := editDistance(heard, said)
		if i == 0 || distance < errors {
			errors, length = distance, len(said)
		}
	}
	return errors, length
}

// editDistance is Levenshtein's, in words.
func editDistance(a, b []string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			substituted := diagonal
			if a[i] != b[j] {
				substituted++
			}
			diagonal = row[j+1]
			row[j+1] = min(substituted, row[j+1]+1, row[j]+1)
		}
	}
	return row[len(b)]
}
