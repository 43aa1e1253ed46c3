package api

import "github.com/tidwall/gjson"

// mii is DeepSpeed-MII's REST gateway, where the model is the deployment's name.
var mii = Protocol{
	Path:       func(o Options) string { return "/mii/" + o.Model },
	Framing:    Whole,
	Prompts:    true,
	NeedsModel: true,
	IgnoresEOS: true,
	Generates:  true,
	build: func(o Options, r Request) object {
		body := object{"prompts": []string{r.Text()}}
		o.setLimit(body, "max_new_tokens", r)
		o.setIgnoreEOS(body, "ignore_eos")
		return body
	},
	read: withErrorCheck(func(r *Reply, message gjson.Result) error {
		if valid(message.Str) { // early versions encode the reply twice
			message = gjson.Parse(message.Str)
		}
		reply := message.Get("0")
		text := reply.Get("generated_text")
		if text.Type != gjson.String {
			return lacks("generated_text", message)
		}
		r.add(TextEvent, text.Str)
		r.Done = true
		readCount(&r.Input, reply.Get("prompt_length"))
		readCount(&r.Output, reply.Get("generated_length"))
		return r.finish(reply.Get("finish_reason").Str)
	}),
}
