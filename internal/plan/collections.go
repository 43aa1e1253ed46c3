package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A List is several texts, and never an axis.
type List []string

func (l *List) plain() any   { return slices.Clone([]string(*l)) }
func (*List) kind() string   { return "list" }
func (*List) schema() schema { return schema{"type": []string{"array", "string"}} }
func (*List) isList() bool   { return true }

func (l *List) parse(n *yaml.Node) error {
	for _, item := range yamlfile.Items(n) {
		if item.Kind != yaml.ScalarNode {
			return errors.New("must be a list of texts")
		}
		*l = append(*l, item.Value)
	}
	return nil
}

// Each use of the flag is one item.
func (*List) fromFlag(uses []string) (*yaml.Node, error) {
	n := new(yaml.Node)
	return n, n.Encode(uses)
}

func (l *List) toFlags(flag string) []string {
	var args []string
	for _, item := range *l {
		args = append(args, flag+"="+item)
	}
	return args
}

// An Object is free-form JSON.
type Object map[string]any

func (o *Object) plain() any   { return map[string]any(*o) }
func (*Object) kind() string   { return "object" }
func (*Object) schema() schema { return schema{"type": "object"} }
func (*Object) isList() bool   { return false }

func (o *Object) parse(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return errors.New(`must be an object, such as {"temperature": 0}`)
	}
	v, err := toJSON(n)
	if err != nil {
		return err
	}
	*o = v.(map[string]any)
	return nil
}

// Each use of the flag is a JSON object, and their fields are merged.
func (*Object) fromFlag(uses []string) (*yaml.Node, error) {
	object := newMapping()
	for _, text := range uses {
		if err := json.Unmarshal([]byte(text), &map[string]any{}); err != nil {
			return nil, fmt.Errorf(`not a JSON object such as {"temperature": 0}: %w`, err)
		}
		for name, field := range gjson.Parse(text).ForEach {
			put(object, name.Str, fromJSON(field))
		}
	}
	return object, nil
}

// Objects are several pieces of free-form JSON, and never an axis.
type Objects []Object

func (l *Objects) plain() any   { return []Object(*l) }
func (*Objects) kind() string   { return "objects" }
func (*Objects) schema() schema { return oneOrMore(schema{"type": "object"}) }
func (*Objects) isList() bool   { return true }

func (*Objects) fromFlag(uses []string) (*yaml.Node, error) { return mappingsFromFlag(uses) }

func (l *Objects) parse(n *yaml.Node) error {
	for _, item := range yamlfile.Items(n) {
		if item.Kind != yaml.MappingNode {
			return errNoMappings
		}
		var o Object
		if err := o.parse(item); err != nil {
			return err
		}
		*l = append(*l, o)
	}
	return nil
}

var errNoMappings = errors.New("must be a list of mappings")

// mappingsFromFlag reads a list of mappings. Each use of the flag is one of them or a list of them, as JSON.
func mappingsFromFlag(uses []string) (*yaml.Node, error) {
	list := newList()
	for _, text := range uses {
		if !json.Valid([]byte(text)) {
			return nil, errors.New("takes a JSON object, or a list of them") // It may hold a secret: do not quote it.
		}
		list.Content = append(list.Content, yamlfile.Items(fromJSON(gjson.Parse(text)))...)
	}
	return list, nil
}
