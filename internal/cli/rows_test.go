package cli_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
)

// adapters lists two models, and ends each reply after two tokens.
func adapters(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/v1/models":
		_, _ = io.WriteString(w, `{"data":[{"id":"base"},{"id":"sql"}]}`)
	case "/v1/chat/completions":
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"Quite so"},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":30,"completion_tokens":2}}`)
	default:
		http.NotFound(w, r)
	}
}

func TestRowsGoToTheModelsThatTheServerLists(t *testing.T) {
	t.Parallel()
	const rest = `,"prompt":"Hello","max_tokens":50,"response_format":{"type":"json_object"},"id":1}` + "\n"
	rows := clitest.File(t, "rows.jsonl", `{"model":"sql"`+rest+`{"model":"gpt-4"`+rest)
	for _, c := range []struct{ flags, models, note string }{
		{"", "base sql", `the server does not list, and went to base: "gpt-4"`},
		{"--model base", "base base", "went to base as --model says"},
	} {
		server, url := spyOn(t, http.HandlerFunc(adapters))
		args := strings.Fields("run --requests 2 --warmup 0 --stream=false --json " + c.flags)
		cell := cellsOf(t, clitest.Command(t, append(args, "--url", url, "--dataset", rows)...))[0]

		var models []string
		for _, body := range server.seen() {
			models = append(models, gjson.Get(body, "model").Str)
			if gjson.Get(body, "ignore_eos").Exists() || !gjson.Get(body, "response_format").Exists() {
				t.Errorf("sent %s", body)
			}
		}
		slices.Sort(models)
		if got := strings.Join(models, " "); got != c.models {
			t.Errorf("%q sent to %s, want %s", c.flags, got, c.models)
		}
		var notes string
		for _, w := range cell.Warnings {
			notes += w.Message + "\n"
		}
		if !strings.Contains(notes, c.note) || !warned(cell, "unused_columns") || warned(cell, "output_length") {
			t.Errorf("%q: %s", c.flags, notes)
		}
	}
}
