package plan

import (
	"fmt"
	"math"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// This file makes, edits and converts the YAML trees that a plan is kept as.

func newMapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

func newList() *yaml.Node { return &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle} }

func scalar(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

// stringScalar stays a string when it is written, even if it looks like a number or a null.
func stringScalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// scalars returns a mapping's values as text.
func scalars(n *yaml.Node) map[string]string {
	m := map[string]string{}
	for key, v := range yamlfile.Pairs(n) {
		m[key.Value] = v.Value
	}
	return m
}

// descend returns the node at a path of keys, and adds the mappings that are missing on the way.
func descend(n *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		child := yamlfile.Get(n, key)
		if yamlfile.IsNull(child) {
			child = newMapping()
			put(n, key, child)
		}
		n = child
	}
	return n
}

// put sets a key of a mapping. It leaves any other node as it is, for Cells to refuse.
func put(mapping *yaml.Node, key string, n *yaml.Node) {
	if mapping.Kind != yaml.MappingNode {
		return
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			mapping.Content[i+1] = n
			return
		}
	}
	mapping.Content = append(mapping.Content, scalar(key), n)
}

func clone(n *yaml.Node) *yaml.Node {
	c := *n
	c.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		c.Content[i] = clone(child)
	}
	return &c
}

// clearLines marks a tree as one that came from no line of a file.
func clearLines(n *yaml.Node) {
	n.Line = 0
	for _, child := range n.Content {
		clearLines(child)
	}
}

// toJSON converts a node to what encoding/json can write: every key is a string, and a date stays text.
func toJSON(n *yaml.Node) (any, error) {
	switch n.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for key, child := range yamlfile.Pairs(n) {
			v, err := toJSON(child)
			if err != nil {
				return nil, err
			}
			object[key.Value] = v
		}
		return object, nil
	case yaml.SequenceNode:
		list := []any{}
		for _, child := range n.Content {
			v, err := toJSON(child)
			if err != nil {
				return nil, err
			}
			list = append(list, v)
		}
		return list, nil
	}
	return scalarToJSON(n)
}

func scalarToJSON(n *yaml.Node) (any, error) {
	var v any
	if err := n.Decode(&v); err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case time.Time:
		return n.Value, nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("%s is not a number in JSON", n.Value)
		}
	}
	return v, nil
}

// fromJSON converts JSON to a node, and keeps each number as it was written.
func fromJSON(v gjson.Result) *yaml.Node {
	n := scalar(v.Raw)
	switch {
	case v.Type == gjson.String:
		n.SetString(v.Str)
	case v.IsArray():
		n = newList()
		for _, item := range v.ForEach {
			n.Content = append(n.Content, fromJSON(item))
		}
	case v.IsObject():
		n = newMapping()
		for name, field := range v.ForEach {
			put(n, name.Str, fromJSON(field))
		}
	}
	return n
}
