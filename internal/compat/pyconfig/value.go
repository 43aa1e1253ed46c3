// Package pyconfig reads configs as Python tools do: YAML 1.1 with placeholders, format strings and shell words.
package pyconfig

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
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

// Unfilled stands in a text for a placeholder that has no value. Parse refuses it, unless it is in a comment.
func Unfilled(placeholder string) string {
	return "\ue000" + strings.NewReplacer("{", "\ue002", "}", "\ue003").Replace(placeholder) + "\ue001"
}

var unfilled = regexp.MustCompile("\ue000(.*?)\ue001")

// Parse reads a config whose placeholders have been filled. The hint says how to fill those that were not.
func Parse(path, text, hint string) (Value, error) {
	documents, err := yamlfile.Parse(path, []byte(text))
	if err != nil {
		return Value{}, err
	} else if len(documents) != 1 || documents[0].Kind != yaml.MappingNode {
		return Value{}, fmt.Errorf("%s: a config is one mapping of keys to values", path)
	}
	var missing []string
	seen := map[string]bool{}
	var walk func(*yaml.Node)
	walk = func(n *yaml.Node) {
		for _, match := range unfilled.FindAllStringSubmatch(n.Value, -1) {
			if name := strings.NewReplacer("\ue002", "{", "\ue003", "}").Replace(match[1]); !seen[name] {
				seen[name], missing = true, append(missing, fmt.Sprintf("%s:%d: the placeholder %s has no value", path, n.Line, name))
			}
		}
		for _, child := range n.Content {
			walk(child)
		}
	}
	if walk(documents[0]); missing != nil {
		return Value{}, fmt.Errorf("%s\n%s", strings.Join(missing, "\n"), hint)
	}
	return Value{Node: documents[0], file: &file{path: path}, line: documents[0].Line}, nil
}

// Empty returns a config with nothing in it.
func Empty(path string) Value { return Value{file: &file{path: path}, line: 1} }

// Err returns the first problem with any value of the file.
func (v Value) Err() error { return v.file.err }

// Where returns the file, the line and the key.
func (v Value) Where() string { return fmt.Sprintf("%s:%d: %s", v.file.path, v.line, v.name) }

// Errorf returns an error about the value.
func (v Value) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", v.Where(), fmt.Errorf(format, args...))
}

// Fail keeps a problem for Err.
func (v Value) Fail(format string, args ...any) {
	v.file.err = cmp.Or(v.file.err, v.Errorf(format, args...))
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

func (v Value) child(name string, n *yaml.Node) Value {
	if v.Node, v.name = n, name; n != nil {
		v.line = n.Line
	}
	return v
}

// Get follows a path of keys. Of a repeated key, the last counts.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		if !v.Null() && !v.IsMap() {
			v.Fail("must be a mapping of keys to values")
		}
		v = v.child(name, yamlfile.Get(v.Node, name))
	}
	return v
}

// Pairs yields each key of a mapping once, with its value.
func (v Value) Pairs() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !v.Null() && !v.IsMap() {
			v.Fail("must be a mapping of keys to values")
		}
		for key, n := range yamlfile.Pairs(v.Node) {
			if last := v.Get(key.Value); last.Node == n && !yield(key.Value, last) {
				return
			}
		}
	}
}

// Items returns a list's items, or a single value as a list of one.
func (v Value) Items() (items []Value) {
	if v.Null() {
		return nil
	}
	for _, n := range yamlfile.Items(v.Node) {
		items = append(items, v.child(v.name, n))
	}
	return items
}

// Text returns a single value as it is written, and nothing for null.
func (v Value) Text() string {
	if v.Null() {
		return ""
	} else if v.Node.Kind != yaml.ScalarNode {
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

func boolean(text string) (value, is bool) {
	i := slices.Index([]string{"yes", "true", "on", "no", "false", "off"}, strings.ToLower(strings.TrimSpace(text)))
	return i >= 0 && i < 3, i >= 0
}

// Bool returns a switch, or the usual value for null.
func (v Value) Bool(usual bool) bool {
	if v.Null() {
		return usual
	}
	value, is := boolean(v.Text())
	if !is {
		v.Fail("%q is not yes or no", v.Text())
	}
	return value
}

// Float returns a number of 0 or more, or the usual value for null.
func (v Value) Float(usual float64) float64 {
	if v.Null() {
		return usual
	}
	x, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(v.Text()), "_", ""), 64)
	if err != nil || !(x >= 0 && x <= 1e9) {
		v.Fail("%q is not a number from 0 to 1000000000", v.Text())
		return usual
	}
	return x
}

// Int returns a whole number of at least least, or the usual value for null.
func (v Value) Int(usual, least int) int {
	x := v.Float(float64(usual))
	if !v.Null() && (x != math.Trunc(x) || x < float64(least)) {
		v.Fail("%q is not a whole number of %d or more", v.Text(), least)
		return usual
	}
	return int(x)
}

// JSON returns the value as Python would send it: a bare yes is true.
func (v Value) JSON() (value any) {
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
	if b, is := boolean(v.Node.Value); is && v.Node.Style == 0 {
		return b
	}
	if tag := v.Node.ShortTag(); tag != "!!int" && tag != "!!float" || v.Node.Decode(&value) != nil {
		return v.Node.Value
	}
	return value
}
