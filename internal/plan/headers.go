package plan

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// Headers are extra HTTP headers. A value may name environment variables as ${NAME}.
type Headers map[string]string

var (
	headerName   = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// Variable matches a reference to the environment, and captures its name.
	Variable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)
)

// Has reports whether there is a header of that name.
func (h Headers) Has(name string) bool {
	for given := range h {
		if strings.EqualFold(given, name) {
			return true
		}
	}
	return false
}

// with returns the headers of both. Where they share a name, it takes the value of over.
func (h Headers) with(over Headers) Headers {
	both := Headers{}
	maps.Copy(both, h)
	maps.DeleteFunc(both, func(name, _ string) bool { return over.Has(name) })
	maps.Copy(both, over)
	return both
}

func (h *Headers) plain() any   { return map[string]string(*h) }
func (*Headers) kind() string   { return "headers" }
func (*Headers) schema() schema { return schema{"type": "object"} }
func (*Headers) isList() bool   { return false }

// Values may be secret, so no message quotes one.
func (h *Headers) parse(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return errors.New("must map header names to values")
	}
	*h = scalars(n)
	for name, v := range *h {
		if !headerName.MatchString(name) || v == "" || strings.ContainsAny(v, "\r\n\x00") {
			return errors.New("a header is 'Name: value', on one line")
		}
		if v == secret.Redacted {
			return fmt.Errorf("the value of %s was not stored with the plan: give it again, best as ${VARIABLE}", name)
		}
	}
	return nil
}

func (*Headers) fromFlag(uses []string) (*yaml.Node, error) {
	return mappingFromFlag(uses, ":=", "a header is 'Name: value'")
}

func (h *Headers) toFlags(flag string) []string {
	var args []string
	for _, name := range slices.Sorted(maps.Keys(*h)) {
		args = append(args, flag, name+": "+secretRefs{}.header(name, (*h)[name]))
	}
	return args
}

func (*Headers) redact(n *yaml.Node, names secretRefs) {
	for name, v := range yamlfile.Pairs(n) {
		*v = *scalar(names.header(name.Value, v.Value))
	}
}
