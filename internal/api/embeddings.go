package api

import "github.com/tidwall/gjson"

var embeddings = Protocol{
	Path:       fixedPath("/v1/embeddings"),
	Framing:    Whole,
	Prompts:    true,
	NeedsModel: true,
	Lists:      true,
	fields: map[string]fieldWriter{
		"dimensions":      at("dimensions"),
		"encoding_format": at("encoding_format"),
		"user":            at("user"),
	},
	build: func(o Options, r Request) object {
		body := object{"model": o.Model, "input": r.Text()}
		o.setLimit(body, "", r)
		return body
	},
	// The vectors are skipped over, and never decoded.
	read: withErrorCheck(func(r *Reply, message gjson.Result) error {
		vector := message.Get("data.0.embedding") // a list of numbers, or a string of base 64
		if vector.Str == "" && !vector.Get("0").Exists() {
			return lacks("an embedding", message)
		}
		tokens := message.Get("usage.prompt_tokens")
		if tokens.Num > 0 { // 0 is a placeholder
			readCount(&r.Input, tokens)
		}
		r.Done = true
		return nil
	}),
}
