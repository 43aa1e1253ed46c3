package plan

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// parsed is a document whose every value has been checked, and whose cells are not yet made.
type parsed struct {
	sections [][]variant
	excluded []variant
}

// A parseError is a problem at one node of a document.
type parseError struct {
	node    *yaml.Node
	key     *Key // whose value is wrong; nil if the problem is the document's shape
	problem string
}

func (e *parseError) Error() string {
	if e.key == nil {
		return e.problem
	}
	return strings.Join(e.key.Path, ".") + ": " + e.problem
}

func errorAtNode(n *yaml.Node, format string, args ...any) *parseError {
	return &parseError{node: n, problem: fmt.Sprintf(format, args...)}
}

// structure is the words of a document's top level that are no keys of a cell.
var structure = []string{version, exclude, pathsFrom, "hosts", "server", "workload", "load"}

// A reader turns mappings into the choices that they give for a set of keys.
type reader struct {
	keys     keySet
	reserved []string // words that may stand at the top level beside the keys
}

func (d *document) parse() (parsed, error) {
	r := reader{keys: Keys, reserved: structure}
	var p parsed
	for _, name := range sectionOrder {
		variants, err := r.section(d.root, name)
		if err != nil {
			return parsed{}, d.locate(err)
		}
		if variants != nil {
			p.sections = append(p.sections, variants)
		}
	}
	for _, mapping := range yamlfile.Items(yamlfile.Get(d.root, exclude)) {
		v, err := r.exclusion(mapping)
		if err != nil {
			return parsed{}, d.locate(err)
		}
		p.excluded = append(p.excluded, v)
	}
	return p, nil
}

// section returns a variant for each mapping of a section, and nil if the section is missing.
// The section with no name is the document's top level.
func (r reader) section(root *yaml.Node, name string) ([]variant, *parseError) {
	n := root
	if name != "" {
		n = yamlfile.Get(root, name)
	}
	if yamlfile.IsNull(n) {
		return nil, nil
	}
	mappings := yamlfile.Items(n)
	if len(mappings) == 0 {
		return nil, errorAtNode(n, "%s is an empty list, which leaves no cell", name)
	}
	var variants []variant
	for _, mapping := range mappings {
		v, err := r.mapping(name, nil, mapping)
		if err != nil {
			return nil, err
		}
		variants = append(variants, v)
	}
	return variants, nil
}

// mapping reads the mapping at a path of a section.
func (r reader) mapping(section string, path []string, mapping *yaml.Node) (variant, *parseError) {
	if mapping.Kind != yaml.MappingNode {
		return nil, errorAtNode(mapping, "%s must be a mapping of keys to values", dotted(section, path))
	}
	keys := r.keys.below(section, path)
	var reserved []string
	if section == "" {
		reserved = r.reserved
	}
	repeated := yamlfile.Repeated(mapping)

	var v variant
	for word, n := range yamlfile.Pairs(mapping) {
		if word == repeated {
			return nil, errorAtNode(word, "%s is given twice", word.Value)
		}
		if slices.Contains(reserved, word.Value) {
			continue
		}
		k := keys.spelt(word.Value)
		if k == nil {
			return nil, r.unknown(word, keys, reserved)
		}
		axes, err := r.value(k, n)
		if err != nil {
			return nil, err
		}
		v = append(v, axes...)
	}
	return v, nil
}

// value reads what a mapping gives to one of its keys, which may be a group of further keys.
func (r reader) value(k *Key, n *yaml.Node) (variant, *parseError) {
	if !k.has("group") {
		return k.readAxes(n, k.isAxis())
	}
	given := variant{{choice{key: k, value: reflect.ValueOf(true), node: n}}}
	if yamlfile.IsNull(n) {
		return given, nil
	}
	axes, err := r.mapping(k.Section, k.Path, n)
	return append(given, axes...), err
}

// readAxes reads a key's value. That is one axis, or one for each name of a perName value.
func (k *Key) readAxes(n *yaml.Node, listIsAxis bool) (variant, *parseError) {
	if k.isPerName() && n.Kind == yaml.MappingNode {
		return k.readAxisPerName(n)
	}
	items := []*yaml.Node{n}
	if listIsAxis {
		items = yamlfile.Items(n)
	}
	axis, err := k.readAxis(n, items, k.parse)
	return variant{axis}, err
}

func (k *Key) readAxisPerName(mapping *yaml.Node) (variant, *parseError) {
	repeated := yamlfile.Repeated(mapping)
	var v variant
	for name, values := range yamlfile.Pairs(mapping) {
		if name == repeated {
			return nil, &parseError{name, k, name.Value + " is given twice"}
		}
		parseWithName := func(item *yaml.Node) (reflect.Value, error) {
			return k.parse(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{name, item}})
		}
		axis, err := k.readAxis(values, yamlfile.Items(values), parseWithName)
		if err != nil {
			return nil, err
		}
		v = append(v, axis)
	}
	return v, nil
}

type parseFunc func(*yaml.Node) (reflect.Value, error)

// readAxis makes a choice of each item of a list.
func (k *Key) readAxis(list *yaml.Node, items []*yaml.Node, parse parseFunc) (axis, *parseError) {
	if len(items) == 0 {
		return nil, &parseError{list, k, "an empty list leaves no cell"}
	}
	var choices axis
	for _, item := range items {
		v, err := parse(item)
		// A list of structs knows the very node that is wrong.
		if inner, ok := errors.AsType[*parseError](err); ok {
			return nil, &parseError{inner.node, k, inner.Error()}
		}
		if err != nil {
			return nil, &parseError{item, k, err.Error()}
		}
		choices = append(choices, choice{key: k, value: v, node: item, listed: len(items) > 1})
	}
	return choices, nil
}

// exclusion reads one item of exclude, whose keys stand alone or in their sections.
func (r reader) exclusion(mapping *yaml.Node) (variant, *parseError) {
	var v variant
	for word, n := range yamlfile.Pairs(mapping) {
		axes, err := r.excludedValues(word, n)
		if err != nil {
			return nil, err
		}
		v = append(v, axes...)
	}
	if v == nil {
		return nil, errorAtNode(mapping, "exclude lists combinations, such as {tensor_parallel: 1, concurrency: 64}")
	}
	return v, nil
}

func (r reader) excludedValues(word, n *yaml.Node) (variant, *parseError) {
	if slices.Contains(sectionOrder, word.Value) && n.Kind == yaml.MappingNode {
		return r.mapping(word.Value, nil, n)
	}
	for _, k := range r.keys {
		if k.Name == word.Value {
			// Here a list gives alternatives even for a key that is never an axis.
			return k.readAxes(n, !k.isList())
		}
	}
	return nil, r.unknown(word, r.keys, nil)
}

// dotted names the mapping at a path of a section, such as hosts.ec2.
func dotted(section string, path []string) string {
	if section != "" {
		path = slices.Concat([]string{section}, path)
	}
	return strings.Join(path, ".")
}
