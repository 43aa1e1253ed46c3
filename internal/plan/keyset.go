package plan

import (
	"cmp"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A keySet is the keys that the tags of one struct define: those of Cell, or those of the items of a list.
type keySet []*Key

// Keys are all the keys that describe a cell, in the order of Cell's fields.
var Keys = keysOf(reflect.TypeFor[Cell](), place{})

// keyIndexes gives each key's position in Keys, by name.
var keyIndexes = func() map[string]int {
	indexes := map[string]int{}
	for i, k := range Keys {
		indexes[k.Name] = i
	}
	return indexes
}()

// Lookup returns the key of that name, or nil.
func Lookup(name string) *Key {
	if i, known := keyIndexes[name]; known {
		return Keys[i]
	}
	return nil
}

// Default returns a cell with every key at its default.
func Default() Cell {
	var c Cell
	Keys.setDefaults(c.fields())
	return c
}

// fields returns the cell as the struct that Keys describes.
func (c *Cell) fields() reflect.Value { return reflect.ValueOf(c).Elem() }

// A Group is a mapping of keys inside a section. A struct that embeds it learns whether it was given.
type Group struct{ Given bool }

// A place is where a field stands, both in the file and in the outermost struct.
type place struct {
	section string
	path    []string
	index   []int
	inItem  bool // the outermost struct is an item of a list, which has no sections
}

// keysOf returns the keys of a struct. Those of an embedded struct stand among its own.
func keysOf(t reflect.Type, outer place) keySet {
	var keys keySet
	for field := range t.Fields() {
		word := field.Tag.Get("key")
		isMapping := field.Type.Kind() == reflect.Struct && !isValueType(field.Type)
		at := outer
		at.index = slices.Concat(outer.index, field.Index)
		at.section = cmp.Or(field.Tag.Get("in"), at.section)

		switch {
		case word == "":
			if isMapping && field.Anonymous {
				keys = append(keys, keysOf(field.Type, at)...)
			}
		case isMapping && outer.section == "" && !outer.inItem:
			at.section = word
			keys = append(keys, keysOf(field.Type, at)...)
		case isMapping:
			at.path = slices.Concat(outer.path, []string{word})
			keys = append(keys, newGroupKey(field, at))
			keys = append(keys, keysOf(field.Type, at)...)
		default:
			at.path = slices.Concat(outer.path, []string{word})
			keys = append(keys, newKey(field, at))
		}
	}
	return keys
}

// newGroupKey returns the key of a group itself, whose field is Group.Given.
func newGroupKey(group reflect.StructField, at place) *Key {
	given, _ := group.Type.FieldByName("Given")
	given.Tag = group.Tag + ` is:"setting,group"`
	at.index = slices.Concat(at.index, given.Index)
	return newKey(given, at)
}

// below returns the keys that stand directly in the mapping at a path of a section.
func (keys keySet) below(section string, path []string) keySet {
	var found keySet
	for _, k := range keys {
		if k.Section == section && slices.Equal(k.groups(), path) {
			found = append(found, k)
		}
	}
	return found
}

// spelt returns the first key that its mapping spells as word, or nil.
func (keys keySet) spelt(word string) *Key {
	for _, k := range keys {
		if k.word() == word {
			return k
		}
	}
	return nil
}

func (keys keySet) setDefaults(root reflect.Value) {
	for _, k := range keys {
		k.in(root).Set(k.initial)
	}
}

// visit calls f for each value that a document, or an item of a list, gives to one of the keys.
func (keys keySet) visit(root *yaml.Node, f func(*Key, *yaml.Node)) {
	for _, k := range keys {
		mappings := []*yaml.Node{root}
		if k.Section != "" {
			mappings = yamlfile.Items(yamlfile.Get(root, k.Section))
		}
		for _, mapping := range mappings {
			if n := yamlfile.Get(mapping, k.Path...); n != nil {
				k.visit(n, f)
			}
		}
	}
}

// visit calls f for a value of the key, and for the values inside its items if it is a list of structs.
func (k *Key) visit(n *yaml.Node, f func(*Key, *yaml.Node)) {
	f(k, n)
	for _, item := range yamlfile.Items(n) {
		k.itemKeys.visit(item, f)
	}
}
