//go:build lab && linux

package cli_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
)

// anyProcessHas reports whether the word is on the command line of a process.
func anyProcessHas(word string) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(files, func(file string) bool {
		line, _ := os.ReadFile(file) // The process may have ended.
		return bytes.Contains(line, []byte(word))
	})
}

func TestLabTuneSurvivesAKill(t *testing.T) {
	tag := rand.Text()
	file := clitest.File(t, "p.yaml", fmt.Sprintf(`
server:
  engine: llama.cpp
  program: %q
  model: %q
  args: {parallel: [1, 2, 8], tags: %s, threads: 1, ctx-size: 4096, cache-ram: 256, offline: true}
workload: {input_tokens: 32, output_tokens: 16}
load: {offline: true, requests: 16, warmup: 0}`,
		labtest.Path(t, "llama", "bin", "llama-server"), labtest.Path(t, "model", "tiny.gguf"), tag))
	wantNoProcess := func() {
		clitest.Await(t, "every llama-server to end", func() bool { return !anyProcessHas(tag) })
	}
	_, r := stopAndResume(t, file, os.Kill, 2, wantNoProcess)
	wantNoProcess()
	best := r.Tuning.Hosts[0].Best
	cell := r.Cell(best.Cell)
	if best.Gain == nil || cell.Requests.OK != 16 || !slices.Contains(cell.Server.Command, tag) {
		t.Errorf("%+v", best)
	}
}
