package api

import (
	"fmt"

	"github.com/tidwall/gjson"
)

var rerank = Protocol{
	Path:       fixedPath("/v1/rerank"),
	Framing:    Whole,
	Prompts:    true,
	Batches:    true,
	Ranks:      true,
	NeedsModel: true,
	Lists:      true,
	build: func(o Options, r Request) object {
		return object{"model": o.Model, "query": r.Text(), "documents": r.Batch}
	},
	read: withErrorCheck(func(r *Reply, message gjson.Result) error {
		scores := message // SGLang's reply is the list itself.
		if !message.IsArray() {
			scores = message.Get("results")
		}
		if !scores.Exists() {
			scores = message.Get("data") // Voyage
		}
		scored := 0
		for _, entry := range scores.ForEach {
			if entry.Get("relevance_score").Type == gjson.Number || entry.Get("score").Type == gjson.Number {
				scored++
			}
		}
		if scored == 0 {
			return lacks("a score", message)
		}
		r.readBatchUsage(message.Get("usage"))
		return r.endBatch(scored, "scores")
	}),
}

// Results returns how many results the reply to a request must hold, or 0 for a protocol that has no batches.
func (p *Protocol) Results(o Options, r Request) int {
	if !p.Batches {
		return 0
	}
	results := max(1, len(r.Batch))
	if !p.Ranks {
		return max(results, TextsToEmbed(o.Extra))
	}
	extra := FieldsOf(o.Extra)
	for _, name := range []string{"top_n", "top_k"} {
		if top := int(extra.Get(name).Int()); top > 0 {
			return min(results, top)
		}
	}
	return results
}

func (r *Reply) readBatchUsage(usage gjson.Result) {
	for _, name := range []string{"total_tokens", "prompt_tokens"} {
		if tokens := usage.Get(name); tokens.Num > 0 { // 0 is a placeholder
			readCount(&r.Input, tokens)
		}
	}
}

// endBatch fails a reply that left out part of its batch, since the rate of items would count that part.
func (r *Reply) endBatch(results int, what string) error {
	if results < r.Results {
		return shapeError(fmt.Sprintf("the reply has %d %s, where %d were asked for", results, what, r.Results))
	}
	r.Done = true
	return nil
}
