//go:build lab && unix

package cli_test

import (
	"fmt"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
)

func TestLabPlanSurvivesAKill(t *testing.T) {
	program := labtest.Path(t, "llama", "bin", "llama-server")
	model := labtest.Path(t, "model", "tiny.gguf")
	file := clitest.File(t, "p.yaml", fmt.Sprintf(`
server:
  engine: llama.cpp
  program: %q
  model: %q
  args: {parallel: [1, 4], threads: 1, ctx-size: 4096, cache-ram: 256, offline: true}
workload: {input_tokens: 64, output_tokens: 32}
load: {concurrency: [1, 2, 4], duration: 1s}`, program, model))
	r := killAndResume(t, file, 4, 6)
	for _, c := range r.Cells {
		slots := c.Params["args.parallel"].(float64)
		running := *c.Telemetry["running"].Max
		if c.Requests.OK == 0 || c.Tokenizer != "server" || c.Server.Version == "" || running > slots {
			t.Errorf("%s: %+v, %+v, %+v", c.Name, c.Requests, c.Server, c.Telemetry)
		}
	}
}
