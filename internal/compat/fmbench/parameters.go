package fmbench

import (
	"slices"

	"github.com/inferbench/inferbench/internal/compat/pyconfig"
	"github.com/inferbench/inferbench/internal/plan"
)

// defaultOutputLimit is the output limit, in tokens, of a parameter set that has none.
const defaultOutputLimit = 1024

var (
	// limitFields are the engines' names for the output limit. Ollama's is options.num_predict.
	limitFields = []string{"max_tokens", "max_new_tokens", "max_completion_tokens", "n_predict"}
	// droppedFields are either set by the protocol, or would make the server count the prompt as output.
	droppedFields = []string{"model", "stream", "ignore_eos", "Content-type", "return_full_text", "echo"}
)

// setParameters sets the plan keys that put the experiment's parameter set in its requests.
// It returns the model that the set names, if any, and whether the set limits the output.
func (b *Benchmark) setParameters(v plan.Values, e experiment) (model string, limited bool) {
	set := b.parameterSet(e)
	model = set.Get("model").Text()
	v["ignore_eos"] = set.Get("ignore_eos").Bool(false)
	v["output_tokens"], limited = outputLimit(set)
	if body := e.extraBody(set); len(body) > 0 {
		v["extra_body"] = body
	}
	return model, limited
}

func (b *Benchmark) parameterSet(e experiment) pyconfig.Value {
	name := e.Get("inference_spec", "parameter_set")
	set := b.root.Get("inference_parameters", name.Text())
	if set.Node == nil && !name.Null() {
		name.Fail("inference_parameters has no set %s", name.Text())
	}
	return set
}

// outputLimit returns a parameter set's limit in tokens, or defaultOutputLimit and false if it has none.
func outputLimit(set pyconfig.Value) (tokens int, limited bool) {
	limit := set.Get("options", "num_predict")
	for _, field := range limitFields {
		limit = limit.Or(set.Get(field))
	}
	if limit.Null() || limit.Text() == "-1" {
		return defaultOutputLimit, false
	}
	return limit.Int(defaultOutputLimit, 1), true
}

// extraBody returns what a parameter set adds to each request, in the shape that the experiment's server takes.
func (e experiment) extraBody(set pyconfig.Value) map[string]any {
	body, _ := set.JSON().(map[string]any)
	container := e.container()
	if container == "triton" && e.neuron() {
		return map[string]any{
			"sampling_parameters":     plan.Format(body),
			"parameters":              nil,
			"exclude_input_in_output": true,
		}
	}
	if options, ok := body["options"].(map[string]any); ok {
		delete(options, "num_predict")
	}
	for _, field := range slices.Concat(limitFields, droppedFields) {
		delete(body, field)
	}
	nested := container == "djl"
	if e.onSageMaker() {
		nested = e.endpointProtocol() != "chat"
	}
	if stop, isText := body["stop"].(string); isText && e.onSageMaker() && e.endpointProtocol() == "tgi" {
		body["stop"] = []any{stop} // TGI takes only a list.
	}
	if nested && len(body) > 0 {
		return map[string]any{"parameters": body}
	}
	return body
}
