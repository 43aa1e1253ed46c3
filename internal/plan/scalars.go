package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// This file has the values of keys whose type is one of Go's own.

// scalarText returns the text of a single value, without the space around it.
func scalarText(n *yaml.Node) (string, error) {
	if n.Kind != yaml.ScalarNode {
		return "", errors.New("takes one value, not a list or a mapping")
	}
	return strings.TrimSpace(n.Value), nil
}

type boolValue struct{ field *bool }

func (v boolValue) plain() any   { return *v.field }
func (boolValue) kind() string   { return "bool" }
func (boolValue) schema() schema { return schema{"type": "boolean"} }

func (v boolValue) parse(n *yaml.Node) error {
	text, err := scalarText(n)
	if err != nil {
		return err
	}
	err = yaml.Unmarshal([]byte(strings.ToLower(text)), v.field)
	if err != nil || text == "" {
		return fmt.Errorf("%q is not true or false", text)
	}
	return nil
}

// A switch takes its value only after "=".
func (v boolValue) toFlags(flag string) []string {
	return []string{flag + "=" + strconv.FormatBool(*v.field)}
}

type intValue struct {
	key   *Key
	field *int
}

func (v intValue) plain() any     { return *v.field }
func (intValue) kind() string     { return "int" }
func (v intValue) schema() schema { return v.key.boundedSchema("integer") }

func (v intValue) parse(n *yaml.Node) error {
	text, err := scalarText(n)
	if err != nil {
		return err
	}
	x := number(text)
	if !wholeWithin(x, v.key.min, v.key.max) {
		return fmt.Errorf("%q is not a whole number %s", text, v.key.bounds())
	}
	*v.field = int(x)
	return nil
}

type floatValue struct {
	key   *Key
	field *float64
}

func (v floatValue) plain() any     { return *v.field }
func (floatValue) kind() string     { return "number" }
func (v floatValue) schema() schema { return v.key.boundedSchema("number") }

func (v floatValue) parse(n *yaml.Node) error {
	text, err := scalarText(n)
	if err != nil {
		return err
	}
	x := number(text)
	if !within(x, v.key.min, v.key.max) {
		return fmt.Errorf("%q is not a number %s", text, v.key.bounds())
	}
	*v.field = x
	return nil
}

// bounds says in words which numbers the key allows.
func (k *Key) bounds() string {
	if k.max > math.MaxInt32 {
		return "of " + Format(k.min) + " or more"
	}
	return "from " + Format(k.min) + " to " + Format(k.max)
}

func (k *Key) boundedSchema(jsonType string) schema {
	return schema{"type": jsonType, "minimum": k.min, "maximum": k.max}
}

type durationValue struct {
	key   *Key
	field *time.Duration
}

func (v durationValue) plain() any   { return ShortDuration(*v.field) }
func (durationValue) kind() string   { return "duration" }
func (durationValue) schema() schema { return durationSchema() }

func (v durationValue) parse(n *yaml.Node) error {
	text, err := scalarText(n)
	if err != nil {
		return err
	}
	d, err := time.ParseDuration(text)
	if err == nil && d == 0 && v.key.has("optional") {
		return nil
	}
	*v.field, err = positiveDuration(text)
	return err
}

// A wordValue is one of its key's Words.
type wordValue struct {
	key   *Key
	field *string
}

func (v wordValue) plain() any     { return *v.field }
func (wordValue) kind() string     { return "string" }
func (v wordValue) schema() schema { return schema{"enum": v.allowed()} }

func (v wordValue) allowed() []string { return slices.Concat(v.key.Words, v.key.unlisted) }

func (v wordValue) parse(n *yaml.Node) error {
	text, err := scalarText(n)
	if err != nil {
		return err
	}
	word := strings.ToLower(text)
	if !slices.Contains(v.allowed(), word) {
		return fmt.Errorf("%q is not one of %s", text, strings.Join(v.key.Words, ", "))
	}
	*v.field = word
	return nil
}

func (v wordValue) fromFlag(uses []string) (*yaml.Node, error) {
	return v.key.flagNode(v.key.splitAxis(uses), stringScalar), nil
}

// A textValue is any text that is not blank.
type textValue struct {
	key   *Key
	field *string
}

func (v textValue) plain() any   { return *v.field }
func (textValue) kind() string   { return "string" }
func (textValue) schema() schema { return schema{"type": []string{"string", "number"}} }

func (v textValue) parse(n *yaml.Node) error {
	text, err := scalarText(n)
	if err != nil {
		return err
	}
	if text == "" {
		return errors.New("is empty")
	}
	*v.field = n.Value
	return nil
}

// A name or a path may hold a comma, so only repeating the flag makes an axis.
func (v textValue) fromFlag(uses []string) (*yaml.Node, error) {
	return v.key.flagNode(uses, stringScalar), nil
}
