package sim

import "strings"

const (
	blockTokens = 16  // the prefix cache's unit, as in vLLM
	imageTokens = 256 // whatever the image's size
	longestEOS  = 256 // a reply that may stop by itself does so before this length
)

// A prompt keeps only what the simulation needs of the text: its length, and
// hashes. The hash runs over all tokens so far, so two prompts share a block
// only when they share everything before it.
type prompt struct {
	tokens int
	hash   uint64
	blocks []uint64 // the hash at the end of each whole block
}

// addToken uses FNV-1a's step rather than a seeded hash, so that a prompt gets
// the same reply from every process.
func (p *prompt) addToken(token string) {
	const prime = 1099511628211
	for i := range len(token) {
		p.hash = (p.hash ^ uint64(token[i])) * prime
	}
	p.hash = (p.hash ^ ' ') * prime
	p.tokens++
	if p.tokens%blockTokens == 0 {
		p.blocks = append(p.blocks, p.hash)
	}
}

func (p *prompt) addText(text string) {
	for word := range strings.FieldsSeq(text) {
		p.addToken(word)
	}
}

func (p *prompt) addImage(url string) {
	p.addToken(url)
	for range imageTokens - 1 {
		p.addToken("<image>")
	}
}

// naturalLength is the length at which the model stops by itself. It is shorter than any limit
// above 1, so a client that forgets ignore_eos always gets fewer tokens than it asked for.
func (p *prompt) naturalLength(limit int) int {
	limit = min(limit, longestEOS)
	if limit == 1 {
		return 1
	}
	half := limit / 2
	return half + int((p.hash>>32)%uint64(limit-half))
}

// word returns token i of the reply to p, with its leading space.
func (p *prompt) word(i int) string {
	return vocabulary[(p.hash>>32+uint64(i))%uint64(len(vocabulary))]
}

var vocabulary = [...]string{
	" these", " words", " come", " from", " a", " simulated", " engine", " and", " mean", " nothing",
}
