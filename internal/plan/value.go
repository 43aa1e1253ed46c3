package plan

import (
	"reflect"
	"time"

	"go.yaml.in/yaml/v3"
)

// A value is a key's field, with all that a plan knows of its type. A new type of key implements it on its pointer,
// and those of the interfaces below that apply.
type value interface {
	// parse sets the value from what a plan file holds.
	parse(*yaml.Node) error
	// plain returns it as JSON and YAML show it.
	plain() any
	// kind names the type in a flag's help.
	kind() string
	// schema returns the JSON Schema of one value.
	schema() schema
}

// A flagReader has a spelling of its own as a flag. Any other value is spelt as in a file, with commas for an axis.
type flagReader interface {
	// fromFlag turns the uses of the flag into what a plan file would hold.
	fromFlag(uses []string) (*yaml.Node, error)
}

// A flagWriter is not written as its flag followed by its plain form.
type flagWriter interface {
	// toFlags returns the arguments that give the value, without its secrets.
	toFlags(flag string) []string
}

// A collection holds several things by nature, so it is never an axis.
type collection interface {
	flagReader
	// isList reports whether exclude takes a list as one value, and not as alternatives.
	isList() bool
}

// A perName value is a mapping whose every name is an axis and a parameter of its own, and is set by a flag alone.
// Its plain form is a map[string]any.
type perName interface {
	// add takes in the names of another value of its type.
	add(other any)
	// contains reports whether it has the names and values of another value of its type.
	contains(other any) bool
}

// A selfDescribed value has the help for a key whose tags give none.
type selfDescribed interface{ help() string }

// A redacter may hold secrets.
type redacter interface {
	// redact removes them from what a plan file gave.
	redact(*yaml.Node, secretRefs)
}

func isValueType(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[value]())
}

// valueAt returns a field of the key's type as a value. Go's own types cannot have our methods, so they are wrapped.
func (k *Key) valueAt(field reflect.Value) value {
	switch pointer := field.Addr().Interface().(type) {
	case value:
		return pointer
	case *bool:
		return boolValue{pointer}
	case *int:
		return intValue{k, pointer}
	case *float64:
		return floatValue{k, pointer}
	case *time.Duration:
		return durationValue{k, pointer}
	case *string:
		if len(k.Words) > 0 {
			return wordValue{k, pointer}
		}
		return textValue{k, pointer}
	}
	if k.itemKeys == nil {
		panic("the type of the key " + k.Name + " is no value")
	}
	return structList{k.itemKeys, field}
}

// zero returns an empty value of the key, to ask about its type.
func (k *Key) zero() value { return k.valueAt(reflect.New(k.typ).Elem()) }
