package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"testing"
)

func TestEncode(t *testing.T) {
	request := Request{MaxTokens: 7, Messages: []Message{
		TextMessage("system", `a "b"`),
		{Role: "tool", Parts: []Part{{Text: "c"}}, Raw: object{"role": "tool", "content": "c", "tool_call_id": "1"}},
	}}
	const (
		messages = `"messages":[{"content":"a \"b\"","role":"system"},{"content":"c","role":"tool","tool_call_id":"1"}]`
		prompt   = `"prompt":"a \"b\"\n\nc"`
	)
	for _, c := range []struct {
		name, protocol string
		options        Options
		extra, want    string
	}{
		{
			name: "streamed chat", protocol: "chat", options: Options{Stream: true, IgnoreEOS: true},
			want: `{"ignore_eos":true,"max_completion_tokens":7,"max_tokens":7,` + messages +
				`,"model":"m","stream":true,"stream_options":{"include_usage":true}}`,
		},
		{
			name: "one length field", protocol: "chat", options: Options{LengthField: "max_completion_tokens"},
			want: `{"max_completion_tokens":7,` + messages + `,"model":"m","stream":false}`,
		},
		{
			name: "whole completion", protocol: "completions",
			want: `{"max_tokens":7,"model":"m",` + prompt + `,"stream":false}`,
		},
		{
			name: "extra adds, replaces and removes", protocol: "completions",
			extra: `{"a":{"b":[1]},"model":{"c":2},"max_tokens":null,"absent":null}`,
			want:  `{"a":{"b":[1]},"model":{"c":2},` + prompt + `,"stream":false}`,
		},
		{
			name: "extra merges objects", protocol: "completions", options: Options{Stream: true},
			extra: `{"stream_options":{"continuous_usage_stats":true}}`,
			want: `{"max_tokens":7,"model":"m",` + prompt +
				`,"stream":true,"stream_options":{"continuous_usage_stats":true,"include_usage":true}}`,
		},
		{
			name: "extra removes within an object", protocol: "completions", options: Options{Stream: true},
			extra: `{"stream_options":{"include_usage":null}}`,
			want:  `{"max_tokens":7,"model":"m",` + prompt + `,"stream":true,"stream_options":{}}`,
		},
	} {
		c.options.Model = "m"
		if err := json.Unmarshal([]byte(cmp.Or(c.extra, "{}")), &c.options.Extra); err != nil {
			t.Fatal(err)
		}
		before := fmt.Sprint(c.options.Extra)
		body, err := Lookup(c.protocol).Encode(c.options, request)
		got := string(bytes.Join(body, nil))
		if err != nil || got != c.want || body.Size() != len(got) {
			t.Errorf("%s: size %d, error %v\n got %s\nwant %s", c.name, body.Size(), err, got, c.want)
		}
		after := fmt.Sprint(c.options.Extra)
		if after != before {
			t.Errorf("%s: the extra body, which all requests share, became %s", c.name, after)
		}
	}
}

func TestExplain(t *testing.T) {
	for body, want := range map[string]string{
		`{"error":{"code":400,"message":"too\nlong"},"message":"no"}`: "too long",
		`{"error":"busy","error_type":"overloaded"}`:                  "busy",
		`{"object":"error","message":"bad"}`:                          "bad",
		`{"detail":"Not Found"}`:                                      "Not Found",
		`{"detail":[{"msg":"missing"}]}`:                              `{"detail":[{"msg":"missing"}]}`,
		`"quoted"`:                                                    "quoted",
		`{"error":"cut`:                                               `{"error":"cut`,
		"<h1>Bad\r\n  Gateway</h1>\n":                                 "<h1>Bad Gateway</h1>",
		"":                                                            "",
	} {
		got := Explain(body)
		if got != want {
			t.Errorf("Explain(%q) = %q, want %q", body, got, want)
		}
	}
}
