package nmvllm

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// An entry is one item of a config, checked but not expanded.
type entry struct {
	file        string
	node        *yaml.Node
	description string
	script      *script
	// axes are the lists to combine, outermost first. An entry's own key, such as
	// models, is among them under the name of the arg that it sets.
	axes [][]setting
}

func (e *entry) errorf(n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", e.file, n.Line, fmt.Sprintf(format, args...))
}

// cellCount is a float because the product of long lists can overflow an int.
func (e *entry) cellCount() float64 {
	count := 1.0
	for _, axis := range e.axes {
		count *= float64(len(axis))
	}
	return count
}

func (e *entry) read(log io.Writer) error {
	if e.node.Kind != yaml.MappingNode {
		return e.errorf(e.node, "an entry must be an object, with keys such as script_name and models")
	}
	if err := e.readScriptName(); err != nil {
		return err
	}
	if err := e.checkKeys(log); err != nil {
		return err
	}
	if n := yamlfile.Get(e.node, "description"); n != nil {
		e.description = n.Value
	}
	if err := e.readModels(); err != nil {
		return err
	}
	if e.script == serving {
		if err := e.readGPUs(); err != nil {
			return err
		}
	}
	return e.readArgs(yamlfile.Get(e.node, "script_args"))
}

func (e *entry) readScriptName() error {
	n := yamlfile.Get(e.node, "script_name")
	switch {
	case n == nil:
		return e.errorf(e.node, "this entry has no script_name")
	case n.Value == serving.name:
		e.script = serving
	case n.Value == throughput.name:
		e.script = throughput
	default:
		return e.errorf(n, "script_name: %.100q is neither %s nor %s", n.Value, serving.name, throughput.name)
	}
	return nil
}

// checkKeys refuses a key that is missing or repeated, and warns of one that is unknown.
func (e *entry) checkKeys(log io.Writer) error {
	required := []string{"script_name", "models", "max_model_lens", "script_args"}
	optional := []string{"description"}
	if e.script == serving {
		required = append(required, "sparsity")
		optional = append(optional, "tensor_parallel_size", "use_all_available_gpus")
	}
	for _, key := range required {
		if yamlfile.Get(e.node, key) == nil {
			return e.errorf(e.node, "this entry has no %s", key)
		}
	}
	repeated := yamlfile.Repeated(e.node)
	for key := range yamlfile.Pairs(e.node) {
		if key == repeated {
			return e.errorf(key, "%.100s is given twice", key.Value)
		}
		if !slices.Contains(required, key.Value) && !slices.Contains(optional, key.Value) {
			warning := e.errorf(key, "ignoring %.100q, which is no key of a %s entry", key.Value, e.script.name)
			fmt.Fprintln(log, warning)
		}
	}
	return nil
}

// readModels reads the lists of models, sparsities and lengths. Only the throughput
// script has flags for all three, so its flags parse the values for both scripts.
func (e *entry) readModels() error {
	lists := []struct{ key, arg string }{
		{"models", "model"},
		{"sparsity", "sparsity"},
		{"max_model_lens", "max-model-len"},
	}
	for _, l := range lists {
		list := yamlfile.Get(e.node, l.key)
		if l.key == "sparsity" && (e.script != serving || isEmptyList(list)) {
			continue
		}
		axis, err := e.axis(l.key, throughput.lookup(l.arg), list)
		if err != nil {
			return err
		}
		e.axes = append(e.axes, distinct(axis))
	}
	return nil
}

// readGPUs reads the two keys by which a serving entry says how many GPUs to use.
func (e *entry) readGPUs() error {
	if n := yamlfile.Get(e.node, "tensor_parallel_size"); n != nil {
		size, err := e.setting("tensor_parallel_size", throughput.lookup("tensor-parallel-size"), n)
		if err != nil {
			return err
		}
		e.axes = append(e.axes, []setting{size})
	}
	if n := yamlfile.Get(e.node, "use_all_available_gpus"); n != nil {
		if n.ShortTag() == "!!bool" && strings.EqualFold(n.Value, "false") {
			return e.errorf(n, "use_all_available_gpus: nm-vllm takes even false to mean all of them: "+
				`leave the key out, or give it as ""`)
		}
		all := setting{name: "use-all-available-gpus", key: "use_all_available_gpus", node: n, value: true}
		e.axes = append(e.axes, []setting{all})
	}
	return nil
}

// readArgs reads script_args, each key of which is an axis.
func (e *entry) readArgs(args *yaml.Node) error {
	if args.Kind != yaml.MappingNode {
		return e.errorf(args, "script_args: must map each flag's name to a list of values")
	}
	seen := map[*arg]bool{}
	for key, list := range yamlfile.Pairs(args) {
		a, err := e.script.find(key.Value)
		if err != nil {
			return e.errorf(key, "script_args: %v", err)
		}
		if seen[a] {
			return e.errorf(key, "script_args: %s is given twice", a.name)
		}
		seen[a] = true

		axis, err := e.axis(key.Value, a, list)
		if err != nil {
			return err
		}
		for i := range axis {
			axis[i].fromScriptArgs = true
		}
		e.axes = append(e.axes, axis)
	}
	return nil
}

// axis parses a list of values for a. An empty list turns on a flag that takes no value.
func (e *entry) axis(key string, a *arg, list *yaml.Node) ([]setting, error) {
	switch {
	case list.Kind != yaml.SequenceNode:
		return nil, e.errorf(list, "%s: must be a list, even of one value", key)
	case len(list.Content) == 0 && a.isSwitch():
		return []setting{{name: a.plainName(), key: key, node: list, value: true}}, nil
	case len(list.Content) == 0:
		return nil, e.errorf(list, "%s: needs at least one value", key)
	}
	var axis []setting
	for _, n := range list.Content {
		s, err := e.setting(key, a, n)
		if err != nil {
			return nil, err
		}
		axis = append(axis, s)
	}
	return axis, nil
}

// setting parses one value for a.
func (e *entry) setting(key string, a *arg, n *yaml.Node) (setting, error) {
	s := setting{name: a.plainName(), key: key, node: n}
	switch {
	case n.Kind != yaml.ScalarNode:
		return s, e.errorf(n, "%s: a value must be a number or a string", key)
	case yamlfile.IsNull(n) && a.name == "sparsity":
		return s, nil // A null among the sparsities asks for a dense run.
	case yamlfile.IsNull(n), n.Value == "" && !a.isSwitch():
		return s, e.errorf(n, "%s: a value is empty", key)
	}
	value, err := a.parse(n.Value)
	if err != nil {
		return s, e.errorf(n, "%s: %.100q %v", key, n.Value, err)
	}
	s.value = value
	return s, nil
}

// distinct keeps the first of each value.
func distinct(axis []setting) []setting {
	seen := map[any]bool{}
	return slices.DeleteFunc(axis, func(s setting) bool {
		again := seen[s.value]
		seen[s.value] = true
		return again
	})
}

func isEmptyList(n *yaml.Node) bool { return n.Kind == yaml.SequenceNode && len(n.Content) == 0 }
