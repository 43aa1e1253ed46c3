//go:build unix

package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/sim"
	"github.com/inferbench/inferbench/internal/store"
)

// awaitRecords returns the folder of a run's first cell once that many records are on the disk.
func awaitRecords(t *testing.T, out string, count int) string {
	var cellDir string
	clitest.Await(t, "records", func() bool {
		files, _ := filepath.Glob(filepath.Join(out, "cells", "*", store.RecordsFile))
		if len(files) > 0 {
			cellDir = filepath.Dir(files[0])
		}
		return cellDir != "" && len(records(t, cellDir)) >= count
	})
	return cellDir
}

func TestSignals(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGHUP, syscall.SIGTERM, os.Kill} {
		out := filepath.Join(t.TempDir(), "run")
		p := run(t, url, "--concurrency", "2,4", "--duration", "1h", "--warmup", "0", "--out", out, "--json").Start()
		dir := awaitRecords(t, out, 20)
		p.Signal(signal, signal) // as a closed terminal or GNU timeout does
		p.Wait()
		kept := len(records(t, dir))
		if kept < 20 {
			t.Errorf("%v left %d records", signal, kept)
		}
		if signal != os.Kill {
			r := p.Want(130).Results()
			c := r.Cells[0]
			countsKept := c.Requests.Sent == kept && c.Requests.Failed == 0 && c.TTFT != nil
			if len(r.Cells) != 1 || r.Run.Complete || !countsKept || !warned(c, "interrupted") {
				t.Errorf("%+v", r)
			}
		}
	}
}

// limited runs p after a shell's ulimit.
func limited(t *testing.T, p *clitest.Process, limit string) *clitest.Process {
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Fatal(err)
	}
	p.Path = shell
	p.Args = append([]string{"sh", "-c", "ulimit " + limit + ` && exec "$0" "$@"`}, p.Args...)
	return p.Wait()
}

func TestTooFewFiles(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t, func(c *sim.Config) {
		c.Step = 100 * time.Millisecond
		c.MaxBatch = 200
	}))
	hundredAtOnce := strings.Fields("--concurrency 100 --requests 100 --warmup 0")
	limited(t, run(t, url, hundredAtOnce...), "-S -n 64").Want(0)
	limited(t, run(t, url, hundredAtOnce...), "-n 64").Want(2, "this client may open 64 files")
	limited(t, run(t, url, "--rate", "1000", "--requests", "100", "--warmup", "0"), "-n 64").Want(1, "client_limit")
}
