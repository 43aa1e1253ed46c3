package api

import (
	"bytes"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

const tideSchema = `{"type":"object","properties":{"port":{"type":"string"},"day":{"type":"integer"}}}`

// toolRequest is the second request of an agent, which has called a tool and got its result.
func toolRequest() Request {
	call := Part{Kind: ToolCallPart, ID: "c1", Name: "tide", Text: `{"port":"Leith"}`}
	return Request{
		Messages: []Message{
			TextMessage("user", "When is high tide?"),
			{Role: "assistant", Parts: []Part{call}},
			ToolResultMessage(call, "At six."),
		},
		MaxTokens: 9,
		Model:     "adapter",
		Fields: Fields{
			"tools": []byte(`[{"type":"function","function":{"name":"tide","parameters":` + tideSchema +
				`}}]`),
			"tool_choice":     []byte(`{"type":"function","function":{"name":"tide"}}`),
			"response_format": []byte(`{"type":"json_schema","json_schema":{"name":"t","schema":` + tideSchema + `}}`),
			"temperature":     []byte(`0.25`),
		},
	}
}

func TestEachProtocolPutsToolsAndFieldsInItsOwnWay(t *testing.T) {
	for name, want := range map[string]map[string]string{
		"chat": {
			"messages.1.tool_calls": `[{"function":{"arguments":"{\"port\":\"Leith\"}","name":"tide"},` +
				`"id":"c1","type":"function"}]`,
			"messages.2":                         `{"content":"At six.","role":"tool","tool_call_id":"c1"}`,
			"tools.0.function.parameters":        tideSchema,
			"tool_choice.function.name":          `"tide"`,
			"response_format.json_schema.schema": tideSchema,
			"temperature":                        "0.25",
		},
		"anthropic": {
			"messages.1.content": `[{"id":"c1","input":{"port":"Leith"},"name":"tide","type":"tool_use"}]`,
			"messages.2": `{"content":[{"content":"At six.","tool_use_id":"c1","type":"tool_result"}],` +
				`"role":"user"}`,
			"tools":                       `[{"input_schema":` + tideSchema + `,"name":"tide"}]`,
			"tool_choice":                 `{"name":"tide","type":"tool"}`,
			"output_config.format.schema": tideSchema,
			"temperature":                 "0.25",
		},
		"responses": {
			"input.1":     `{"arguments":"{\"port\":\"Leith\"}","call_id":"c1","name":"tide","type":"function_call"}`,
			"input.2":     `{"call_id":"c1","output":"At six.","type":"function_call_output"}`,
			"tools":       `[{"name":"tide","parameters":` + tideSchema + `,"type":"function"}]`,
			"tool_choice": `{"name":"tide","type":"function"}`,
			"text.format": `{"name":"t","schema":` + tideSchema + `,"type":"json_schema"}`,
		},
		"ollama": {
			"messages.1.tool_calls":       `[{"function":{"arguments":{"port":"Leith"},"name":"tide"}}]`,
			"messages.2":                  `{"content":"At six.","role":"tool","tool_name":"tide"}`,
			"tools.0.function.parameters": tideSchema,
			"format":                      tideSchema,
			"options":                     `{"num_predict":9,"temperature":0.25}`,
		},
	} {
		protocol, request := Lookup(name), toolRequest()
		if name == "ollama" {
			delete(request.Fields, "tool_choice")
		}
		body, err := protocol.Encode(Options{Model: "base", IgnoreEOS: true}, request)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		want["model"] = `"adapter"`
		want["ignore_eos"] = ""
		for path, value := range want {
			if got := gjson.GetBytes(bytes.Join(body, nil), path).Raw; got != value {
				t.Errorf("%s: %s is %s, want %s", name, path, got, value)
			}
		}
	}
}

func TestAFieldWithNoPlaceIsRefused(t *testing.T) {
	for _, name := range []string{"completions", "tgi", "ollama-generate", "llamacpp", "embeddings"} {
		request := Request{Messages: []Message{TextMessage("user", "a")}, Fields: Fields{"tools": []byte(`[{}]`)}}
		_, err := Lookup(name).Encode(Options{}, request)
		if Lookup(name).TakesField("tools") || err == nil || !strings.Contains(err.Error(), "takes no tools") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOnlyToolsAndFormatsEndIgnoreEOS(t *testing.T) {
	for fields, constrained := range map[string]bool{
		`{"temperature":0}`:                          false,
		`{"tools":[]}`:                               false,
		`{"tools":null,"guided_json":null}`:          false,
		`{"response_format":{"type":"text"}}`:        false,
		`{"response_format":{"type":"json_object"}}`: true,
		`{"tools":[{"type":"function"}]}`:            true,
		`{"guided_regex":"a+"}`:                      true,
	} {
		values, _ := gjson.Parse(fields).Value().(map[string]any)
		if FieldsOf(values).Constrained() != constrained {
			t.Errorf("%s: want %v", fields, constrained)
		}
	}
}

func TestTheExtraBodyIsMergedIntoARequestsFields(t *testing.T) {
	request := Request{Fields: Fields{"temperature": []byte("1"), "chat_template_kwargs": []byte(`{"a":1}`)}}
	extra := object{"temperature": nil, "chat_template_kwargs": object{"b": 2}}
	body, err := chat.Encode(Options{Extra: extra}, request)
	got := gjson.GetBytes(bytes.Join(body, nil), "[temperature,chat_template_kwargs]").Raw
	if err != nil || got != `[{"a":1,"b":2}]` {
		t.Errorf("%s, %v", got, err)
	}
}
