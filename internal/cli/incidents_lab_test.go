//go:build lab

package cli_test

import (
	"fmt"
	"io"
	"math"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
)

// freeze stops a process for 1.5 s, and returns when it did and for how long.
func freeze(t *testing.T, p *clitest.Process) (time.Time, time.Duration) {
	if err := p.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	began := time.Now()
	time.Sleep(1500 * time.Millisecond)
	if err := p.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	return began, time.Since(began)
}

func TestLabAStoppedProcessIsOneIncident(t *testing.T) {
	for _, kind := range []string{measure.Stall, measure.ClientStall} {
		t.Run(kind, func(t *testing.T) {
			server := clitest.Command(t, "sim", "--port", "0")
			printed, stdout := io.Pipe()
			server.Stdout = stdout
			server.Start()
			var url string
			if _, err := fmt.Fscanln(printed, &url); err != nil {
				t.Fatal(err)
			}
			run := clitest.Command(t, "run", "--url", url, "--concurrency", "8",
				"--output-tokens", "32", "--duration", "12s", "--warmup", "0", "--out", "out", "--json").Start()
			time.Sleep(6 * time.Second)
			stopped := server
			if kind == measure.ClientStall {
				stopped = run
			}
			began, lasted := freeze(t, stopped)

			cell := run.Wait().Want(0).Results().Cells[0]
			clitest.WantReplayable(t, filepath.Join(run.Dir, "out"))
			if len(cell.Incidents) != 1 || cell.Incidents[0].Kind != kind {
				t.Fatalf("%+v", cell.Incidents)
			}
			got := cell.Incidents[0]
			startError, lengthError := got.Started.Sub(began).Seconds(), got.DurationS-lasted.Seconds()
			t.Logf("its start is off by %.3f s and its length by %.3f s", startError, lengthError)
			if math.Abs(startError) > 0.3 || math.Abs(lengthError) > 0.3 || got.Telemetry["running"] == 0 {
				t.Errorf("%+v", got)
			}
			line, _ := timelineOf(t, filepath.Join(run.Dir, "out", cell.Dir))
			if middle := int((got.StartS + 0.75) / line.StepS); line.Output[middle] != 0 {
				t.Errorf("the timeline does not drop to zero: %v", line.Output)
			}
		})
	}
}
