package plan

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// An Axis is the values that tune may give one key of a server, or one name in args or env.
// Like the rest of a cell, it travels to a remote host as JSON.
type Axis struct {
	Name   string // as among a cell's parameters, such as args.max-num-seqs
	Values []AxisValue
}

// An AxisValue is one value of an Axis: an arg or a variable, or else a whole number.
type AxisValue struct {
	Text  string
	Arg   Arg
	Whole int64
}

// tunable are the keys that name no file and that no default depends on, so that a resolved cell can take them.
var tunable = []string{
	"args", "env", "tensor_parallel", "copies", "torchserve.workers", "torchserve.batch_size", "torchserve.batch_delay",
}

func isTunable(k *Key) bool { return slices.Contains(tunable, k.Name) }

// withoutTunedAxes cuts each tunable list down to its first choice. The lists are returned by that choice's node.
func (p parsed) withoutTunedAxes() (parsed, map[*yaml.Node]axis) {
	lists := map[*yaml.Node]axis{}
	var fixed parsed
	for _, variants := range p.sections {
		var section []variant
		for _, v := range variants {
			v = slices.Clone(v)
			for i, choices := range v {
				if len(choices) > 1 && isTunable(choices[0].key) {
					first := choices[0]
					first.node = clone(first.node) // An alias may put one node in several lists.
					lists[first.node] = choices
					v[i] = axis{first}
				}
			}
			section = append(section, v)
		}
		fixed.sections = append(fixed.sections, section)
	}
	return fixed, lists
}

func newAxis(choices axis) Axis {
	a := Axis{Name: choices[0].key.Name}
	seen := map[string]bool{}
	for _, c := range choices {
		var v AxisValue
		if args, isArgs := c.value.Interface().(Args); isArgs {
			a.Name = c.key.Name + "." + args[0].Name
			v = AxisValue{Text: Format(args[0].plain()), Arg: args[0]}
		} else {
			v = AxisValue{Text: Format(c.key.valueAt(c.value).plain()), Whole: c.value.Int()}
		}
		if !seen[v.Text] {
			seen[v.Text] = true
			a.Values = append(a.Values, v)
		}
	}
	return a
}

// Texts returns the axis's values as a Setting has them.
func (a Axis) Texts() []string {
	var texts []string
	for _, v := range a.Values {
		texts = append(texts, v.Text)
	}
	return texts
}

func (a Axis) holdsSecret() bool {
	return slices.ContainsFunc(a.Values, func(v AxisValue) bool { return secret.Find(lastWord(a.Name), v.Text) != nil })
}

func (a Axis) apply(s *Server, v AxisValue) {
	key, _, _ := strings.Cut(a.Name, ".")
	switch key {
	case "args":
		s.Args = append(slices.Clone(s.Args), v.Arg)
	case "env":
		s.Env = append(slices.Clone(s.Env), v.Arg)
	default:
		cell := Cell{Server: *s}
		Lookup(a.Name).in(cell.fields()).SetInt(v.Whole)
		*s = cell.Server
	}
}

// Magnitude returns where a value stands among the others of its axis. A category has no such place.
// All GPUs, and as many copies as fit, stand above every number.
func Magnitude(axisName, text string) (place float64, ordered bool) {
	if axisName == "tensor_parallel" && text == "all" || axisName == "copies" && strings.HasPrefix(text, "max") {
		return math.Inf(1), true
	}
	if v := number(text); !math.IsNaN(v) {
		return v, true
	}
	d, err := time.ParseDuration(text)
	return d.Seconds(), err == nil
}

// builtInAxes are for a plan that has none. They change no answer of the model. docs/tune.md lists them.
var builtInAxes = map[string]string{
	"vllm": `{max-num-seqs: [16, 32, 64, 128, 256, 512], max-num-batched-tokens: [512, 1024, 2048, 4096, 8192, 16384],
		gpu-memory-utilization: [0.85, 0.9, 0.95]}`,
	"sglang": `{max-running-requests: [16, 32, 64, 128, 256, 512], chunked-prefill-size: [512, 1024, 2048, 4096, 8192],
		mem-fraction-static: [0.8, 0.85, 0.9], schedule-policy: [fcfs, lpm]}`,
	"llama.cpp": `{parallel: [1, 2, 4, 8, 16], batch-size: [512, 1024, 2048], ubatch-size: [64, 128, 256, 512]}`,
}

// shortFlags are other names of the built-in axes.
var shortFlags = map[string]string{"np": "parallel", "b": "batch-size", "ub": "ubatch-size"}

// useBuiltInAxes gives a host's only server its engine's axes if it has none, but for the args that the plan fixes.
func useBuiltInAxes(servers []Cell) error {
	s, tuning := servers[0].Server, servers[0].Tuning
	if len(servers) > 1 || len(tuning.Axes) > 0 {
		return nil
	}
	documents, err := yamlfile.Parse("the built-in axes", []byte(cmp.Or(builtInAxes[s.Engine], "{}")))
	if err != nil {
		return err
	}
	lists, problem := Lookup("args").readAxisPerName(documents[0])
	if problem != nil {
		return problem
	}
	for _, choices := range lists {
		a := newAxis(choices)
		fixes := func(arg Arg) bool {
			name := strings.ReplaceAll(strings.TrimLeft(arg.Name, "-"), "_", "-")
			return "args."+cmp.Or(shortFlags[name], name) == a.Name
		}
		if !slices.ContainsFunc(s.Args, fixes) {
			tuning.Axes = append(tuning.Axes, a)
		}
	}
	if tuning.Axes == nil {
		return errors.New("the server has nothing to tune: give one of its keys a list, as in --args 'name=[8,16,32]'")
	}
	tuning.BuiltIn = true
	return nil
}

// ServerValues returns the server's part of the cell's identity, nested as a plan has it. It always has args.
func (c Cell) ServerValues() map[string]any {
	values := c.serverValues(func(k *Key) bool { return !k.has("setting") })
	if values["args"] == nil {
		values["args"] = map[string]any{}
	}
	return Params(values).Public()
}

func (c Cell) serverValues(wanted func(*Key) bool) map[string]any {
	values := map[string]any{}
	for _, k := range Keys {
		v, isDefault := k.plain(c.fields(), c.Moved)
		if k.Section != "server" || k.has("group") || isDefault || !wanted(k) {
			continue
		}
		if k.typ == reflect.TypeFor[Args]() {
			v = withLiterals(v.(map[string]any))
		}
		mapping := values
		for _, group := range k.groups() {
			if mapping[group] == nil {
				mapping[group] = map[string]any{}
			}
			mapping = mapping[group].(map[string]any)
		}
		mapping[k.word()] = v
	}
	return values
}

// withLiterals marks the args of several values, which a plan would take for axes.
func withLiterals(args map[string]any) map[string]any {
	args = maps.Clone(args)
	for name, v := range args {
		if list, several := v.([]string); several {
			args[name] = map[string]any{"literal": list}
		}
	}
	return args
}

// ServerYAML returns the cell's server as the section of a plan, without its secrets.
func (c Cell) ServerYAML() (string, error) {
	root := new(yaml.Node)
	if err := root.Encode(map[string]any{"server": c.serverValues(func(*Key) bool { return true })}); err != nil {
		return "", err
	}
	Keys.redact(root, secretRefs{})
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return out.String(), err
}
