package target

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
)

func cellAt(url, api, path string) plan.Cell {
	return plan.Cell{Server: plan.Server{URL: url, API: api, Path: path, Model: "m", CheckModel: true}}
}

func TestURLsAreTakenAsManualsGiveThem(t *testing.T) {
	const azure = "/openai/deployments/gpt/chat/completions?api-version=2024-10-21"
	t.Setenv("SIG", "a b&c")
	for _, c := range []struct{ url, api, path, want string }{
		{"", "chat", "", "/v1/chat/completions"},
		{"/v1/", "chat", "", "/v1/chat/completions"},
		{"/v1/chat/completions", "chat", "", "/v1/chat/completions"},
		{"/openai", "chat", "", "/openai/v1/chat/completions"},
		{"/openai/v1/", "responses", "", "/openai/v1/responses"},
		{"/anthropic", "anthropic", "", "/anthropic/v1/messages"},
		{"/chat/completions", "chat", "", "/chat/completions"},
		{azure, "chat", "", azure},
		{"/openai/deployments/gpt?api-version=2024-10-21", "chat", "", azure},
		{"/openai/deployments/gpt", "chat", "chat/completions?api-version=2024-10-21", azure},
		{"/openai/responses?api-version=preview", "responses", "", "/openai/responses?api-version=preview"},
		{"/v1beta/openai/", "chat", "", "/v1beta/openai/chat/completions"},
		{"/api/v3", "embeddings", "", "/api/v3/embeddings"},
		{"/vllm2", "chat", "", "/vllm2/v1/chat/completions"},
		{"/a%2Fb/v1", "chat", "", "/a%2Fb/v1/chat/completions"},
		{"/v1", "chat", "/chat/completions", "/v1/chat/completions"},
		{"/v1", "chat", "/v1/chat/completions", "/v1/chat/completions"},
		{"/v1", "chat", "/v2/chat", "/v2/chat"},
		{"/v1/chat/completions", "chat", "/chat/completions", "/v1/chat/completions"},
		{"/api/v3", "chat", "/v1/chat", "/api/v3/v1/chat"},
		{"/v1", "djl", "/predictions/llama", "/predictions/llama"},
		{"/v1", "ollama", "", "/api/chat"},
		{"/v1", "kserve", "", "/v2/models/m/infer"},
		{"?a=1", "chat", "/x?b=${SIG}", "/x?a=1&b=a%20b%26c"},
		{"/predict/v1/?sig=${SIG}", "raw", "", "/predict/v1/?sig=a%20b%26c"},
	} {
		cell := cellAt("https://host.invalid"+c.url, c.api, c.path) // never dialled
		if c.path != "" {
			cell.Server.Path = "/" + strings.TrimPrefix(c.path, "/")
		}
		client, err := NewClient(cell)
		if err != nil {
			t.Fatal(err)
		}
		if got := client.URL(cell.Server.PostPath()).RequestURI(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func serveRoutes(t *testing.T, answers map[string]string) string {
	mux := http.NewServeMux()
	for route, answer := range answers {
		mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheServerSettlesAURLOfTwoReadings(t *testing.T) {
	const proxy = "/api/v1/namespaces/a/services/b/proxy"
	for _, c := range []struct{ url, path, route, want string }{
		{proxy, "", "POST " + proxy + "/v1/chat/completions", proxy + "/v1/chat/completions"},
		{proxy, "", "GET " + proxy + "/v1/models", proxy + "/v1/chat/completions"},
		{"/api/v3", "", "GET /api/v3/models", "/api/v3/chat/completions"},
		{"/v1", "/mine", "POST /mine", "/mine"},
		{"/v1", "/mine", "GET /v1/models", "/v1/mine"},
	} {
		cell := cellAt(serveRoutes(t, map[string]string{c.route: ""})+c.url, "chat", c.path)
		client, err := Connect(t.Context(), cell)
		if err != nil {
			t.Fatal(err)
		}
		if got := client.URL(cell.Server.PostPath()).Path; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestOnlyAnEnginesListOfModelsIsTakenAsWhole(t *testing.T) {
	routes := map[string]string{"/v1/models": `{"data":[{"id":"other"}]}`}
	cell := cellAt(serveRoutes(t, routes), "chat", "")
	gateway, err := Join(t.Context(), cell)
	if err != nil {
		t.Fatal(err)
	}
	if notes := gateway.Health(); len(notes) != 1 || notes[0].Code != "model_unlisted" {
		t.Errorf("got %+v", notes)
	}
	routes["/version"] = `{"version":"1"}`
	if _, err := Connect(t.Context(), cellAt(serveRoutes(t, routes), "chat", "")); err == nil {
		t.Error("an engine was asked for a model that it does not have")
	}

	cell.Server.URL += "/openai/deployments/mine/chat/completions"
	cell.Server.Model = ""
	if client, err := Connect(t.Context(), cell); err != nil || client.Model() != "mine" {
		t.Errorf("the deployment was not taken for the model: %v", err)
	}
}

func TestPlainHTTPOnATLSPortSaysSo(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	for _, api := range []string{"chat", "tgi"} {
		_, err := Connect(t.Context(), cellAt("http"+strings.TrimPrefix(server.URL, "https"), api, ""))
		if err == nil || !strings.Contains(err.Error(), "https://") {
			t.Errorf("%s: got %v", api, err)
		}
	}
}

func TestWhereTheKeyGoes(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "k")
	t.Setenv("OPENAI_API_KEY", "k")
	azure := cellAt("https://host.invalid", "chat", "")
	azure.Server.Headers = plan.Headers{"api-key": "other"}
	for _, c := range []struct {
		cell            plan.Cell // never dialled
		bearer, xAPIKey string
	}{
		{cellAt("https://api.anthropic.com", "anthropic", ""), "", "k"},
		{cellAt("http://host.invalid", "anthropic", ""), "Bearer k", "k"},
		{azure, "", ""},
	} {
		client, err := NewClient(c.cell)
		if err != nil {
			t.Fatal(err)
		}
		if h := client.Header(); h.Get("Authorization") != c.bearer || h.Get("X-Api-Key") != c.xAPIKey {
			t.Errorf("%s got %v", c.cell.Server.URL, h)
		}
	}
}
