package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// Args are an engine's flags or variables, in the order given. In a plan, each may be an axis of its own.
type Args []Arg

// An Arg is a name and its values.
type Arg struct {
	Name   string
	Values []string
	// Switch says that the one value is true or false: a bare flag, or none.
	Switch bool
}

// Off reports whether the arg is a switch that is false.
func (a Arg) Off() bool { return a.Switch && a.Values[0] == "false" }

func (a Arg) plain() any {
	switch {
	case a.Switch:
		return !a.Off()
	case len(a.Values) != 1:
		return a.Values
	}
	if v := number(a.Values[0]); Format(v) == a.Values[0] && json.Valid([]byte(a.Values[0])) {
		return v
	}
	return a.Values[0]
}

func (a *Args) parse(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return errors.New("must map names to values, such as {max-model-len: 4096}")
	}
	for name, v := range yamlfile.Pairs(n) {
		arg := Arg{Name: name.Value, Values: []string{v.Value}}
		switch literal := yamlfile.Get(v, "literal"); {
		case strings.Trim(arg.Name, "-") == "" || strings.ContainsAny(arg.Name, "= \x00"):
			return fmt.Errorf("%q is not a name", arg.Name)
		case yamlfile.IsNull(v):
			return fmt.Errorf("%s has no value; a bare flag is true", arg.Name)
		case literal != nil:
			var list List
			if err := list.parse(literal); err != nil {
				return fmt.Errorf("%s: literal %w", arg.Name, err)
			}
			if arg.Values = list; list == nil {
				return fmt.Errorf("%s: literal is empty", arg.Name)
			}
		case v.Kind != yaml.ScalarNode: // engines take their nested settings as JSON
			object, err := toJSON(v)
			if err != nil {
				return fmt.Errorf("%s: %w", arg.Name, err)
			}
			arg.Values[0] = Format(object)
		case v.ShortTag() == "!!bool":
			arg.Values[0], arg.Switch = strings.ToLower(v.Value), true
		}
		*a = append(*a, arg)
	}
	return nil
}

func (a *Args) plain() any {
	m := map[string]any{}
	for _, arg := range *a {
		m[arg.Name] = arg.plain()
	}
	return m
}

func (*Args) kind() string   { return "name=value" }
func (*Args) schema() schema { return schema{"type": "object"} }

// In exclude, alternatives are listed under each name, and never as a list of whole mappings.
func (*Args) isList() bool { return true }

func (a *Args) add(other any) { *a = append(*a, other.(Args)...) }

func (a *Args) contains(other any) bool {
	for _, wanted := range other.(Args) {
		if !slices.ContainsFunc(*a, func(arg Arg) bool { return reflect.DeepEqual(arg, wanted) }) {
			return false
		}
	}
	return true
}

func (a *Args) toFlags(flag string) []string {
	var args []string
	for _, arg := range *a {
		text := arg.Values[0]
		if len(arg.Values) > 1 || strings.HasPrefix(text, "[") { // It would be read as an axis.
			text = `[{"literal": ` + Format(arg.Values) + "}]"
		}
		args = append(args, flag, arg.Name+"="+text)
	}
	return args
}

var secretName = regexp.MustCompile(`(?i)(^|[-_])(api[-_]?key|(hf|hub|access|auth)[-_]token|secret|password|access[-_]key)$`)

// checkSecrets keeps what looks like a secret out of results and command lines.
func (a Args) checkSecrets(inEnvironment bool) error {
	for _, arg := range a {
		switch {
		case arg.Switch || !secretName.MatchString(arg.Name):
		case !inEnvironment:
			return fmt.Errorf("%s would put a secret on a command line: give the engine its variable instead, as in env: {VLLM_API_KEY: \"${OPENAI_API_KEY}\"}", arg.Name)
		case !Variable.MatchString(strings.Join(arg.Values, "")):
			return fmt.Errorf("%s would put a secret in the results: give it as \"${VARIABLE}\"", arg.Name)
		}
	}
	return nil
}

// fromFlag reads name=value, where a list in brackets is an axis and a name alone is true.
func (*Args) fromFlag(uses []string) (*yaml.Node, error) {
	m := newMapping()
	for _, v := range uses {
		name, text, hasValue := strings.Cut(v, "=")
		n := scalar(text)
		if !hasValue {
			n = scalar("true")
		} else if strings.HasPrefix(text, "[") {
			lists, err := yamlfile.Parse(name, []byte(text))
			if err != nil {
				return nil, err
			}
			n = lists[0]
		}
		put(m, name, n)
	}
	return m, nil
}
