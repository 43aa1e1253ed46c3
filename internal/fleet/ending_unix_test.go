//go:build unix

package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/telemetry/gputest"
)

func TestOnlyAMachinePastItsSetupCountsAsUsed(t *testing.T) {
	for script, used := range map[string]bool{"true": true, "false": false} {
		h := newMockHost(t)
		setup := clitest.File(t, "setup.sh", script)
		if _, err := h.run(newRunDir(t), "setup: "+setup, "load: {requests: 1}", yes); err != nil {
			t.Fatal(err)
		}
		_, err := os.Stat(h.released.Flags().Began)
		if h.released.Unused == used || (err == nil) != used {
			t.Errorf("after the set-up %q, unused is %v, and the flag: %v", script, h.released.Unused, err)
		}
	}
}

func TestAGPUHostMustShowAGPU(t *testing.T) {
	for shown := range 2 {
		t.Setenv("PATH", gputest.Install(t, shown)+":"+os.Getenv("PATH"))
		h := newMockHost(t)
		h.gpus = 1
		r, err := h.run(newRunDir(t), "", "load: {requests: 1}", yes)
		if err != nil || r.Run.Complete != (shown > 0) || shown == 0 && !firstWarningSays(r.Cells[0], "shows no GPU") {
			t.Errorf("with %d shown: %v, %+v", shown, err, r)
		}
	}
}

func TestNoStepRunsUnlessItsStatusIsSaved(t *testing.T) {
	h := newMockHost(t)
	h.fault = func(argv []string, run func() error) error {
		if stepOf(argv) == "start" {
			_ = os.Mkdir(filepath.Join(argv[3], "status.json.new"), 0o700) // it is there after the first time
		}
		return run()
	}
	ran := filepath.Join(t.TempDir(), "ran")
	r, err := h.run(newRunDir(t), "setup: "+clitest.File(t, "setup.sh", "touch "+ran), twoCells, yes)
	if _, statErr := os.Stat(ran); err != nil || r.Run.Complete || statErr == nil {
		t.Errorf("%v, and the step's file: %v", err, statErr)
	}
}

func TestOtherCellsOutliveAMemoryKill(t *testing.T) {
	h := newMockHost(t)
	h.fault = func(argv []string, run func() error) error {
		if stepOf(argv) != "status" {
			return run()
		}
		// The machine is killed while the second cell runs, unless the first has yet to be fetched.
		running, _ := filepath.Glob(filepath.Join(argv[3], "run", "cells", "*duration-1h*"))
		fetched, _ := filepath.Glob(filepath.Join(h.out, "cells", "*", "cell.json"))
		if running != nil && fetched != nil {
			return fmt.Errorf("%w, as %w", fleet.ErrGone, fleet.ErrOutOfMemory)
		}
		return run()
	}
	h.out = newRunDir(t)
	r, err := h.run(h.out, "", "load: [{requests: 1}, {duration: 1h}, {requests: 2}]", yes)
	if err != nil || len(r.Cells) != 3 || len(h.homes) > 0 {
		t.Fatalf("%v, with %v left: %+v", err, h.homes, r)
	}
	othersDone := r.Cells[0].Requests.OK == 1 && r.Cells[2].Requests.OK == 2
	if !othersDone || !firstWarningSays(r.Cells[1], "out of memory") || r.Run.Complete || r.Run.Hosts[0].Done {
		t.Errorf("%+v", r)
	}
}

func TestReapFindsTheRunOfAFolder(t *testing.T) {
	leased := newRunDir(t)
	saveSpentLease(t, leased)
	if run, leaseDirs := fleet.Recorded(leased); run != "r" || len(leaseDirs) != 1 {
		t.Errorf("%q, %q", run, leaseDirs)
	}
	p := clitest.Run(t, "fleet", "reap", "--run", t.TempDir())
	if p.Code != 2 || !strings.Contains(p.Log, "holds no run") {
		t.Errorf("%d: %s", p.Code, p.Log)
	}
}
