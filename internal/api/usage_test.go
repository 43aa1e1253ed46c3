package api

import "testing"

func TestUsageOfEachDialect(t *testing.T) {
	// Each reply had 50 tokens of prompt, and 100 of reasoning before 11 of answer.
	const counts = `"prompt_tokens":50,"completion_tokens":111`
	reasoned := Usage{Input: 50, Output: 111, Cached: Unknown, Reasoning: 100}
	cached := Usage{Input: 50, Output: 111, Cached: 32}
	for _, c := range []struct {
		dialect, protocol, message string
		want                       Usage
	}{
		{"OpenAI", "chat",
			`{"usage":{` + counts + `,"total_tokens":161,"completion_tokens_details":{"reasoning_tokens":100}}}`,
			reasoned},
		{"SGLang", "chat", `{"usage":{` + counts + `,"reasoning_tokens":100}}`, reasoned},
		{"xAI", "chat",
			`{"usage":{"prompt_tokens":50,"completion_tokens":11,"total_tokens":161,` +
				`"completion_tokens_details":{"reasoning_tokens":100}}}`,
			reasoned},
		{"Gemini", "chat", `{"usage":{"prompt_tokens":50,"completion_tokens":11,"total_tokens":161}}`, reasoned},
		{"DeepSeek", "chat", `{"usage":{` + counts + `,"prompt_cache_hit_tokens":32}}`, cached},
		{"Moonshot", "chat", `{"choices":[{"usage":{` + counts + `,"cached_tokens":32}}]}`, cached},
		{"Groq", "chat", `{"x_groq":{"usage":{` + counts + `,"prompt_tokens_details":{"cached_tokens":32}}}}`, cached},
		{"a gateway to Anthropic", "chat",
			`{"usage":{"prompt_tokens":18,"completion_tokens":111,"total_tokens":161,"cache_read_input_tokens":32}}`,
			cached},
		{"OpenAI", "responses",
			`{"type":"response.completed","response":{"usage":{"input_tokens":50,"output_tokens":111,` +
				`"total_tokens":161,"output_tokens_details":{"reasoning_tokens":100}}}}`,
			reasoned},
		{"Anthropic", "anthropic",
			`{"type":"message_delta","usage":{"input_tokens":50,"output_tokens":111,` +
				`"output_tokens_details":{"thinking_tokens":100}}}`,
			reasoned},
	} {
		var r Reply
		r.Reset()
		err := Lookup(c.protocol).Read(&r, []byte(c.message))
		if err != nil || r.Usage != c.want {
			t.Errorf("%s's %s: got %+v (%v), want %+v", c.dialect, c.protocol, r.Usage, err, c.want)
		}
	}
}
