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
	// Switch says that the one value is true or false: a bare flag, or the engine's way to turn it off.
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
	// Text is a number only if writing that number gives the same text, so that 007 and 1e3 stay as they are.
	text := a.Values[0]
	v := number(text)
	if Format(v) == text && json.Valid([]byte(text)) {
		return v
	}
	return text
}

func (a *Args) parse(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode {
		return errors.New("must map names to values, such as {max-model-len: 4096}")
	}
	for name, v := range yamlfile.Pairs(n) {
		arg, err := parseArg(name.Value, v)
		if err != nil {
			return err
		}
		*a = append(*a, arg)
	}
	return nil
}

func parseArg(name string, v *yaml.Node) (Arg, error) {
	if strings.Trim(name, "-") == "" || strings.ContainsAny(name, "= \x00") {
		return Arg{}, fmt.Errorf("%q is not a name", name)
	}
	if yamlfile.IsNull(v) {
		return Arg{}, fmt.Errorf("%s has no value; a bare flag is true", name)
	}
	if literal := yamlfile.Get(v, "literal"); literal != nil {
		var list List
		if err := list.parse(literal); err != nil {
			return Arg{}, fmt.Errorf("%s: literal %w", name, err)
		}
		if list == nil {
			return Arg{}, fmt.Errorf("%s: literal is empty", name)
		}
		return Arg{Name: name, Values: list}, nil
	}
	if v.Kind != yaml.ScalarNode { // Engines take their nested settings as JSON.
		object, err := toJSON(v)
		if err != nil {
			return Arg{}, fmt.Errorf("%s: %w", name, err)
		}
		return Arg{Name: name, Values: []string{Format(object)}}, nil
	}
	if v.ShortTag() == "!!bool" {
		return Arg{Name: name, Values: []string{strings.ToLower(v.Value)}, Switch: true}, nil
	}
	return Arg{Name: name, Values: []string{v.Value}}, nil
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

// fromFlag reads name=value, where a list in brackets is an axis and a name alone is true.
func (*Args) fromFlag(uses []string) (*yaml.Node, error) {
	mapping := newMapping()
	for _, use := range uses {
		name, text, hasValue := strings.Cut(use, "=")
		switch {
		case !hasValue:
			put(mapping, name, scalar("true"))
		case strings.HasPrefix(text, "["):
			lists, err := yamlfile.Parse(name, []byte(text))
			if err != nil {
				return nil, err
			}
			put(mapping, name, lists[0])
		default:
			put(mapping, name, scalar(text))
		}
	}
	return mapping, nil
}

var secretName = regexp.MustCompile(
	`(?i)(^|[-_])(api[-_]?key|(hf|hub|access|auth)[-_]token|secret|password|access[-_]key)$`)

func (a Arg) looksSecret() bool { return !a.Switch && secretName.MatchString(a.Name) }

// checkSecrets keeps what looks like a secret out of command lines and results.
func (s Server) checkSecrets() *keyError {
	for _, arg := range s.Args {
		if arg.looksSecret() {
			return invalid("args", "%s would put a secret on a command line: "+
				`give the engine its variable instead, as in env: {VLLM_API_KEY: "${OPENAI_API_KEY}"}`, arg.Name)
		}
	}
	for _, arg := range s.Env {
		if arg.looksSecret() && !Variable.MatchString(strings.Join(arg.Values, "")) {
			return invalid("env", `%s would put a secret in the results: give it as "${VARIABLE}"`, arg.Name)
		}
	}
	return nil
}
