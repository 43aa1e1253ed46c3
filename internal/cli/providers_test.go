package cli_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/results"
)

// refusing returns the message for a body that has all those fields.
func refusing(message string, fields ...string) func(gjson.Result) string {
	return func(body gjson.Result) string {
		for _, name := range fields {
			if !body.Get(name).Exists() {
				return ""
			}
		}
		return message
	}
}

var (
	refusesIgnoreEOS = refusing("Unrecognized request argument supplied: ignore_eos", "ignore_eos")
	refusesTwoLimits = refusing("Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported.",
		"max_tokens", "max_completion_tokens")
)

func refusesBoth(body gjson.Result) string {
	return cmp.Or(refusesIgnoreEOS(body), refusesTwoLimits(body))
}

func warningText(c results.Cell, code string) string {
	for _, w := range c.Warnings {
		if w.Code == code {
			return w.Message
		}
	}
	return ""
}

func TestAFirstRunWorksOnEachProviderAndItsPlanReruns(t *testing.T) {
	const azure = "/openai/deployments/mine/chat/completions"
	for name, c := range map[string]struct {
		url, route, query, version string
		refuse                     func(gjson.Result) string
		omitted                    string
		trials                     int
	}{
		"OpenAI": {"/v1", "/v1/chat/completions", "", "", refusesIgnoreEOS, "ignore_eos;", 2},
		"Azure": {azure + "?api-version=2024-10-21", azure, "api-version=2024-10-21", "", refusesBoth,
			"ignore_eos and max_tokens;", 3},
		"Gemini": {"/v1beta/openai/", "/v1beta/openai/chat/completions", "", "", refusesBoth,
			"ignore_eos and max_tokens;", 3},
		"TensorRT-LLM":      {"", "/v1/chat/completions", "", "1.0", refusesTwoLimits, "max_tokens", 2},
		"a base with no v1": {"/openai", "/openai/chat/completions", "", "", refusesTwoLimits, "max_tokens", 2},
	} {
		t.Run(name, func(t *testing.T) {
			provider := &clitest.Provider{Refuse: c.refuse}
			url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/version" && c.version != "":
					_, _ = io.WriteString(w, `{"version":"`+c.version+`"}`)
				case r.URL.Path == c.route && r.URL.RawQuery == c.query:
					provider.ServeHTTP(w, r)
				default:
					http.NotFound(w, r)
				}
			}))
			out := filepath.Join(t.TempDir(), "run")
			first := clitest.Run(t, "run", "--url", url+c.url, "--model", "mine", "--requests", "3,4", "--warmup", "1",
				"--output-tokens", "4", "--out", out, "--json").Want(0).Results()
			for _, cell := range first.Cells {
				if !strings.Contains(warningText(cell, "fields_omitted"), "without "+c.omitted) {
					t.Errorf("%s: %+v", cell.Name, cell.Warnings)
				}
			}
			if got, want := len(provider.Bodies()), c.trials+1+3+1+4; got != want {
				t.Errorf("the provider had %d requests, want %d", got, want)
			}
			clitest.WantReplayable(t, out)

			again := clitest.Run(t, "run", filepath.Join(out, "plan.yaml"), "--json").Want(0).Results()
			if again.Cells[1].ID != first.Cells[1].ID || again.Cells[1].Requests.OK != 4 {
				t.Errorf("the saved plan gave %+v", again.Cells[1])
			}
		})
	}
}

func TestWhatTheUserSetIsSentThoughItIsRefused(t *testing.T) {
	for _, given := range []string{"--ignore-eos=true", `--extra-body={"ignore_eos":true}`, "--warmup=0"} {
		provider := &clitest.Provider{Refuse: refusesIgnoreEOS}
		url := clitest.Serve(t, provider)
		clitest.Run(t, "run", "--url", url+"/v1?sig=hush-hush", "--model", "m", "--requests", "3", given).
			Want(1, "--ignore-eos=false", url+"/v1/chat/completions?sig=")
		for _, body := range provider.Bodies() {
			if !body.Get("ignore_eos").Bool() {
				t.Errorf("%s: sent %s", given, body.Raw)
			}
		}
		if sent := len(provider.Bodies()); given == "--warmup=0" && sent != 3 {
			t.Errorf("3 requests with no warm-up came to %d", sent)
		}
	}
}

func TestARunWithNoSuccessGivesItsLikelyCause(t *testing.T) {
	for status, want := range map[int]string{
		http.StatusNotFound:        `does not list the model "other", but only mine`,
		http.StatusTooManyRequests: "measured a quota",
	} {
		routes := http.NewServeMux()
		routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"data":[{"id":"mine"}]}`)
		})
		routes.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
		})
		clitest.Run(t, "run", "--url", clitest.Serve(t, routes), "--model", "other", "--requests", "2").Want(1, want)
	}
}

func TestEachModelOfAMixIsAdjustedByItself(t *testing.T) {
	provider := &clitest.Provider{Refuse: func(body gjson.Result) string {
		unknown := map[string]string{"old": "max_completion_tokens", "new": "max_tokens"}[body.Get("model").Str]
		return refusing("Unsupported parameter: "+unknown, unknown)(body)
	}}
	file := clitest.File(t, "plan.yaml", fmt.Sprintf(`
server: {url: %q, model: old}
workload: {output_tokens: 4, mix: [{name: a}, {name: b, model: new}, {name: c, model: new}]}
load: {requests: 9, warmup: 3}
`, clitest.Serve(t, provider)))
	cell := clitest.Run(t, "run", file, "--json").Want(0).Results().Cells[0]
	if sent := len(provider.Bodies()); cell.Requests.OK != 9 || sent != 2*2+3+9 {
		t.Errorf("%+v of %d requests", cell.Requests, sent)
	}
}
