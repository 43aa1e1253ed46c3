package plan

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A Key is one key of a plan.
type Key struct {
	Name    string   // among all keys
	Section string   // empty at the top level
	Path    []string // in the file, below its section
	Flag    string   // empty where there is none
	Help    string
	Default string
	Words   []string // the values allowed, where they are few

	index    []int    // of the key's field, in the struct that its keySet describes
	unlisted []string // more values that are allowed, which the help describes in place of listing them
	typ      reflect.Type
	traits   []string // the words of the tag "is"
	min, max float64
	initial  reflect.Value
	file     *fileTraits // nil if the key names no file
	itemKeys keySet      // the keys of each item, if the value is a list of structs
}

func newKey(field reflect.StructField, at place) *Key {
	tag := field.Tag.Get
	k := &Key{
		Name:    cmp.Or(tag("as"), strings.Join(at.path, ".")),
		Section: at.section,
		Path:    at.path,
		Help:    tag("help"),
		Default: tag("default"),
		Words:   strings.Fields(tag("of")),
		index:   at.index,
		typ:     field.Type,
		traits:  strings.Split(tag("is"), ","),
		min:     number(cmp.Or(tag("min"), "0")),
		max:     number(cmp.Or(tag("max"), "9e15")),
		initial: reflect.Zero(field.Type),
	}
	k.file = newFileTraits(field.Tag, k.has("path"))

	switch {
	case tag("flag") != "":
		k.Flag = strings.TrimPrefix(tag("flag"), "-")
	case len(k.Path) == 1 && !k.has("group"):
		k.Flag = strings.ReplaceAll(k.Name, "_", "-")
	case k.Section == "hosts":
		// How a host is reached or launched is no part of a cell's identity. Only its name is.
		k.traits = append(k.traits, "setting")
	}
	if tag("of") == "api" {
		k.Words = api.Names()
		k.unlisted = api.SageMakerNames()
	}
	if k.typ.Kind() == reflect.Slice && !isValueType(k.typ) {
		k.itemKeys = itemKeysOf(k.typ.Elem())
	}
	if v, ok := k.zero().(selfDescribed); ok && k.Help == "" {
		k.Help = v.help()
	}
	if k.Default != "" {
		initial, err := k.parse(scalar(k.Default))
		if err != nil {
			panic(fmt.Sprintf("the default of %s: %v", k.Name, err))
		}
		k.initial = initial
	}
	return k
}

// Kind names the key's type for a flag's help.
func (k *Key) Kind() string {
	if k.has("path") {
		return "file"
	}
	return k.zero().kind()
}

// Usage is the key's help, with the words that it takes.
func (k *Key) Usage() string {
	if len(k.Words) == 0 {
		return k.Help
	}
	return k.Help + ": " + strings.Join(k.Words, ", ")
}

func (k *Key) has(trait string) bool { return slices.Contains(k.traits, trait) }

// isRelativeToPlan reports whether the key's values are paths that start from the plan's folder.
func (k *Key) isRelativeToPlan() bool { return k.has("path") || k.has("relative") }

// word is the key as its mapping spells it.
func (k *Key) word() string { return k.Path[len(k.Path)-1] }

// groups are the mappings between the key's section and the key.
func (k *Key) groups() []string { return k.Path[:len(k.Path)-1] }

// isAxis reports whether a list of values makes a cell of each.
func (k *Key) isAxis() bool {
	if _, isCollection := k.zero().(collection); isCollection || k.has("single") {
		return false
	}
	return !k.has("setting") || k.has("axis")
}

// isList reports whether one value of the key is itself a list.
func (k *Key) isList() bool {
	c, isCollection := k.zero().(collection)
	return isCollection && c.isList()
}

// isPerName reports whether each name in the key's value is an axis and a parameter of its own.
func (k *Key) isPerName() bool {
	_, ok := k.zero().(perName)
	return ok
}

// parse reads one value of the key.
func (k *Key) parse(n *yaml.Node) (reflect.Value, error) {
	field := reflect.New(k.typ).Elem()
	if yamlfile.IsNull(n) {
		return field, errors.New("has no value")
	}
	return field, k.valueAt(field).parse(n)
}

// in returns the key's field in a struct that its keySet describes.
func (k *Key) in(root reflect.Value) reflect.Value { return root.FieldByIndex(k.index) }

func (k *Key) atDefault(root reflect.Value) bool {
	return reflect.DeepEqual(k.in(root).Interface(), k.initial.Interface())
}

// plain returns the key's value as JSON and YAML show it, and whether that is its default.
// For a file that has been moved, it is the value that the plan gave.
func (k *Key) plain(root reflect.Value, moved map[string]any) (v any, isDefault bool) {
	if given, ok := moved[k.Name]; ok {
		return given, false
	}
	return k.valueAt(k.in(root)).plain(), k.atDefault(root) && !givesExplicitly(root, k.Name)
}
