package load

import (
	"reflect"
	"testing"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
)

func TestToolCallsArePutTogether(t *testing.T) {
	piece := func(call string) string { return `{"choices":[{"delta":{"tool_calls":[` + call + `]}}]}` }
	text := func(s string) string { return `{"choices":[{"delta":{"content":"` + s + `"}}]}` }
	two := []record.ToolCall{{Name: "a", Arguments: "{}"}, {Name: "b", Arguments: "[1]"}}
	for name, c := range map[string]struct {
		protocol string
		messages []string
		text     string
		calls    []record.ToolCall
	}{
		"side by side, between text": {"chat", []string{
			text("one "),
			piece(`{"index":0,"function":{"name":"a"}}`),
			piece(`{"index":1,"function":{"name":"b"}}`),
			piece(`{"index":0,"function":{"arguments":"{"}}`),
			piece(`{"index":1,"function":{"arguments":"["}}`),
			piece(`{"index":1,"function":{"arguments":"1]"}}`),
			text("two"),
			piece(`{"index":0,"function":{"arguments":"}"}}`),
		}, "one two", two},
		"all under one index": {"chat", []string{
			piece(`{"index":0,"function":{"name":"a","arguments":{}}}`),
			piece(`{"index":0,"function":{"name":"b","arguments":"[1]"}}`),
		}, "", two},
		"the name with each piece, and then a second call": {"chat", []string{
			piece(`{"function":{"name":"a","arguments":"{"}}`),
			piece(`{"function":{"name":"a","arguments":"}"}}`),
			piece(`{"function":{"name":"a","arguments":"{}"}}`),
		}, "", []record.ToolCall{two[0], two[0]}},
		"responses": {"responses", []string{
			`{"type":"response.output_item.added","item":{"type":"function_call","name":"a","arguments":""}}`,
			`{"type":"response.function_call_arguments.delta","delta":"{}"}`,
		}, "", two[:1]},
		"anthropic, in one piece": {"anthropic", []string{
			`{"type":"message","content":[{"type":"text","text":"so"},{"type":"tool_use","name":"a","input":{}}]}`,
		}, "so", two[:1]},
	} {
		r := reply{runner: &runner{gauges: &Gauges{}}}
		r.reset(&record.Record{}, true)
		var read api.Reply
		read.Reset()
		for _, message := range c.messages {
			if err := api.Lookup(c.protocol).Read(&read, []byte(message)); err != nil {
				t.Fatal(name, err)
			}
			r.handle(Stamp{}, read.Events)
		}
		if got := r.content(&ticket{}); got.Text != c.text || !reflect.DeepEqual(got.ToolCalls, c.calls) {
			t.Errorf("%s: got %q and %+v", name, got.Text, got.ToolCalls)
		}
	}
}
