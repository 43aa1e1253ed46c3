package api

import "github.com/tidwall/gjson"

var embeddings = Protocol{
	Path:    fixedPath("/v1/embeddings"),
	Framing: Whole,
	Prompts: true, NeedsModel: true, Lists: true,
	build: func(o Options, r Request) object {
		return o.limit(object{"model": o.Model, "input": r.Text()}, "", r)
	},
	// The vectors are only skipped over.
	read: checked(func(r *Reply, message gjson.Result) error {
		if vector := message.Get("data.0.embedding"); vector.Str == "" && !vector.Get("0").Exists() {
			return lacks("an embedding", message)
		}
		if tokens := message.Get("usage.prompt_tokens"); tokens.Num > 0 { // 0 is a placeholder
			count(&r.Input, tokens)
		}
		r.Done = true
		return nil
	}),
}
