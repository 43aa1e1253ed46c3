package sim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// instant returns an engine whose steps cost nothing.
func instant(t *testing.T) *Engine {
	return start(t, Config{Model: "sim", MaxBatch: 4, Context: 1000, CacheTokens: 4096})
}

type outcome struct {
	in, out, cached int
	finish          string
}

func complete(t *testing.T, e *Engine, path, body string) outcome {
	t.Helper()
	w := serve(e, post(t.Context(), path, body))
	var resp struct {
		Choices []choice
		Usage   struct {
			In      int `json:"prompt_tokens"`
			Out     int `json:"completion_tokens"`
			Details struct {
				Cached int `json:"cached_tokens"`
			} `json:"prompt_tokens_details"`
		}
	}
	if err := json.Unmarshal(w.Body.Bytes(), &resp); err != nil || len(resp.Choices) != 1 {
		t.Fatalf("status %d, body %s", w.Code, w.Body)
	}
	c := resp.Choices[0]
	if c.Message != nil {
		c.Text = c.Message.Content
	}
	if n := len(strings.Fields(c.Text)); n != resp.Usage.Out {
		t.Errorf("the reply has %d words, but usage says %d", n, resp.Usage.Out)
	}
	return outcome{resp.Usage.In, resp.Usage.Out, resp.Usage.Details.Cached, *c.FinishReason}
}

func TestWireFormat(t *testing.T) {
	const (
		ask = `{"model":"sim","prompt":"a b c d","messages":[{"role":"user","content":"a"}],` +
			`"max_tokens":2,"ignore_eos":true`
		usage = `"usage":{"completion_tokens":2,"prompt_tokens":4,` +
			`"prompt_tokens_details":{"cached_tokens":0},"total_tokens":6}`
		chunk = `data: {"object":"chat.completion.chunk","model":"sim","choices":`
		text  = `{"object":"text_completion","model":"sim","choices":`
	)
	varying := regexp.MustCompile(`"id":"sim-\w+",|"created":\d+,`)
	word := regexp.MustCompile(` [a-z]+`)
	for _, tc := range []struct {
		path, options string
		want          []string
	}{
		{chatPath, ``, []string{
			`{"object":"chat.completion","model":"sim","choices":` +
				`[{"index":0,"message":{"role":"assistant","content":" w w"},"finish_reason":"length"}],` +
				usage + `}`,
		}},
		{completionsPath, ``, []string{text + `[{"index":0,"text":" w w","finish_reason":"length"}],` + usage + `}`}},
		{chatPath, `,"stream":true,"stream_options":{"include_usage":true}`, []string{
			chunk + `[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}`,
			chunk + `[{"index":0,"delta":{"content":" w"},"finish_reason":null}]}`,
			chunk + `[{"index":0,"delta":{"content":" w"},"finish_reason":"length"}]}`,
			chunk + `[],` + usage + `}`,
			"data: [DONE]\n",
		}},
		{completionsPath, `,"stream":true`, []string{
			"data: " + text + `[{"index":0,"text":" w","finish_reason":null}]}`,
			"data: " + text + `[{"index":0,"text":" w","finish_reason":"length"}]}`,
			"data: [DONE]\n",
		}},
	} {
		body := serve(instant(t), post(t.Context(), tc.path, ask+tc.options+"}")).Body.String()
		got := word.ReplaceAllString(varying.ReplaceAllString(body, ""), " w")
		if want := strings.Join(tc.want, "\n\n") + "\n"; got != want {
			t.Errorf("%s%s:\n got %s\nwant %s", tc.path, tc.options, got, want)
		}
	}
}

func TestTokenCounts(t *testing.T) {
	for _, tc := range []struct {
		name, path, fields string
		in, out            int
	}{
		{"any whitespace", completionsPath, `"prompt":" a\tb\n c ","max_tokens":5`, 3, 5},
		{"token ids", completionsPath, `"prompt":[7,8],"max_tokens":5`, 2, 5},
		{"the newer limit wins", completionsPath, `"prompt":"a","max_tokens":5,"max_completion_tokens":7`, 1, 7},
		{"context cuts the reply", completionsPath, `"prompt":"a","max_tokens":5000`, 1, 999},
		{"no limit", completionsPath, `"prompt":"a"`, 1, 999},
		{"turns", chatPath, `"messages":[{"role":"assistant"},{"role":"user","content":"a b"}],"max_tokens":1`, 7, 1},
		{"parts", chatPath, `"max_tokens":1,"messages":[{"role":"user","content":[
			{"type":"text","text":"a b"},{"type":"image_url","image_url":{"url":"data:,x"}}]}]`, 3 + 2 + 256, 1},
	} {
		got := complete(t, instant(t), tc.path, `{"ignore_eos":true,`+tc.fields+`}`)
		if want := (outcome{tc.in, tc.out, 0, "length"}); got != want {
			t.Errorf("%s: got %+v, want %+v", tc.name, got, want)
		}
	}
}

func TestStopsEarlyWithoutIgnoreEOS(t *testing.T) {
	e := instant(t)
	lengths := map[int]bool{}
	for i := range 20 {
		body := fmt.Sprintf(`{"prompt":"question %d of twenty","max_tokens":32}`, i)
		got := complete(t, e, completionsPath, body)
		if got.finish != "stop" || got.out < 16 || got.out >= 32 {
			t.Errorf("got %+v, want a stop after 16 to 31 tokens", got)
		}
		if again := complete(t, e, completionsPath, body); again != got {
			t.Errorf("the same prompt gave %+v, then %+v", got, again)
		}
		lengths[got.out] = true
	}
	if len(lengths) < 5 {
		t.Errorf("20 prompts gave only the lengths %v", lengths)
	}
}

func TestCacheShowsInUsageAndMetrics(t *testing.T) {
	e := instant(t)
	body := fmt.Sprintf(`{"prompt":%q,"max_tokens":3,"ignore_eos":true}`, words("a", 40))
	for _, want := range []int{0, 32} {
		if got := complete(t, e, completionsPath, body).cached; got != want {
			t.Errorf("%d cached tokens, want %d", got, want)
		}
	}
	wantMetrics(t, e, map[string]string{
		"prompt_tokens_total": "80", "generation_tokens_total": "6",
		"prefix_cache_queries_total": "80", "prefix_cache_hits_total": "32",
	})
}

func TestRefusals(t *testing.T) {
	e := instant(t)
	for _, tc := range []struct {
		path, body string
		status     int
		message    string
	}{
		{completionsPath, `{"model":"other","prompt":"a"}`, 404, `"other" does not exist`},
		{completionsPath, `{"prompt":`, 400, "not a valid request"},
		{completionsPath, `{"prompt":" "}`, 400, "not empty"},
		{completionsPath, `{"prompt":[1,"a"]}`, 400, "token ids"},
		{completionsPath, `{"prompt":"a","max_tokens":0}`, 400, "at least 1"},
		{completionsPath, `{"prompt":"` + words("a", 1000) + `"}`, 400, "maximum context length is 1000"},
		{completionsPath, strings.Repeat(" ", maxBody+1), 413, "32 MiB"},
		{chatPath, `{}`, 400, "messages"},
		{chatPath, `{"messages":[{"content":1}]}`, 400, "messages[0]: content"},
		{chatPath, `{"messages":[{"content":[{"type":"video"}]}]}`, 400, `"video"`},
	} {
		w := serve(e, post(t.Context(), tc.path, tc.body))
		var got struct{ Error refusal }
		err := json.Unmarshal(w.Body.Bytes(), &got)
		if err != nil || w.Code != tc.status || !strings.Contains(got.Error.Message, tc.message) {
			t.Errorf("%.50s: got %d %s, want %d and %q", tc.body, w.Code, w.Body, tc.status, tc.message)
		}
	}
}

func TestAPIKey(t *testing.T) {
	cfg := Default()
	cfg.APIKey = "right"
	e := start(t, cfg)
	for _, tc := range []struct {
		r      *http.Request
		key    string
		status int
		body   string
	}{
		{get("/v1/models"), "right", 200, `"id":"sim"`},
		{get("/v1/models"), "wrong", 401, "API key"},
		{post(t.Context(), chatPath, "{}"), "", 401, "API key"},
		{post(t.Context(), completionsPath, "{}"), "wrong", 401, "API key"},
		{get("/health"), "", 200, ""},
		{get("/version"), "", 200, `"version":"simulated"`},
		{get("/metrics"), "", 200, "vllm:"},
	} {
		if tc.key != "" {
			tc.r.Header.Set("Authorization", "Bearer "+tc.key)
		}
		if w := serve(e, tc.r); w.Code != tc.status || !strings.Contains(w.Body.String(), tc.body) {
			t.Errorf("%s with key %q: got %d %s, want %d and %s", tc.r.URL, tc.key, w.Code, w.Body, tc.status, tc.body)
		}
	}
}
