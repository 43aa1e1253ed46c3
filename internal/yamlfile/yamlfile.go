// Package yamlfile reads users' YAML and JSON configs as trees that know their lines.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/textfile"
)

// The limits of a file, once its aliases are written out.
const (
	MaxBytes = 4 << 20
	maxNodes = 1_000_000
	maxDepth = 100
)

// Read returns a file's documents, with no alias, merge key or comment left in them.
func Read(path string) ([]*yaml.Node, error) {
	text, err := textfile.Read(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse is Read for text that is already in hand. Empty documents are left out.
func Parse(path string, text []byte) ([]*yaml.Node, error) {
	if json.Valid(text) && utf8.Valid(text) {
		text = jsonToYAML(text)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	e := expander{path: path}
	var documents []*yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, syntaxError(path, err)
		}
		root, err := e.expand(document.Content[0], 0)
		if err != nil {
			return nil, err
		}
		if !IsNull(root) {
			documents = append(documents, root)
		}
	}
}

var errorWithLine = regexp.MustCompile(`(?s)^yaml: line (\d+): (.*)`)

// syntaxError puts the library's error in the form path:line: message.
func syntaxError(path string, err error) error {
	if parts := errorWithLine.FindStringSubmatch(err.Error()); parts != nil {
		return fmt.Errorf("%s:%s: %s", path, parts[1], parts[2])
	}
	return fmt.Errorf("%s: %w", path, err)
}

// jsonPart matches a tab, or a string with the colon that makes it a key.
var jsonPart = regexp.MustCompile(`\t|"(?:[^"\\]|\\.)*"(?:\s*:)?`)

// jsonToYAML rewrites the parts of JSON that are not YAML, and keeps everything on its line. Those are some escapes
// and characters, tabs that indent, a line break before a colon, and a long key that has no "?" before it.
func jsonToYAML(text []byte) []byte {
	return jsonPart.ReplaceAllFunc(text, func(part []byte) []byte {
		end := bytes.LastIndexByte(part, '"') + 1
		var decoded string
		if json.Unmarshal(part[:end], &decoded) != nil {
			return []byte(" ") // It is a tab.
		}
		quoted := strconv.AppendQuote(nil, decoded)
		isKey := end < len(part)
		if !isKey {
			return quoted
		}
		newline := []byte("\n")
		lineBreaks := bytes.Repeat(newline, bytes.Count(part, newline))
		return fmt.Appendf(nil, "? %s:%s", quoted, lineBreaks)
	})
}
