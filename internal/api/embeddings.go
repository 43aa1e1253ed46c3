package api

import "github.com/tidwall/gjson"

var embeddings = Protocol{
	Path:       fixedPath("/v1/embeddings"),
	Framing:    Whole,
	Prompts:    true,
	Batches:    true,
	NeedsModel: true,
	Lists:      true,
	fields: map[string]fieldWriter{
		"dimensions":      at("dimensions"),
		"encoding_format": at("encoding_format"),
		"user":            at("user"),
	},
	build: func(o Options, r Request) object {
		body := object{"model": o.Model, "input": r.Text()}
		if r.Batch != nil {
			body["input"] = r.Batch
		}
		o.setLimit(body, "", r)
		return body
	},
	// The vectors are skipped over, and never decoded.
	read: withErrorCheck(func(r *Reply, message gjson.Result) error {
		vectors := 0
		for _, entry := range message.Get("data").ForEach {
			vector := entry.Get("embedding") // a list of numbers, or a string of base 64
			if vector.Str != "" || vector.Get("0").Exists() {
				vectors++
			}
		}
		if vectors == 0 {
			return lacks("an embedding", message)
		}
		r.readBatchUsage(message.Get("usage"))
		return r.endBatch(vectors, "embeddings")
	}),
}

// TextsToEmbed returns how many texts go in a request that has no batch of ours. That is one, unless the extra body
// puts a list in its place. A list of numbers is one text's tokens.
func TextsToEmbed(extra map[string]any) int {
	list, _ := extra["input"].([]any)
	if len(list) > 0 {
		switch list[0].(type) {
		case string, []any:
			return len(list)
		}
	}
	return 1
}
