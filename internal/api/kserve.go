package api

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// kserve is the Open Inference Protocol (v2), for a model with one input of text.
var kserve = Protocol{
	Path:       func(o Options) string { return "/v2/models/" + o.Model + "/infer" },
	Framing:    Whole,
	Prompts:    true,
	NeedsModel: true,
	build: func(o Options, r Request) object {
		input := object{
			"name":     cmp.Or(o.InputName, "text_input"),
			"shape":    []int{1},
			"datatype": "BYTES",
			"data":     []string{r.Text()},
		}
		body := object{"inputs": []object{input}}
		if o.LengthField != "" {
			body["parameters"] = object{o.LengthField: r.MaxTokens}
		}
		return body
	},
	read: withErrorCheck(func(r *Reply, message gjson.Result) error {
		if !message.Get("outputs").IsArray() {
			return lacks("outputs", message)
		}
		r.Done = true
		return nil
	}),
}
