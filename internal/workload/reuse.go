package workload

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
)

// leastShared is the fewest bytes for which prompts count as beginning alike. No cache has blocks so small.
const leastShared = 16

// A reuseIndex works out the ideal reuse of requests: what a cache that forgets nothing would serve of each.
type reuseIndex struct {
	vocabulary *Vocabulary
	tree       prefixTree
}

// add returns how many tokens at the start of a request an earlier one had too.
// Templates differ in where they put the tools, so those are counted by themselves.
func (x *reuseIndex) add(r api.Request) (int, error) {
	cache := cacheOf(r)
	tools, err := x.addText(cache+"tools", string(r.Fields["tools"]))
	if err != nil {
		return 0, err
	}
	var text strings.Builder
	for _, m := range r.Messages {
		text.WriteString(promptText(m))
		text.WriteString(mediaMark(m))
		text.WriteString("\n\n")
	}
	messages, err := x.addText(cache+"messages", text.String())
	return tools + messages, err
}

// cacheOf names the cache that a request can be served from. Neither adapters nor tenants with salts share one.
func cacheOf(r api.Request) string { return fmt.Sprintf("%q %s ", r.Model, r.Fields["cache_salt"]) }

func (x *reuseIndex) addText(root, text string) (int, error) {
	shared, err := x.tree.add(root, text)
	if err != nil || shared < leastShared {
		return 0, err
	}
	return x.vocabulary.count(strings.TrimSpace(strings.ToValidUTF8(text[:shared], "")))
}

func (x *reuseIndex) close() { x.tree.edges.close() }

// promptText returns all the text that a message puts into the prompt.
func promptText(m api.Message) string {
	text := m.Text()
	for _, call := range m.ToolCalls() {
		text += call.Name + call.Text
	}
	return text
}

// mediaMark returns a few letters that stand for what a message holds beside text, if it may hold any.
func mediaMark(m api.Message) string {
	blocks, _ := m.Raw["content"].([]any)
	images := m.Images()
	if blocks == nil && images == nil {
		return ""
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%s", blocks)
	for _, image := range images {
		hash.Write(image.Base64)
	}
	return fmt.Sprintf("%.4x", hash.Sum(nil))
}

// A prefixTree is a radix tree whose edges wait in a file. It takes one entry in memory for each text, and reads
// no more than a text's own length to add it.
type prefixTree struct {
	edges    spool
	branches map[branch]blob
	roots    map[string]int64
}

// A branch is a place where a text left all earlier ones, and the byte that it went on with. The place is the offset
// in the file at which the shared bytes end, or a root's negative number.
type branch int64

// add returns the length of the longest start that a text shares with an earlier one under that root.
func (t *prefixTree) add(root, text string) (int, error) {
	if t.branches == nil {
		t.branches = map[branch]blob{}
		t.roots = map[string]int64{}
	}
	if t.roots[root] == 0 {
		t.roots[root] = -1 - int64(len(t.roots))
	}
	at := t.roots[root]
	for shared := 0; shared < len(text); {
		place := branch(at<<8 | int64(text[shared]))
		edge, known := t.branches[place]
		if !known {
			edge, err := t.edges.put([]byte(text[shared:]))
			t.branches[place] = edge
			return shared, err
		}
		matched, err := t.match(edge, text[shared:])
		if err != nil {
			return 0, err
		}
		shared += matched
		at = edge.offset + int64(matched)
	}
	return len(text), nil
}

// match returns how far a text follows an edge. It reads in growing pieces, since most texts leave an edge early.
func (t *prefixTree) match(edge blob, text string) (int, error) {
	limit := min(edge.size, len(text))
	matched := 0
	for piece := 256; matched < limit; piece *= 4 {
		data, err := t.edges.get(blob{offset: edge.offset + int64(matched), size: min(piece, limit-matched)})
		if err != nil {
			return 0, err
		}
		for _, b := range data {
			if b != text[matched] {
				return matched, nil
			}
			matched++
		}
	}
	return matched, nil
}
