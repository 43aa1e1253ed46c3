package plan

import (
	"errors"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A structList is the value of a key whose type is a slice of structs with tagged keys. Its items are read, checked,
// stored and identified as a cell is, except that nothing in them is an axis.
type structList struct {
	keys  keySet
	field reflect.Value
}

func itemKeysOf(item reflect.Type) keySet {
	keys := keysOf(item, place{inItem: true})
	for _, k := range keys {
		if k.isPerName() {
			panic("the key " + k.Name + " is made of axes, so it cannot stand in a list")
		}
	}
	return keys
}

func (structList) kind() string { return "json" }
func (structList) isList() bool { return true }

func (l structList) schema() schema { return oneOrMore(l.keys.mappingSchema("", nil, false)) }

func (structList) fromFlag(uses []string) (*yaml.Node, error) { return mappingsFromFlag(uses) }

func (l structList) parse(n *yaml.Node) error {
	if l.field.Type().Elem() == reflect.TypeFor[Class]() && len(yamlfile.Items(n)) == 0 {
		return errors.New("needs at least one class")
	}
	for _, mapping := range yamlfile.Items(n) {
		item, err := l.parseItem(mapping)
		if err != nil {
			return err
		}
		l.field.Set(reflect.Append(l.field, item))
	}
	return nil
}

func (l structList) parseItem(mapping *yaml.Node) (reflect.Value, *parseError) {
	item := reflect.New(l.field.Type().Elem()).Elem()
	if mapping.Kind != yaml.MappingNode {
		return item, errorAtNode(mapping, "%v", errNoMappings)
	}
	axes, err := reader{keys: l.keys}.mapping("", nil, mapping)
	if err != nil {
		return item, err
	}
	l.keys.setDefaults(item)
	for _, axis := range axes {
		first := axis[0]
		if len(axis) > 1 {
			return item, &parseError{first.node, first.key, "takes one value: nothing in an item of a list is an axis"}
		}
		first.apply(item)
		if class, isClass := item.Addr().Interface().(*Class); isClass {
			class.noteGiven(first.key.Name)
		}
	}
	return item, nil
}

// plain returns the identity of each item, which leaves out its settings.
func (l structList) plain() any {
	items := make([]any, l.field.Len())
	for i := range items {
		items[i] = map[string]any(l.keys.params(l.field.Index(i), nil))
	}
	return items
}

// toFlags gives each item as JSON, with its settings.
func (l structList) toFlags(flag string) []string {
	var args []string
	names := secretRefs{}
	for _, item := range l.field.Seq2() {
		mapping := l.encodeItem(item)
		l.keys.redact(mapping, names)
		object, _ := toJSON(mapping) // The item was read from such a mapping, so JSON can hold it.
		args = append(args, flag, Format(object))
	}
	return args
}

// encodeItem returns the mapping that a plan file would hold for an item.
func (l structList) encodeItem(item reflect.Value) *yaml.Node {
	mapping := newMapping()
	for _, k := range l.keys {
		v, isDefault := k.plain(item, nil)
		if isDefault {
			continue
		}
		n := newMapping()
		switch {
		case k.has("group"): // Its keys follow, and fill it in.
		case k.itemKeys != nil:
			n = newList()
			inner := structList{k.itemKeys, k.in(item)}
			for _, innerItem := range inner.field.Seq2() {
				n.Content = append(n.Content, inner.encodeItem(innerItem))
			}
		default:
			_ = n.Encode(v) // A plain value is made of what YAML has.
		}
		put(descend(mapping, k.groups()...), k.word(), n)
	}
	return mapping
}
