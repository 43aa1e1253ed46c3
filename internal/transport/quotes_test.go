package transport_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

func TestAFailureDoesNotQuoteTheRequest(t *testing.T) {
	const (
		pydantic = `[{'type': 'missing', 'loc': ('body', 'model'), 'input': [{'content': '`
		cut      = "… (the rest quotes the request)"
		card     = "My card is 1234 and I live at 5 Elm Street."
		refusal  = "Unsupported parameter: 'max_completion_tokens'"
	)
	for _, c := range []struct{ prompt, message, want string }{
		{"Dear Jo,\n" + card, pydantic + `Dear Jo,\n` + card + `'}]}]`, pydantic + cut},
		{card + strings.Repeat(" and so on", 500), pydantic + card + " and so on", pydantic + cut},
		{"my PIN is 9876", "cannot read my PIN is 9876", "cannot read " + cut},
		{"What does max_completion_tokens do?", refusal, refusal},
		{"parameter", refusal, refusal},
	} {
		client := connect(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"message": c.message}})
		}), 0)
		_, failure := client.ask(saying(c.prompt, nil))
		if failure == nil || !strings.HasSuffix(failure.Message, c.want) {
			t.Errorf("%.40q: got %+v, want %q", c.prompt, failure, c.want)
		}
	}
}
