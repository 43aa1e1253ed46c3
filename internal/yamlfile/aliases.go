package yamlfile

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// An expander writes out the aliases and merge keys of one file, within the file's limits.
type expander struct {
	path  string
	nodes int // written out so far
	size  int // of their text, in bytes
}

// expand returns a copy of a tree that has no alias, merge key or comment.
func (e *expander) expand(n *yaml.Node, depth int) (*yaml.Node, error) {
	e.nodes++
	if e.nodes > maxNodes || depth > maxDepth {
		return nil, e.tooLarge(n, fmt.Sprintf("has over %d values or nests over %d deep", maxNodes, maxDepth))
	}
	if n.Kind == yaml.AliasNode {
		return e.expand(n.Alias, depth+1)
	}
	e.size += len(n.Value)
	if e.size > MaxBytes {
		return nil, e.tooLarge(n, fmt.Sprintf("is over the limit of %d KiB", MaxBytes>>10))
	}

	plain := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line}
	for _, child := range n.Content {
		expanded, err := e.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		plain.Content = append(plain.Content, expanded)
	}
	if plain.Kind == yaml.MappingNode {
		merge(plain)
	}
	return plain, nil
}

func (e *expander) tooLarge(n *yaml.Node, how string) error {
	return fmt.Errorf("%s:%d: with its aliases written out, the file %s", e.path, n.Line, how)
}

// merge replaces each "<<" with those pairs of its mappings that n lacks.
func merge(n *yaml.Node) {
	var pairs, sources []*yaml.Node
	has := map[string]bool{}
	keep := func(key, value *yaml.Node) {
		has[key.Value] = true
		pairs = append(pairs, key, value)
	}
	for key, value := range Pairs(n) {
		if key.Tag == "!!merge" {
			sources = append(sources, Items(value)...)
		} else {
			keep(key, value)
		}
	}
	for _, source := range sources {
		for key, value := range Pairs(source) {
			if !has[key.Value] {
				keep(key, value)
			}
		}
	}
	n.Content = pairs
}
