package api

import "github.com/tidwall/gjson"

// vllmGenerate is vLLM's demonstration server. Each message is the prompt and all the output so far.
var vllmGenerate = Protocol{
	Path:       fixedPath("/generate"),
	Framing:    Lines,
	Prompts:    true,
	IgnoresEOS: true,
	Generates:  true,
	OpenEnded:  true,
	cumulative: true,
	build: func(o Options, r Request) object {
		body := object{"prompt": r.Text(), "stream": o.Stream}
		o.setLimit(body, "max_tokens", r)
		o.setIgnoreEOS(body, "ignore_eos")
		return body
	},
	read: withErrorCheck(func(r *Reply, message gjson.Result) error {
		text := message.Get("text.0")
		if text.Type != gjson.String || len(text.Str) < r.Echo {
			return lacks("a text that starts with the prompt", message)
		}
		// The output shrinks when a stop string is cut off.
		output := text.Str[r.Echo:]
		if len(output) > r.seen {
			r.add(TextEvent, output[r.seen:])
			r.seen = len(output)
		}
		return nil
	}),
}
