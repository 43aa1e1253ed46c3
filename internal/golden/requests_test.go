package golden_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/clitest"
)

// The bytes of an encoded image depend on the version of Go.
var imageBytes = regexp.MustCompile(`(/9j/|iVBOR)[A-Za-z0-9+/=]+`)

// posted runs one cell with a fixed seed and salt, and returns the requests that the server got.
func posted(t *testing.T, replies http.Handler, flags ...string) string {
	var mu sync.Mutex
	var all strings.Builder
	url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost {
			mu.Lock()
			fmt.Fprintln(&all, r.Method, r.RequestURI)
			_ = r.Header.WriteSubset(&all, map[string]bool{"Content-Length": true})
			fmt.Fprintf(&all, "%s\n\n", imageBytes.ReplaceAll(body, []byte("$1...")))
			mu.Unlock()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		replies.ServeHTTP(w, r)
	}))
	args := []string{
		"run", "--url", url, "--model", "sim", "--check-model=false", "--seed", "7", "--salt", "golden",
		"--requests", "2", "--warmup", "0", "--telemetry=false",
	}
	p := clitest.Command(t, append(args, flags...)...).With("OPENAI_API_KEY=key-1", "ANTHROPIC_API_KEY=key-2").Wait()
	mu.Lock()
	defer mu.Unlock()
	if all.Len() == 0 {
		t.Fatalf("%q sent nothing:\n%s", flags, p.Log)
	}
	return strings.ReplaceAll(all.String(), "\r\n", "\n")
}

func TestRequestsOfEveryProtocol(t *testing.T) {
	failing := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
	})
	var all strings.Builder
	for _, name := range api.Names() {
		protocol := api.Lookup(name)
		if protocol.Service != "" {
			continue // A signature changes with the time. lab/vendors holds these against the vendors' clients.
		}
		add := func(title string, flags ...string) {
			flags = append(flags, "--api", name)
			if protocol.Prompts {
				flags = append(flags, "--tokenizer", "estimate")
			}
			fmt.Fprintf(&all, "### %s: %s\n%s", name, title, posted(t, failing, flags...))
		}
		if !protocol.Prompts {
			// A cell's salt depends on its files' paths, but a raw body has no salt.
			add("a file", "--body", testdata(t, "rows.jsonl"))
			continue
		}
		if protocol.Transcribes || protocol.Speaks || protocol.Ranks {
			continue // They take few of these flags, and have tests of their own.
		}
		add("synthetic", "--input-tokens", "8..16")
		add("whole replies and extras", "--input-tokens", "8", "--stream=false", "--ignore-eos=false",
			"--length-field", "limit", "--extra-body", `{"temperature": 0.5, "stream": null}`, "--header", "X-Team: b")
		add("a dataset", "--dataset", testdata(t, "rows.jsonl"), "--salt-text=false")
		if protocol.Images {
			add("images", "--input-tokens", "8", "--images", "synthetic", "--image-size", "8")
		}
	}
	wantGolden(t, "requests.txt", all.String())
}

func TestRequestsOfConversationsAndPrefixes(t *testing.T) {
	replies := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"reasoning":"Hm."}}]}`+"\n\n")
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"One <two>"}}]}`+"\n\n")
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":" three"},"finish_reason":"stop"}]}`+"\n\n")
		fmt.Fprint(w, "data: [DONE]\n\n")
	})
	common := []string{"--tokenizer", "estimate", "--input-tokens", "8", "--output-tokens", "3..9", "--requests", "5"}
	wantGolden(t, "sessions.txt", strings.Join([]string{
		posted(t, replies, append(common, "--turns", "3")...),
		posted(t, replies, append(common, "--turns", "2", "--api", "completions")...),
		posted(t, replies, append(common, "--prefix-tokens", "12", "--prefix-hit-rate", "0.5", "--warmup", "1")...),
	}, "###\n"))
}
