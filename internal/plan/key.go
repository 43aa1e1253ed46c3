package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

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

	index    []int // in Cell
	typ      reflect.Type
	is       []string
	min, max float64
	initial  reflect.Value
	file     *fileTraits // nil if the key names no file
}

// Keys are all the keys that describe a cell, in the order of Cell's fields.
var Keys = keysOf(reflect.TypeFor[Cell](), nil, nil)

// A Group is a mapping of keys inside a section. A struct that embeds it learns whether it was given.
type Group struct{ Given bool }

// keysOf returns the keys of a struct, which stands at a path of the file and an index of Cell.
func keysOf(t reflect.Type, above []string, index []int) (keys []*Key) {
	for field := range t.Fields() {
		path, at := slices.Concat(above, []string{field.Tag.Get("key")}), slices.Concat(index, field.Index)
		if field.Tag.Get("key") == "" {
			continue
		}
		isGroup := field.Type.Kind() == reflect.Struct && !reflect.PointerTo(field.Type).Implements(reflect.TypeFor[value]())
		if !isGroup {
			keys = append(keys, newKey(field, path, at))
			continue
		}
		if above != nil {
			given, _ := field.Type.FieldByName("Given")
			field := reflect.StructField{Type: given.Type, Tag: field.Tag + ` is:"setting,group"`}
			keys = append(keys, newKey(field, path, slices.Concat(at, given.Index)))
		}
		keys = append(keys, keysOf(field.Type, path, at)...)
	}
	return keys
}

func newKey(field reflect.StructField, path []string, index []int) *Key {
	tag := field.Tag.Get
	k := &Key{
		Path: path, Help: tag("help"), Default: tag("default"), Words: strings.Fields(tag("of")),
		index: index, typ: field.Type, is: strings.Split(tag("is"), ","),
		min: number(cmp.Or(tag("min"), "0")), max: number(cmp.Or(tag("max"), "9e15")), initial: reflect.Zero(field.Type),
	}
	k.file = newFileTraits(field.Tag, k.has("path"))
	if len(path) > 1 {
		k.Section, k.Path = path[0], path[1:]
	}
	if k.Name = cmp.Or(tag("as"), strings.Join(k.Path, ".")); len(k.Path) == 1 && !k.has("group") || tag("flag") != "" {
		k.Flag = strings.TrimPrefix(cmp.Or(tag("flag"), strings.ReplaceAll(k.Name, "_", "-")), "-")
	} else if k.Section == "hosts" {
		k.is = append(k.is, "setting") // of a host, only the name is part of the identity
	}
	if k.Name == "api" {
		k.Words = api.Names()
	}
	if k.Default != "" {
		var err error
		if k.initial, err = k.parse(scalar(k.Default)); err != nil {
			panic(fmt.Sprintf("the default of %s: %v", k.Name, err))
		}
	}
	return k
}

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

// keysBelow returns the keys that stand directly in a mapping of a section.
func keysBelow(section string, path []string) (keys []*Key) {
	for _, k := range Keys {
		if k.Section == section && slices.Equal(k.Path[:len(k.Path)-1], path) {
			keys = append(keys, k)
		}
	}
	return keys
}

// word is the key as its mapping spells it.
func (k *Key) word() string { return k.Path[len(k.Path)-1] }

// Default returns a cell with every key at its default.
func Default() Cell {
	var c Cell
	for _, k := range Keys {
		k.in(&c).Set(k.initial)
	}
	return c
}

func (k *Key) in(c *Cell) reflect.Value { return reflect.ValueOf(c).Elem().FieldByIndex(k.index) }

func (k *Key) has(trait string) bool { return slices.Contains(k.is, trait) }

// Kind names the key's type for a flag's help.
func (k *Key) Kind() string {
	switch {
	case k.has("path"):
		return "file"
	case k.typ.Kind() == reflect.Float64:
		return "number"
	case k.typ == reflect.TypeFor[Args]():
		return "name=value"
	case k.typ == reflect.TypeFor[Warmup]():
		return "count|time"
	case k.typ == reflect.TypeFor[SLO]():
		return "limits"
	}
	return strings.ToLower(k.typ.Name())
}

// Usage is the key's help, with the words that it takes.
func (k *Key) Usage() string {
	if len(k.Words) == 0 {
		return k.Help
	}
	return k.Help + ": " + strings.Join(k.Words, ", ")
}

// axis reports whether a list of values makes a cell of each.
func (k *Key) axis() bool {
	return (!k.has("setting") || k.has("axis")) && !k.has("single") && k.typ.Kind() != reflect.Map && k.typ.Kind() != reflect.Slice
}

// parse reads one value of the key.
func (k *Key) parse(n *yaml.Node) (reflect.Value, error) {
	into := reflect.New(k.typ)
	v, text := into.Elem(), strings.TrimSpace(n.Value)
	if yamlfile.IsNull(n) {
		return v, errors.New("has no value")
	}
	if special, ok := into.Interface().(value); ok {
		return v, special.parse(n)
	}
	if n.Kind != yaml.ScalarNode {
		return v, errors.New("takes one value, not a list or a mapping")
	}
	switch {
	case k.typ == reflect.TypeFor[time.Duration]():
		if d, err := time.ParseDuration(text); d == 0 && err == nil && k.has("optional") {
			return v, nil
		}
		d, err := duration(text)
		v.SetInt(int64(d))
		return v, err
	case v.Kind() == reflect.Bool:
		var b bool
		if yaml.Unmarshal([]byte(strings.ToLower(text)), &b) != nil || text == "" {
			return v, fmt.Errorf("%q is not true or false", text)
		}
		v.SetBool(b)
	case v.CanInt():
		x := number(text)
		if !whole(x) || !k.allows(x) {
			return v, fmt.Errorf("%q is not a whole number %s", text, k.bounds())
		}
		v.SetInt(int64(x))
	case v.CanFloat():
		x := number(text)
		if !k.allows(x) {
			return v, fmt.Errorf("%q is not a number %s", text, k.bounds())
		}
		v.SetFloat(x)
	case len(k.Words) > 0:
		if !slices.Contains(k.Words, strings.ToLower(text)) {
			return v, fmt.Errorf("%q is not one of %s", text, strings.Join(k.Words, ", "))
		}
		v.SetString(strings.ToLower(text))
	case text == "":
		return v, errors.New("is empty")
	default:
		v.SetString(n.Value)
	}
	return v, nil
}

func (k *Key) allows(x float64) bool { return k.min <= x && x <= k.max }

func (k *Key) bounds() string {
	if k.max > math.MaxInt32 {
		return "of " + Format(k.min) + " or more"
	}
	return "from " + Format(k.min) + " to " + Format(k.max)
}

func (k *Key) atDefault(c *Cell) bool {
	return reflect.DeepEqual(k.in(c).Interface(), k.initial.Interface())
}

// plain returns the key's value in c as JSON and YAML show it, and whether that is its default.
func (k *Key) plain(c *Cell) (v any, isDefault bool) {
	field := k.in(c)
	if given, moved := c.Moved[k.Name]; moved {
		return given, false
	}
	isDefault = k.atDefault(c)
	switch typed := field.Addr().Interface().(type) {
	case value:
		return typed.plain(), isDefault
	case *time.Duration:
		return ShortDuration(*typed), isDefault
	}
	return field.Interface(), isDefault
}

func scalar(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }
