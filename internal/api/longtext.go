package api

// longText is the length from which a text is lifted out of its body as an image is. An agent sends its whole history
// with each turn, and the bodies then share those bytes with the session.
const longText = 2 << 10

// standsAsItIs says which bytes encoding/json writes unchanged inside a string.
var standsAsItIs = func() (table [256]bool) {
	for b := ' '; b <= '~'; b++ {
		table[b] = b != '"' && b != '\\' && b != '<' && b != '>' && b != '&'
	}
	return table
}()

func isLongAndPlain(part Part) bool {
	if len(part.Text) < longText || part.Kind != TextPart && part.Kind != ToolResultPart {
		return false
	}
	for _, b := range []byte(part.Text) {
		if !standsAsItIs[b] {
			return false
		}
	}
	return true
}

// Echo returns how many bytes of a request its replies begin with. Only a protocol that repeats its output has any.
func (p *Protocol) Echo(r Request) int {
	if !p.cumulative {
		return 0
	}
	return len(r.Text())
}
