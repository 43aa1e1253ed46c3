package api

import (
	"fmt"
	"strings"
	"testing"
)

// describe writes an event as its kind and its content.
func describe(e Event) string {
	names := map[EventKind]string{
		TextEvent:      "text",
		ReasoningEvent: "reasoning",
		ToolCallEvent:  "arguments",
		AudioEvent:     "audio",
		EndEvent:       "end",
		EmptyEvent:     "empty",
	}
	switch {
	case e.Kind == UsageEvent:
		return fmt.Sprintf("usage:%d/%d/%d", e.Usage.Input, e.Usage.Output, e.Usage.Cached)
	case e.ToolName:
		return "tool:" + e.Text
	}
	return names[e.Kind] + ":" + e.Text
}

// eventsOf describes the events of a whole response.
func eventsOf(p *Protocol, messages []string) string {
	var r Reply
	var all []string
	collect := func() {
		for _, e := range r.Events {
			all = append(all, describe(e))
		}
	}
	r.Reset()
	for _, message := range messages {
		_ = p.Read(&r, []byte(message)) // the events show what is left of a message that failed
		collect()
	}
	r.End()
	collect()
	return strings.Join(all, " ")
}

func TestEventsAreTyped(t *testing.T) {
	arguments := func(text string) string { return delta(`"tool_calls":[{"function":{"arguments":"` + text + `"}}]`) }
	for _, c := range []struct {
		protocol string
		messages []string
		want     string
	}{
		{"chat", []string{
			delta(`"reasoning":"a","content":"b"`),
			delta(`"tool_calls":[{"function":{"name":"f"}}]`),
			delta(`"tool_calls":[{"function":{"name":"g"}}]`),
			arguments("c"),
			arguments("d"),
			delta(`"audio":{"data":"AAAA"}`),
			delta(`"audio":{"data":"BBBB"}`),
			`{"choices":[{"finish_reason":"stop"}]}`,
			`{"usage":{"prompt_tokens":5,"completion_tokens":2}}`,
			"[DONE]",
		}, "reasoning:a text:b tool:f tool:g arguments:c arguments:d audio:AAAA audio:BBBB end:stop usage:5/2/-1"},
		{"chat", []string{delta(`"content":"a"`), "[DONE]"}, "text:a end:"},
		{"chat", []string{
			`{"choices":[{"text":"a","finish_reason":"abort"}],"usage":{"prompt_tokens":5}}`,
		}, "usage:5/-1/-1 end:abort"},
		{"responses", []string{
			`{"type":"response.reasoning_text.delta","delta":"a"}`,
			`{"type":"response.output_text.delta","delta":"b"}`,
			`{"type":"response.function_call_arguments.delta","delta":"c"}`,
			`{"type":"response.audio.delta","delta":"AAAA"}`,
			`{"type":"response.completed","response":{"usage":{"input_tokens":5,"output_tokens":2}}}`,
		}, "reasoning:a text:b arguments:c audio:AAAA usage:5/2/-1 end:completed"},
		{"anthropic", []string{
			`{"type":"content_block_start","content_block":{"name":"f","input":{}}}`,
			`{"type":"content_block_delta","delta":{"partial_json":"a"}}`,
			`{"type":"message_stop"}`,
		}, "tool:f arguments:a end:"},
		{"ollama", []string{
			`{"message":{"content":"a","tool_calls":[{"function":{"name":"f","arguments":{}}}]}}`,
			`{"done":true,"done_reason":"stop","eval_count":3}`,
		}, "text:a tool:f arguments:{} usage:-1/3/-1 end:stop"},
		{"chat", []string{
			delta(`"role":"assistant","content":""`),
			delta(`"content":"a"`),
			delta(`"content":""`),
			`{"choices":[{"delta":{"content":""},"finish_reason":"length"}]}`,
			delta(`"content":""`),
		}, "text:a empty: end:length"},
		{"tgi", []string{
			`{"token":{"text":"a","special":false}}`,
			`{"token":{"text":"</s>","special":true}}`,
		}, "text:a empty: end:"},
		{"triton", []string{`{"text_output":"a"}`}, "text:a end:"},
		{"raw", []string{"anything"}, "end:"},
	} {
		got := eventsOf(Lookup(c.protocol), c.messages)
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.protocol, got, c.want)
		}
	}
}
