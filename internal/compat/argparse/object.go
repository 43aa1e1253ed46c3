package argparse

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"github.com/spf13/pflag"
)

const objectKind = "JSON"

// An Object is a flag that takes a JSON object, whole or a member at a time: --flag.key.inner value.
// Its numbers are int64 where they are whole, so that a 64-bit seed keeps all its digits, and otherwise float64.
type Object map[string]any

// Type implements pflag.Value.
func (*Object) Type() string { return objectKind }

func (o *Object) String() string {
	if len(*o) == 0 {
		return ""
	}
	text, _ := json.Marshal(*o) // It was read from JSON.
	return string(text)
}

// Set adds the members of a JSON object. They may be secret, so its error quotes none.
func (o *Object) Set(text string) error {
	members, isObject := decode(text).(map[string]any)
	if !isObject {
		return errors.New(`must be a JSON object, such as {"name": 8}`)
	}
	if *o == nil {
		*o = Object{}
	}
	maps.Copy(*o, members)
	return nil
}

// setMember sets the member at a dotted key. A key that ends in + adds the items between commas to a list.
func setMember(flag *pflag.Flag, key string, words []string) error {
	object, isObject := flag.Value.(*Object)
	if !isObject {
		return errors.New("the flag does not take JSON")
	}
	if len(words) != 1 {
		return errors.New("takes one value")
	}
	flag.Changed = true
	if *object == nil {
		*object = Object{}
	}
	key, appends := strings.CutSuffix(key, "+")
	path := strings.Split(key, ".")
	parent := map[string]any(*object)
	for _, name := range path[:len(path)-1] {
		child, exists := parent[name].(map[string]any)
		if !exists {
			child = map[string]any{}
			parent[name] = child
		}
		parent = child
	}
	name := path[len(path)-1]
	if !appends {
		parent[name] = decode(words[0])
		return nil
	}
	list, _ := parent[name].([]any)
	for item := range strings.SplitSeq(words[0], ",") {
		list = append(list, item)
	}
	parent[name] = list
	return nil
}

// decode returns the value that a text holds as JSON, or else the text.
func decode(text string) any {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	// A decoder ignores any text after the first value, and json.Valid does not.
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return text
	}
	return withNumbers(value)
}

// withNumbers turns each json.Number, which a plan would take for text, into a number.
func withNumbers(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for key, value := range v {
			v[key] = withNumbers(value)
		}
	case []any:
		for i, value := range v {
			v[i] = withNumbers(value)
		}
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		number, _ := v.Float64() // An overflow gives an infinity, which a plan refuses.
		return number
	}
	return v
}
