package yamlfile

import (
	"iter"

	"go.yaml.in/yaml/v3"
)

// Repeated returns the first of a mapping's keys that it has again further on, or nil.
func Repeated(n *yaml.Node) *yaml.Node {
	seen := map[string]*yaml.Node{}
	for key := range Pairs(n) {
		if first := seen[key.Value]; first != nil {
			return first
		}
		seen[key.Value] = key
	}
	return nil
}

// Pairs yields a mapping's keys and values in order, and nothing for nil or any other node.
func Pairs(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// Get follows a path of keys, or returns nil. Of a repeated key, the last counts.
func Get(n *yaml.Node, path ...string) *yaml.Node {
	for _, name := range path {
		var found *yaml.Node
		for key, value := range Pairs(n) {
			if key.Value == name {
				found = value
			}
		}
		n = found
	}
	return n
}

// Items returns a list's items, any other node as a list of one, and nothing for nil.
func Items(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

// IsNull reports whether a value is missing or null.
func IsNull(n *yaml.Node) bool { return n == nil || n.Tag == "!!null" }
