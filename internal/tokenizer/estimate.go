// Package tokenizer counts the tokens in text.
package tokenizer

// Estimate guesses the tokens in a prompt, at four bytes each.
func Estimate(text string) int { return (len(text) + 3) / 4 }

// LongChunk is the most bytes of output that EstimateChunk counts by their words alone.
const LongChunk = 64

// EstimateChunk guesses the tokens in a piece of output. A short chunk is
// most often one token, whatever its bytes, so it counts words; text too long
// for that, such as a whole reply in a script without spaces, goes by its length.
func EstimateChunk(text string) int {
	if text == "" {
		return 0
	}
	words := Words(text)
	if len(text) > LongChunk {
		return max(words, Estimate(text))
	}
	return max(1, words)
}

// Words counts the runs of text between white space. Each takes at least one token.
func Words(text string) int {
	words := 0
	afterSpace := true
	for i := range len(text) {
		isSpace := text[i] <= ' '
		if afterSpace && !isSpace {
			words++
		}
		afterSpace = isSpace
	}
	return words
}
