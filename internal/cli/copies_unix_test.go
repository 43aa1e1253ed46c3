//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/telemetry/gputest"
)

// copies prepares a run on five of six GPUs. Each copy of the server runs the shell script, and then a sim.
func copies(t *testing.T, script string, flags ...string) *clitest.Process {
	program, _ := os.Executable()
	command := "echo gpus=$CUDA_VISIBLE_DEVICES port={port}; " + script + "\n" +
		"exec '" + program + "' sim --step 1ms --port {port}"
	args := []string{"run", "--command", command, "--output-tokens", "4", "--requests", "6", "--out", "out", "--json"}
	path := "PATH=" + gputest.Install(t, 6) + ":" + os.Getenv("PATH")
	return clitest.Command(t, append(args, flags...)...).With(path, "CUDA_VISIBLE_DEVICES=0,2,3,4,5")
}

func TestCopiesShareOutTheGPUs(t *testing.T) {
	p := copies(t, "", "--tensor-parallel", "2", "--copies", "max,2,max 3",
		"--rate", "2", "--arrival", "even", "--warmup", "0") // long enough to be sampled under load
	cells := cellsOf(t, p)
	c := cells[0]
	if len(cells) != 1 || c.Params["copies"] != 2.0 || c.Requests.OK != 6 {
		t.Fatalf("%+v", cells)
	}
	if *c.Telemetry["gpu_watts"].Mean != 1000 || c.Telemetry["running"].Max == nil {
		t.Fatalf("%+v", c.Telemetry)
	}
	if requests := c.Account.Requests; *requests.Server != *requests.Ours {
		t.Errorf("the copies counted %v requests together, of %v", *requests.Server, *requests.Ours)
	}
	for name, gpus := range map[string]string{"server.log": "0,2", "server-2.log": "3,4"} {
		log, _ := os.ReadFile(filepath.Join(p.Dir, "out", c.Dir, name))
		found := regexp.MustCompile(`gpus=(\S*) port=(\d+)`).FindStringSubmatch(string(log))
		if found == nil || found[1] != gpus {
			t.Fatalf("%s is %q", name, log)
		}
		wantClosed(t, found[2])
	}
	copies(t, "", "--tensor-parallel", "2", "--copies", "3").Wait().Want(2, "need 6 GPUs, and 5 are visible")
	copies(t, "", "--copies", "2", "--port", "8123").Wait().Want(2, "cannot share")
	copies(t, "", "--copies", "most").Wait().Want(2, "not a number of servers")
	allExcluded := clitest.File(t, "p.yaml", "server: {copies: max}\nexclude: [{copies: 5}]")
	copies(t, "", allExcluded).Wait().Want(2, "no cell")
}

func TestOneCopyFailsThemAll(t *testing.T) {
	p := copies(t, `[ $CUDA_VISIBLE_DEVICES != 2 ] || exit 3`, "--copies", "3")
	c := p.Wait().Results().Cells[0]
	if !warned(c, "not_run") {
		t.Fatalf("%+v", c.Warnings)
	}
	if w := c.Warnings[0]; !strings.Contains(w.Message, "copy 2 of 3") || !strings.HasSuffix(w.Fix, "server-2.log") {
		t.Errorf("%+v", c.Warnings)
	}

	// The second copy kills itself once the load has begun.
	const dieUnderLoad = `[ $CUDA_VISIBLE_DEVICES != 2 ] || ` +
		`{ until ls out/cells/*/requests* 2>/dev/null; do sleep 0.05; done; kill -9 $$; } &`
	p = copies(t, dieUnderLoad, "--copies", "2", "--rate", "2", "--arrival", "even")
	c = p.Wait().Results().Cells[0]
	if !warned(c, "server_died") || c.Finished {
		t.Errorf("%+v", c.Warnings)
	}
}
