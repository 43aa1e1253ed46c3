//go:build lab && linux

package target_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
)

func onVLLM(t *testing.T, flags ...string) *clitest.Process {
	args := []string{"run", "--engine", "vllm", "--model", labtest.ManagedVLLM(t), "--out", "out", "--json"}
	return clitest.Command(t, append(args, flags...)...).With("TMPDIR=" + os.Getenv("TMPDIR"))
}

func TestVLLMPrefixCachingOff(t *testing.T) {
	p := onVLLM(t, "--args", "enable-prefix-caching=[true,false]", "--salt", "off",
		"--dataset", clitest.File(t, "d.jsonl", `{"prompt": "`+strings.Repeat("one two ", 200)+`"}`),
		"--reuse-rows", "--output-tokens", "2", "--requests", "4",
		"--tensor-parallel", "1") // That needs no nvidia-smi.
	cells := p.Wait().Want(0).Results().Cells
	if len(cells) != 2 || !slices.Contains(cells[1].Server.Command, "--no-enable-prefix-caching") {
		t.Fatalf("got %+v", cells)
	}
	for i, wantHits := range []bool{true, false} {
		cached := cells[i].Tokens.Cached
		if hits := cached != nil && *cached > 0; hits != wantHits {
			t.Errorf("%s: cache hits are %v", cells[i].Name, hits)
		}
	}
}

var engineProcess = regexp.MustCompile(`EngineCore\w* pid=(\d+)`)

func TestVLLMKilledEngine(t *testing.T) {
	p := onVLLM(t, "--concurrency", "1,8", "--output-tokens", "32", "--requests", "40", "--warmup", "0").Start()
	var log []byte
	clitest.Await(t, "the third request", func() bool {
		log, _ = os.ReadFile(filepath.Join(p.Dir, "out", "server.log"))
		return strings.Count(string(log), "POST /v1/chat/completions") >= 3
	})
	match := engineProcess.FindSubmatch(log)
	if match == nil {
		t.Fatalf("no engine process in %s", log)
	}
	pid, _ := strconv.Atoi(string(match[1]))
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	cells := p.Wait().Want(1).Results().Cells
	if c := cells[0]; death(c).Code == "" || c.Finished {
		t.Errorf("the crashed cell has %+v and %+v", c.Requests, c.Warnings)
	}
	if c := cells[1]; death(c).Code != "" || c.Requests.OK != 40 {
		t.Errorf("the next cell has %+v and %+v", c.Requests, c.Warnings)
	}
	t.Log(death(cells[0]).Message)
}

func TestVLLMRootCause(t *testing.T) {
	// The first start is refused, since max-num-seqs has no twin, and the second runs out of room.
	p := onVLLM(t, "--args", "max-model-len=4096", "--args", "max-num-seqs=false", "--requests", "1")
	p.With("LAB_KV_TOKENS=1024")
	message := p.Wait().Want(1).Results().Cells[0].Warnings[0].Message
	if !strings.Contains(message, "cause:\n  ValueError: To serve at least one") || strings.Contains(message, "[0;0m") {
		t.Error(message)
	}
}
