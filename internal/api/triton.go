package api

import "github.com/tidwall/gjson"

// triton is Triton's generate extension, which has no counts and no last message.
var triton = Protocol{
	Path:       func(o Options) string { return "/v2/models/" + o.Model + o.generatePath() },
	Framing:    SSE,
	Prompts:    true,
	NeedsModel: true,
	IgnoresEOS: true,
	Generates:  true,
	OpenEnded:  true,
	build: func(o Options, r Request) object {
		// A whole reply would otherwise start with the prompt, which would count as output.
		parameters := object{"stream": o.Stream, "exclude_input_in_output": true}
		o.setLimit(parameters, "max_tokens", r)
		o.setIgnoreEOS(parameters, "ignore_eos")
		return object{"text_input": r.Text(), "parameters": parameters}
	},
	read: withErrorCheck(func(r *Reply, message gjson.Result) error {
		text := message.Get("text_output")
		if !text.Exists() {
			return lacks("text_output", message)
		}
		if text.IsArray() { // a tensor of several sequences
			text = text.Get("0")
		}
		r.add(TextEvent, text.Str)
		return nil
	}),
}
