package cli_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
)

func TestShortCellsCountersAreExact(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	p := clitest.Command(t, "run", "--url", url, "--input-tokens", "100", "--output-tokens", "8", "--requests", "10",
		"--warmup", "0", "--repeat", "2", "--out", "out", "--json")
	c := cellsOf(t, p)[0]
	if total := c.Telemetry["cache_query_tokens"].Total; total == nil || *total != float64(c.Tokens.Input) {
		t.Errorf("we sent %d prompt tokens, and have %+v", c.Tokens.Input, c.Telemetry)
	}
	if *c.Account.Requests.Server != 20 || *c.Account.Output.Server != 160 {
		t.Errorf("the server counted %v requests, %v tokens", *c.Account.Requests.Server, *c.Account.Output.Server)
	}
	clitest.WantReplayable(t, filepath.Join(p.Dir, "out"))
}

func TestAnotherClientMakesTheCellSuspect(t *testing.T) {
	engine := clitest.Engine(t)
	url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/chat/completions" {
			body := strings.NewReader(`{"model":"sim","prompt":"from another client","max_tokens":100}`)
			engine.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/v1/completions", body))
		}
		engine.ServeHTTP(w, r)
	}))
	p := clitest.Command(t, "run", "--url", url, "--output-tokens", "8", "--requests", "5", "--out", "out", "--json")
	if c := cellsOf(t, p)[0]; c.Verdict != measure.Suspect || !c.HasWarning("other_traffic") {
		t.Errorf("%s: %+v", c.Verdict, c.Warnings)
	}
	clitest.WantReplayable(t, filepath.Join(p.Dir, "out"))
}
