package target

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
)

func TestConnectLearnsTheVersionAndTheLimitsName(t *testing.T) {
	const tgi = `{"router":"text-generation-router","version":"3"}`
	for name, c := range map[string]struct{ path, answer, api, given, want string }{
		"SGLang":            {"/server_info", `{"version":"3"}`, "chat", "", ""},
		"older SGLang":      {"/get_server_info", `{"version":"3"}`, "chat", "", ""},
		"TGI":               {"/info", tgi, "chat", "", "max_tokens"},
		"TGI's own API":     {"/info", tgi, "tgi", "", ""},
		"the user's choice": {"/info", tgi, "chat", "n", "n"},
		"another's /info":   {"/info", `{"version":"3"}`, "chat", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			mux := http.NewServeMux()
			mux.HandleFunc(c.path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, c.answer) })
			server := httptest.NewServer(mux)
			defer server.Close()
			cell := plan.Cell{Server: plan.Server{URL: server.URL, API: c.api, Model: "m", LengthField: c.given}}
			client, err := Connect(t.Context(), cell)
			if err != nil {
				t.Fatal(err)
			}
			if got := client.LengthField(cell.Server); got != c.want || client.Version() != "3" {
				t.Errorf("got the field %q and the version %q", got, client.Version())
			}
		})
	}
}

func TestOpenAIGetsOneLimit(t *testing.T) {
	openAI := &Client{base: &url.URL{Host: "api.openai.com"}} // never dialled
	for api, want := range map[string]string{"chat": "max_completion_tokens", "completions": "", "responses": ""} {
		if got := openAI.LengthField(plan.Server{API: api}); got != want {
			t.Errorf("%s: got %q, want %q", api, got, want)
		}
	}
}
