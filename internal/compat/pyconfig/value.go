package pyconfig

import (
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A Value is a part of a config, or the place of one that is missing. Reading
// it never fails: the first problem is kept for Err.
type Value struct {
	Node *yaml.Node
	file *file
	name string
	line int
}

type file struct {
	path string
	err  error
}

// Err returns the first problem with any value of the file.
func (v Value) Err() error { return v.file.err }

// Where returns the file, the line and the key.
func (v Value) Where() string { return fmt.Sprintf("%s:%d: %s", v.file.path, v.line, v.name) }

// Errorf returns an error about the value.
func (v Value) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", v.Where(), fmt.Errorf(format, args...))
}

// Fail records a problem for Err, unless the file already has one.
func (v Value) Fail(format string, args ...any) {
	if v.file.err == nil {
		v.file.err = v.Errorf(format, args...)
	}
}

// Null reports whether the value is missing or empty.
func (v Value) Null() bool { return yamlfile.IsNull(v.Node) }

// IsMap reports whether it is a mapping.
func (v Value) IsMap() bool { return v.Node != nil && v.Node.Kind == yaml.MappingNode }

// Or returns the other value where this one is null.
func (v Value) Or(other Value) Value {
	if v.Null() && !other.Null() {
		return other
	}
	return v
}

// child returns a value within v. One that is missing takes v's line, so that an error about it has a place.
func (v Value) child(name string, n *yaml.Node) Value {
	child := Value{Node: n, file: v.file, name: name, line: v.line}
	if n != nil {
		child.line = n.Line
	}
	return child
}

// checkMap records a problem unless the value is a mapping or null.
func (v Value) checkMap() {
	if !v.Null() && !v.IsMap() {
		v.Fail("must be a mapping of keys to values")
	}
}

// Get follows a path of keys. Where a key is repeated, its last value counts.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		v.checkMap()
		v = v.child(name, yamlfile.Get(v.Node, name))
	}
	return v
}

// Pairs yields each key of a mapping once, with its value.
func (v Value) Pairs() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		v.checkMap()
		for key, n := range yamlfile.Pairs(v.Node) {
			value := v.Get(key.Value)
			if value.Node != n {
				continue // The key is repeated, and this is not the value that counts.
			}
			if !yield(key.Value, value) {
				return
			}
		}
	}
}

// Items returns a list's items, or a single value as a list of one.
func (v Value) Items() []Value {
	if v.Null() {
		return nil
	}
	var items []Value
	for _, n := range yamlfile.Items(v.Node) {
		items = append(items, v.child(v.name, n))
	}
	return items
}

// Text returns a single value as it is written, and nothing for null.
func (v Value) Text() string {
	if v.Null() {
		return ""
	}
	if v.Node.Kind != yaml.ScalarNode {
		v.Fail("takes one value, not a list or a mapping")
	}
	return v.Node.Value
}

// Need is Text for a value that must be there.
func (v Value) Need() string {
	if v.Text() == "" {
		v.Fail("missing")
	}
	return v.Text()
}

// parseBool accepts the words that YAML 1.1 has for true and false.
func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "yes", "true", "on":
		return true, true
	case "no", "false", "off":
		return false, true
	}
	return false, false
}

// Bool returns a yes or no, or the fallback for null.
func (v Value) Bool(fallback bool) bool {
	if v.Null() {
		return fallback
	}
	value, ok := parseBool(v.Text())
	if !ok {
		v.Fail("%q is not yes or no", v.Text())
	}
	return value
}

// Float returns a number of 0 or more, or the fallback for null.
func (v Value) Float(fallback float64) float64 {
	if v.Null() {
		return fallback
	}
	digits := strings.ReplaceAll(strings.TrimSpace(v.Text()), "_", "")
	x, err := strconv.ParseFloat(digits, 64)
	inRange := x >= 0 && x <= 1e9 // This is false for NaN too.
	if err != nil || !inRange {
		v.Fail("%q is not a number from 0 to 1000000000", v.Text())
		return fallback
	}
	return x
}

// Int returns a whole number that is no less than least, or the fallback for null.
func (v Value) Int(fallback, least int) int {
	if v.Null() {
		return fallback
	}
	x := v.Float(float64(fallback))
	if x != math.Trunc(x) || x < float64(least) {
		v.Fail("%q is not a whole number of %d or more", v.Text(), least)
		return fallback
	}
	return int(x)
}

// JSON returns the value as Python would send it. For example, a yes without quotes is true.
func (v Value) JSON() any {
	switch {
	case v.Null():
		return nil
	case v.IsMap():
		object := map[string]any{}
		for key, inner := range v.Pairs() {
			object[key] = inner.JSON()
		}
		return object
	case v.Node.Kind == yaml.SequenceNode:
		list := []any{}
		for _, item := range v.Items() {
			list = append(list, item.JSON())
		}
		return list
	}
	return scalarJSON(v.Node)
}

// scalarJSON returns a bool or a number where the node is one, and otherwise its text.
func scalarJSON(n *yaml.Node) any {
	unquoted := n.Style == 0
	if value, ok := parseBool(n.Value); ok && unquoted {
		return value
	}
	if tag := n.ShortTag(); tag == "!!int" || tag == "!!float" {
		var number any
		if err := n.Decode(&number); err == nil {
			return number
		}
	}
	return n.Value
}
