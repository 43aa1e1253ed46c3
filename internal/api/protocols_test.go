package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func encode(t *testing.T, name string, o Options, r Request) string {
	t.Helper()
	body, err := Lookup(name).Encode(o, r)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return string(bytes.Join(body, nil))
}

var twoTurns = Request{MaxTokens: 7, Raw: []byte("\x00\xff"), Messages: []Message{
	TextMessage("system", "a"),
	{Role: "user", Parts: []Part{{Text: "b"}}, Raw: object{"role": "user", "content": "b", "name": "n"}},
}}

func TestRequests(t *testing.T) {
	wants := map[string]struct{ path, body string }{
		"chat": {
			"/v1/chat/completions",
			`{"ignore_eos":true,"max_completion_tokens":7,"max_tokens":7,` +
				`"messages":[{"content":"a","role":"system"},{"content":"b","name":"n","role":"user"}],` +
				`"model":"m","stream":true,"stream_options":{"include_usage":true}}`,
		},
		"completions": {
			"/v1/completions",
			`{"ignore_eos":true,"max_tokens":7,"model":"m","prompt":"a\n\nb","stream":true,` +
				`"stream_options":{"include_usage":true}}`,
		},
		"embeddings": {"/v1/embeddings", `{"input":"a\n\nb","model":"m"}`},
		"rerank":     {"/v1/rerank", `{"documents":null,"model":"m","query":"a\n\nb"}`},
		"speech": {
			"/v1/audio/speech",
			`{"input":"a\n\nb","model":"m","response_format":"wav","stream":true,"voice":"alloy"}`,
		},
		"responses": {
			"/v1/responses",
			`{"ignore_eos":true,"input":[{"content":"a","role":"system","type":"message"},` +
				`{"content":"b","role":"user","type":"message"}],"max_output_tokens":7,"model":"m","stream":true}`,
		},
		"anthropic": {
			"/v1/messages",
			`{"max_tokens":7,"messages":[{"content":"b","role":"user"}],"model":"m","stream":true,"system":"a"}`,
		},
		"bedrock": {
			"/model/m/converse-stream",
			`{"inferenceConfig":{"maxTokens":7},"messages":[{"content":[{"text":"b"}],"role":"user"}],` +
				`"system":[{"text":"a"}]}`,
		},
		"sagemaker": {
			"/endpoints/m/invocations-response-stream",
			`{"ignore_eos":true,"max_completion_tokens":7,"max_tokens":7,` +
				`"messages":[{"content":"a","role":"system"},{"content":"b","name":"n","role":"user"}],` +
				`"stream":true,"stream_options":{"include_usage":true}}`,
		},
		"gemini": {
			"/models/m:streamGenerateContent?alt=sse",
			`{"contents":[{"parts":[{"text":"b"}],"role":"user"}],"generationConfig":{"maxOutputTokens":7},` +
				`"systemInstruction":{"parts":[{"text":"a"}],"role":"user"}}`,
		},
		"ollama": {
			"/api/chat",
			`{"messages":[{"content":"a","role":"system"},{"content":"b","role":"user"}],"model":"m",` +
				`"options":{"num_predict":7},"stream":true}`,
		},
		"ollama-generate": {
			"/api/generate",
			`{"model":"m","options":{"num_predict":7},"prompt":"a\n\nb","stream":true}`,
		},
		"tgi": {"/generate_stream", `{"inputs":"a\n\nb","parameters":{"details":true,"max_new_tokens":7}}`},
		"kserve": {
			"/v2/models/m/infer",
			`{"inputs":[{"data":["a\n\nb"],"datatype":"BYTES","name":"text_input","shape":[1]}]}`,
		},
		"triton": {
			"/v2/models/m/generate_stream",
			`{"parameters":{"exclude_input_in_output":true,"ignore_eos":true,"max_tokens":7,"stream":true},` +
				`"text_input":"a\n\nb"}`,
		},
		"djl": {
			"/invocations",
			`{"inputs":"a\n\nb","parameters":{"details":true,"ignore_eos_token":true,"max_new_tokens":7},` +
				`"stream":true}`,
		},
		"llamacpp": {
			"/completion",
			`{"ignore_eos":true,"model":"m","n_predict":7,"prompt":"a\n\nb","stream":true}`,
		},
		"vllm-generate": {"/generate", `{"ignore_eos":true,"max_tokens":7,"prompt":"a\n\nb","stream":true}`},
		"mii":           {"/mii/m", `{"ignore_eos":true,"max_new_tokens":7,"prompts":["a\n\nb"]}`},
		"raw":           {"", "\x00\xff"},
	}
	for _, name := range Names() {
		p := Lookup(name)
		if p.Transcribes { // It posts a form, which has a test of its own.
			continue
		}
		want := wants[name]
		o := Options{Model: "m", Stream: true, IgnoreEOS: true}
		got := encode(t, name, o, twoTurns)
		if p.Path(o) != want.path || got != want.body {
			t.Errorf("%s posts to %q\n got %s\nwant %s", name, p.Path(o), got, want.body)
		}
		if strings.Contains(got, "ignore_eos") != p.IgnoresEOS {
			t.Errorf("%s: IgnoresEOS is %t, but it sends %s", name, p.IgnoresEOS, got)
		}
		if !p.Prompts || p.Ranks || p.Speaks {
			continue
		}
		got = encode(t, name, Options{LengthField: "n", Extra: object{"x": 1}}, twoTurns)
		onlyOurLimit := strings.Count(got, ":7") == 1 && strings.Contains(got, `"n":7`)
		unasked := strings.Contains(got, "ignore_eos") || strings.Contains(got, `"stream":true`)
		if !onlyOurLimit || !strings.Contains(got, `"x":1`) || unasked {
			t.Errorf("%s, with other options, sends %s", name, got)
		}
	}
	got := tgi.Path(Options{}) + " " + triton.Path(Options{Model: "m/versions/2"})
	if got != "/generate /v2/models/m/versions/2/generate" {
		t.Errorf("whole replies are asked for at %s", got)
	}
	got = encode(t, "kserve", Options{InputName: "TEXT"}, twoTurns)
	if !strings.Contains(got, `"name":"TEXT"`) {
		t.Errorf("the input is not renamed: %s", got)
	}
}

func TestHeader(t *testing.T) {
	for _, c := range []struct{ protocol, key, want string }{
		{"chat", "k", "map[Authorization:[Bearer k] Content-Type:[application/json]]"},
		{"chat", "", "map[Content-Type:[application/json]]"},
		{"anthropic", "k", "map[Anthropic-Version:[2023-06-01] Content-Type:[application/json] X-Api-Key:[k]]"},
		{"anthropic", "", "map[Anthropic-Version:[2023-06-01] Content-Type:[application/json]]"},
	} {
		got := fmt.Sprint(Lookup(c.protocol).Header(c.key))
		if got != c.want {
			t.Errorf("%s with the key %q: %s", c.protocol, c.key, got)
		}
	}
}

func withImages(m Message, images ...Media) Message {
	for _, image := range images {
		m.Parts = append(m.Parts, Part{Kind: ImagePart, Media: image})
	}
	return m
}

func TestPartsKeepTheirOrder(t *testing.T) {
	m := withImages(TextMessage("user", "a"), Media{MIME: "image/png", Base64: []byte("AAAA")})
	m.Parts = append(m.Parts, Part{Kind: TextPart, Text: "b"})
	for _, name := range []string{"chat", "responses", "anthropic"} {
		got := encode(t, name, Options{}, Request{Messages: []Message{m}})
		if !regexp.MustCompile(`"text":"a".*AAAA.*"text":"b"`).MatchString(got) {
			t.Errorf("%s sends %s", name, got)
		}
	}
}

func TestPartsAreNotDroppedInSilence(t *testing.T) {
	for _, kind := range []PartKind{AudioPart, ToolCallPart, ToolResultPart} {
		request := Request{Messages: []Message{{Role: "user", Parts: []Part{{Kind: kind}}}}}
		for _, name := range Names() {
			_, err := Lookup(name).Encode(Options{}, request)
			want := "this protocol takes no " + partNames[kind]
			takes := name == "raw" || kind != AudioPart && Lookup(name).Tools ||
				kind == AudioPart && Lookup(name).Audio
			if !takes && fmt.Sprint(err) != want {
				t.Errorf("%s: got %v, want %s", name, err, want)
			}
		}
	}
}

func TestImages(t *testing.T) {
	images := []Media{{MIME: "image/png", Base64: []byte("AAAA")}, {MIME: "image/jpeg", Base64: []byte("BBBB")}}
	request := Request{Messages: []Message{withImages(TextMessage("user", "a"), images...)}}
	wants := map[string]string{
		"chat": `"content":[{"text":"a","type":"text"},` +
			`{"image_url":{"url":"data:image/png;base64,AAAA"},"type":"image_url"},` +
			`{"image_url":{"url":"data:image/jpeg;base64,BBBB"},"type":"image_url"}]`,
		"responses": `"content":[{"text":"a","type":"input_text"},` +
			`{"detail":"auto","image_url":"data:image/png;base64,AAAA","type":"input_image"},` +
			`{"detail":"auto","image_url":"data:image/jpeg;base64,BBBB","type":"input_image"}]`,
		"anthropic": `"content":[{"text":"a","type":"text"},` +
			`{"source":{"data":"AAAA","media_type":"image/png","type":"base64"},"type":"image"},` +
			`{"source":{"data":"BBBB","media_type":"image/jpeg","type":"base64"},"type":"image"}]`,
		"bedrock": `[{"text":"a"},{"image":{"format":"png","source":{"bytes":"AAAA"}}},` +
			`{"image":{"format":"jpeg","source":{"bytes":"BBBB"}}}]`,
		"gemini": `[{"text":"a"},{"inlineData":{"data":"AAAA","mimeType":"image/png"}},` +
			`{"inlineData":{"data":"BBBB","mimeType":"image/jpeg"}}]`,
		"sagemaker":       `{"image_url":{"url":"data:image/jpeg;base64,BBBB"},"type":"image_url"}]`,
		"ollama":          `{"content":"a","images":["AAAA","BBBB"],"role":"user"}`,
		"ollama-generate": `{"images":["AAAA","BBBB"],"model"`,
	}
	for _, name := range Names() {
		body, err := Lookup(name).Encode(Options{}, request)
		want, takes := wants[name]
		if !takes {
			if err == nil && name != "raw" {
				t.Errorf("%s dropped the images in silence", name)
			}
			continue
		}
		got := bytes.Join(body, nil)
		if err != nil || !json.Valid(got) || !bytes.Contains(got, []byte(want)) {
			t.Errorf("%s: %v\n got %s\nwant %s", name, err, got, want)
		}
		for _, image := range images {
			if !slices.ContainsFunc(body, func(part []byte) bool { return &part[0] == &image.Base64[0] }) {
				t.Errorf("%s copied an image", name)
			}
		}
	}
}

func TestImagesJoinARawMessage(t *testing.T) {
	const image = `{"image_url":{"url":"data:image/png;base64,AAAA"},"type":"image_url"}`
	parts := append(make([]any, 0, 2), object{"type": "audio"}) // with room that an append would write to
	for want, content := range map[string]any{
		`[{"text":"a","type":"text"},` + image + `]`: "a",
		`[{"type":"audio"},` + image + `]`:           parts,
		`[` + image + `]`:                            nil,
	} {
		raw := Message{Raw: object{"content": content, "name": "n"}}
		request := Request{Messages: []Message{withImages(raw, Media{MIME: "image/png", Base64: []byte("AAAA")})}}
		before := fmt.Sprint(request, parts[:2])
		got := encode(t, "chat", Options{}, request)
		if !strings.Contains(got, `{"content":`+want+`,"name":"n"}`) {
			t.Errorf("got %s\nwant %s", got, want)
		}
		after := fmt.Sprint(request, parts[:2])
		if after != before {
			t.Errorf("the request, which others share, became %s", after)
		}
	}
}

func TestTextIsAsLongAsItsEcho(t *testing.T) {
	request := Request{Messages: []Message{TextMessage("user", "a\xff\xfe<é")}}
	body := encode(t, "vllm-generate", Options{}, request)
	var sent struct{ Prompt string }
	err := json.Unmarshal([]byte(body), &sent)
	if err != nil || sent.Prompt != request.Text() {
		t.Errorf("sent %q for %q: %v", sent.Prompt, request.Text(), err)
	}
}

func TestReplies(t *testing.T) {
	// The summaries of a reply with no counts and no finish reason, before and after its last message.
	const (
		open   = `-1/-1/-1 "" done=false`
		closed = `-1/-1/-1 "" done=true`
	)
	event := func(kind, rest string) string { return `{"type":"` + kind + `",` + rest + `}` }
	block := func(fields string) string { return event("content_block_delta", `"delta":{`+fields+`}`) }
	for _, c := range []struct {
		protocol, name string
		messages       []string
		want           string
	}{
		{"embeddings", "base64, and placeholder usage", []string{
			`{"data":[{"embedding":"AAAA"}],"usage":{"prompt_tokens":0}}`,
		}, closed},
		{"embeddings", "no data", []string{`{"usage":{"prompt_tokens":5}}`}, "malformed"},
		{"embeddings", "empty data", []string{`{"data":[]}`}, "malformed"},
		{"embeddings", "empty vector", []string{`{"data":[{"embedding":[]}]}`}, "malformed"},

		{"responses", "reasoning, a call and the limit", []string{
			event("response.reasoning_text.delta", `"delta":"a"`),
			event("response.reasoning_summary_text.delta", `"delta":"b"`),
			event("response.function_call_arguments.delta", `"delta":"c"`),
			event("response.function_call_arguments.done", `"arguments":"c"`),
			event("response.incomplete", `"response":{"status":"incomplete",`+
				`"incomplete_details":{"reason":"max_output_tokens"},"usage":{"input_tokens":5,"output_tokens":3}}`),
		}, `[a]|[b]|c|5/3/-1 "length" done=true`},
		{"responses", "whole", []string{
			`{"status":"completed","output":[{"type":"reasoning","summary":[{"text":"a"}]},` +
				`{"type":"message","content":[{"text":"b"}]},{"arguments":"c"}]}`,
		}, `[a]bc|-1/-1/-1 "completed" done=true`},
		{"responses", "failed", []string{
			event("response.failed", `"response":{"status":"failed","error":{"message":"oom"}}`),
		}, "server: oom"},
		{"responses", "unfinished", []string{
			`{"status":"queued","output":[]}`,
		}, "server: the response ended with the status queued"},
		{"responses", "error event", []string{event("error", `"message":"oom"`)}, "server: oom"},
		{"responses", "another protocol", []string{delta(`"content":"a"`)}, "malformed"},

		{"anthropic", "a prompt in three parts", []string{
			event("message_start", `"message":{"usage":{"input_tokens":2,"cache_read_input_tokens":10,`+
				`"cache_creation_input_tokens":100,"output_tokens":1}}`),
			`{"type":"ping"}`,
			block(`"thinking":"a"`),
			block(`"signature":"s"`),
			block(`"text":"b"`),
			block(`"text":"c"`),
			event("content_block_start", `"content_block":{"name":"f","input":{}}`),
			block(`"partial_json":"d"`),
			event("message_delta", `"delta":{},"usage":{"input_tokens":3,"output_tokens":4}`),
			event("message_delta", `"delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":0,"output_tokens":6}`),
			`{"type":"message_stop"}`,
		}, `[a]|b|c|f|d|113/6/10 "tool_use" done=true`},
		{"anthropic", "cut short", []string{
			event("message_start", `"message":{"usage":{"input_tokens":2,"output_tokens":1}}`),
			block(`"text":"a"`),
		}, `a|2/-1/-1 "" done=false`},
		{"anthropic", "whole", []string{
			event("message", `"content":[{"thinking":"a"},{"name":"f","input":{"b":1}}]`),
		}, `[a]f{"b":1}|` + closed},
		{"anthropic", "error event", []string{
			event("error", `"error":{"type":"overloaded_error","message":"busy"}`),
		}, "server: busy"},

		{"ollama", "thinking, a call and the cache", []string{
			`{"message":{"content":"","thinking":"a"},"done":false}`,
			`{"message":{"tool_calls":[{"function":{"name":"f","arguments":{"b":1}}}]}}`,
			`{"done":true,"done_reason":"stop","prompt_eval_count":5,"prompt_eval_cached_count":4,"eval_count":3}`,
		}, `[a]|f{"b":1}|5/3/4 "stop" done=true`},
		{"ollama-generate", "thinking", []string{
			`{"response":"","thinking":"a"}`,
			`{"response":"b"}`,
		}, "[a]|b|" + open},

		{"tgi", "the end repeats the text", []string{
			`{"token":{"text":"a","special":false},"generated_text":null,"details":null}`,
			`{"token":{"text":"b","special":false},"generated_text":null,"details":null}`,
			`{"token":{"text":"</s>","special":true},"generated_text":"ab",` +
				`"details":{"finish_reason":"eos_token","generated_tokens":3,"input_length":5}}`,
		}, `a|b|5/3/-1 "eos_token" done=true`},
		{"tgi", "no details, so no counts", []string{
			`{"token":{"text":"a"}}`,
			`{"generated_text":"a"}`,
		}, "a|" + closed},
		{"tgi", "whole", []string{
			`{"generated_text":"ab","details":{"finish_reason":"length","generated_tokens":2,` +
				`"tokens":[{"text":"a"}]}}`,
		}, `ab|-1/2/-1 "length" done=true`},
		{"djl", "streamed", []string{
			`{"token": {"text": "a"}}`,
			`{"token": {"text": "b"}, "generated_text": "ab", ` +
				`"details": {"finish_reason": "length", "generated_tokens": 2}}`,
		}, `a|b|-1/2/-1 "length" done=true`},
		{"djl", "vLLM's handler adds one to the count", []string{
			`{"index": 0, "token": {"id": 5, "text": "a", "logprob": -1}, "generated_text": null, "details": null}`,
			`{"index": 0, "token": {"id": 6, "text": "b", "logprob": -1}, "generated_text": "ab", ` +
				`"details": {"finish_reason": "length", "generated_tokens": 3, "input_length": 5}}`,
		}, `a|b|5/2/-1 "length" done=true`},
		{"djl", "but not to a whole reply's", []string{
			`{"generated_text": "ab", "details": {"finish_reason": "length", "generated_tokens": 2}}`,
		}, `ab|-1/2/-1 "length" done=true`},
		{"djl", "a list of one", []string{`[{"generated_text":"ab"}]`}, "ab|" + closed},
		{"djl", "failed", []string{
			`{"token":{"text":"","special_token":true},"generated_text":"",` +
				`"details":{"finish_reason":"error","generated_tokens":null}}`,
		}, "server: generation ended with the reason error"},

		{"kserve", "tensors", []string{`{"model_name":"m","outputs":[{"name":"o","data":["a"]}]}`}, closed},
		{"kserve", "no tensors", []string{`{"model_name":"m"}`}, "malformed"},
		{"triton", "streamed", []string{
			`{"text_output":"a"}`,
			`{"text_output":"a"}`,
			`{"text_output":""}`,
			`{"text_output":["b"]}`,
		}, "a|a|b|" + open},
		{"triton", "another output", []string{`{"label":"a"}`}, "malformed"},

		{"llamacpp", "cut short", []string{`{"content":"a","stop":false,"stop_type":"none"}`}, "a|" + open},

		{"vllm-generate", "only what is new", []string{
			`{"text":["\u00e9?"]}`,
			`{"text":["é?a"]}`,
			`{"text":["é?aa"]}`,
			`{"text":["é?aa"]}`,
			`{"text":["\u00e9?aa\ud83d\ude00\n"]}`,
			`{"text":["é?a"]}`,
		}, "a|a|😀\n|" + open},
		{"vllm-generate", "no echo", []string{`{"text":["a"]}`}, "malformed"},

		{"mii", "counts", []string{
			`[{"generated_text":"ab","prompt_length":5,"generated_length":2,"finish_reason":"length"}]`,
		}, `ab|5/2/-1 "length" done=true`},
		{"mii", "encoded twice", []string{`"[{\"generated_text\":\"ab\"}]"`}, "ab|" + closed},
		{"mii", "nothing", []string{`[]`}, "malformed"},

		{"raw", "any bytes", []string{"\x00\xff{"}, open},
		{"raw", "not looked at", []string{`{"error":"a"}`}, open},
	} {
		p := Lookup(c.protocol)
		body := strings.Join(c.messages, "\n")
		if p.Framing == SSE {
			body = "data:" + strings.Join(c.messages, "\n\ndata:") + "\n\n"
		} else if p.cumulative {
			body = strings.Join(c.messages, "\x00") + "\x00"
		}
		got := summary(p, body)
		if got != c.want {
			t.Errorf("%s, %s: got %s, want %s", c.protocol, c.name, got, c.want)
		}
	}
}

func TestErrorsInsideASuccess(t *testing.T) {
	for _, name := range Names() {
		for _, body := range []string{
			`{"error":"oom"}`,
			`{"error":{"message":"oom"}}`,
			`{"object":"error","message":"oom"}`,
		} {
			got := framedSummary(Lookup(name), Whole, body)
			if got != "server: oom" && name != "raw" {
				t.Errorf("%s reads %s as %s", name, body, got)
			}
		}
	}
}

// With no prompt, the first message is all new text, and the next ones have its shape.
func TestCumulativeMessagesFitNoStencil(t *testing.T) {
	var r Reply
	r.Reset()
	for _, text := range []string{"a", "aa", "aaa"} {
		err := vllmGenerate.Read(&r, []byte(`{"text":["`+text+`"]}`))
		answer, _ := Output(r.Events)
		if err != nil || answer != "a" {
			t.Errorf("the new text of %q is %q: %v", text, answer, err)
		}
	}
}

func TestVectorsAreNotHeld(t *testing.T) {
	body := []byte(`{"data":[{"embedding":[` + strings.Repeat("0.25,", 100000) + `1]}],"usage":{"prompt_tokens":5}}`)
	var r Reply
	allocations := testing.AllocsPerRun(3, func() {
		r.Reset()
		err := embeddings.Read(&r, body)
		if err != nil || r.Input != 5 {
			t.Errorf("%d tokens, %v", r.Input, err)
		}
	})
	if allocations > 10 {
		t.Errorf("%v allocations", allocations)
	}
}
