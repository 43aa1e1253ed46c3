package api

import "github.com/tidwall/gjson"

// usageFields says where a usage object keeps its counts. Of several paths, the first that holds a count is taken.
type usageFields struct {
	input, output     string
	cached, reasoning []string
}

var (
	chatUsage = usageFields{
		input:  "prompt_tokens",
		output: "completion_tokens",
		cached: []string{
			"prompt_tokens_details.cached_tokens",
			"prompt_cache_hit_tokens", // DeepSeek
			"cache_read_input_tokens", // gateways to Anthropic, such as LiteLLM
			"cached_tokens",           // Moonshot
		},
		reasoning: []string{
			"completion_tokens_details.reasoning_tokens",
			"reasoning_tokens", // SGLang
		},
	}
	responsesUsage = usageFields{
		input:     "input_tokens",
		output:    "output_tokens",
		cached:    []string{"input_tokens_details.cached_tokens"},
		reasoning: []string{"output_tokens_details.reasoning_tokens"},
	}
)

// readUsage takes the counts of one of OpenAI's protocols, so that Output includes reasoning in every dialect.
func (r *Reply) readUsage(usage gjson.Result, fields usageFields) {
	input := firstCount(usage, fields.input)
	output := firstCount(usage, fields.output)
	if input <= 0 && output <= 0 {
		return // Ollama sends zeros where it has no counts
	}
	cached := firstCount(usage, fields.cached...)
	reasoning := max(0, firstCount(usage, fields.reasoning...))

	beyond := 0 // what the total has beside the two counts
	if input > 0 {
		beyond = firstCount(usage, "total_tokens") - input - max(0, output)
	}
	cachedInput := max(0, cached) + max(0, firstCount(usage, "cache_creation_input_tokens"))
	switch {
	case reasoning > 0 && (beyond >= reasoning || reasoning > output): // xAI counts reasoning apart
		output = max(0, output) + reasoning
	case beyond > 0 && beyond == cachedInput: // a gateway has passed on Anthropic's count of the uncached prompt
		input += beyond
	case beyond > 0 && reasoning == 0 && output != Unknown: // Gemini shows its reasoning only in the total
		reasoning = beyond
		output += beyond
	}

	if input != Unknown {
		r.Input = input
	}
	if output != Unknown {
		r.Output = output
		r.Reasoning = reasoning
	}
	if cached != Unknown {
		r.Cached = cached
	}
}

// firstCount returns the count at the first of the paths that has one, or Unknown.
func firstCount(usage gjson.Result, paths ...string) int {
	count := Unknown
	for _, path := range paths {
		readCount(&count, usage.Get(path))
		if count != Unknown {
			break
		}
	}
	return count
}
