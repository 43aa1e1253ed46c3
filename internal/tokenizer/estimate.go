// Package tokenizer counts the tokens in text.
package tokenizer

// Estimate guesses the tokens in a prompt, at four bytes each.
func Estimate(text string) int { return (len(text) + 3) / 4 }

// EstimateChunk guesses the tokens in a piece of output. A short chunk is
// most often one token, whatever its bytes, so it counts words; text too long
// for that, such as a whole reply in a script without spaces, goes by its length.
func EstimateChunk(text string) int {
	const longChunk = 64
	if text == "" {
		return 0
	}
	words := 0
	afterSpace := true
	for i := range len(text) {
		isSpace := text[i] <= ' '
		if afterSpace && !isSpace {
			words++
		}
		afterSpace = isSpace
	}
	if len(text) > longChunk {
		return max(words, Estimate(text))
	}
	return max(1, words)
}
