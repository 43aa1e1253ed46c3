// Package pyconfig reads configs as Python tools do: YAML 1.1 with placeholders, format strings and shell words.
package pyconfig

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A placeholder without a value is marked with characters of Unicode's private use area, which YAML takes
// for plain text. Its braces are swapped for such characters too, or YAML would read them as a mapping.
const (
	markStart  = "\ue000"
	markEnd    = "\ue001"
	openBrace  = "\ue002"
	closeBrace = "\ue003"
)

var (
	hideBraces    = strings.NewReplacer("{", openBrace, "}", closeBrace)
	restoreBraces = strings.NewReplacer(openBrace, "{", closeBrace, "}")
	unfilledMark  = regexp.MustCompile(markStart + "(.*?)" + markEnd)
)

// Unfilled returns the text to put in place of a placeholder that has no value.
// Parse refuses that text, unless it is in a comment.
func Unfilled(placeholder string) string {
	return markStart + hideBraces.Replace(placeholder) + markEnd
}

// Parse reads a config whose placeholders have been filled. The hint says how to fill those that were not.
func Parse(path, text, hint string) (Value, error) {
	documents, err := yamlfile.Parse(path, []byte(text))
	if err != nil {
		return Value{}, err
	}
	if len(documents) != 1 || documents[0].Kind != yaml.MappingNode {
		return Value{}, fmt.Errorf("%s: a config is one mapping of keys to values", path)
	}
	root := documents[0]
	if problems := findUnfilled(path, root); problems != nil {
		return Value{}, fmt.Errorf("%s\n%s", strings.Join(problems, "\n"), hint)
	}
	return Value{Node: root, file: &file{path: path}, line: root.Line}, nil
}

// findUnfilled returns a message for the first use of each placeholder that has no value.
func findUnfilled(path string, root *yaml.Node) []string {
	var problems []string
	seen := map[string]bool{}
	var walk func(*yaml.Node)
	walk = func(n *yaml.Node) {
		for _, match := range unfilledMark.FindAllStringSubmatch(n.Value, -1) {
			name := restoreBraces.Replace(match[1])
			if !seen[name] {
				seen[name] = true
				problems = append(problems, fmt.Sprintf("%s:%d: the placeholder %s has no value", path, n.Line, name))
			}
		}
		for _, child := range n.Content {
			walk(child)
		}
	}
	walk(root)
	return problems
}

// Empty returns a config with nothing in it.
func Empty(path string) Value { return Value{file: &file{path: path}, line: 1} }
