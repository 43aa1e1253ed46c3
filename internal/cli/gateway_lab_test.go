//go:build lab

package cli_test

import (
	"path/filepath"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
)

func TestLabChatAndAnthropicThroughLiteLLM(t *testing.T) {
	engine := labtest.Llama(t)
	gateway := labtest.LiteLLM(t, engine)
	run := func(more ...string) *clitest.Process {
		args := []string{
			"run", "--url", gateway, "--model", labtest.GatewayModel, "--api", "chat,anthropic", "--json",
			"--api-key-env", "LITELLM_API_KEY", "--input-tokens", "32", "--output-tokens", "16", "--requests", "6",
			"--usd-per-million-input", "1", "--usd-per-million-output", "1000", "--max-usd", "5",
		}
		return clitest.Command(t, append(args, more...)...).With("LITELLM_API_KEY=" + labtest.GatewayKey).Wait()
	}
	run("--concurrency", "2").Want(0)

	before := predictedTokens(t, engine)
	out := filepath.Join(t.TempDir(), "run")
	r := run("--warmup", "0", "--stream=true,false", "--out", out).Want(0).Results()
	var input, output int64
	for _, c := range r.Cells {
		streamed := c.Params["stream"] != false
		if c.Requests.OK != 6 || c.Tokens.Estimated || streamed && c.ITL.Count == 0 {
			t.Errorf("%s: %+v, %+v, %+v", c.Name, c.Requests, c.Tokens, c.Warnings)
		}
		t.Logf("%s: %d in, %d out, %+v", c.Name, c.Tokens.Input, c.Tokens.Output, c.Warnings)
		input += int64(c.Tokens.Input)
		output += int64(c.Tokens.Output)
	}
	if made := predictedTokens(t, engine) - before; output != made || len(r.Cells) != 4 {
		t.Errorf("%d cells counted %d output tokens, and the engine made %d", len(r.Cells), output, made)
	}
	if want := float64(input+1000*output) / 1e6; !sameUSD(r.Run.Spend.USD, want) {
		t.Errorf("spent %+v, want $%g", r.Run.Spend, want)
	}
	clitest.WantReplayable(t, out)
}
