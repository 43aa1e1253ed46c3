//go:build unix

package orchestrator_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestStartupScriptIsNotLeftWithItsToken(t *testing.T) {
	steps, _ := filepath.Abs("steps.sh")
	// Each case is the body of a mock for sudo.
	for name, sudo := range map[string]string{
		"no sudo": "exit 1",
		"stopped": `[ "$2" = true ] || kill -TERM $PPID`,
		"ended":   "exit 0",
	} {
		job, bin := t.TempDir(), t.TempDir()
		if err := os.WriteFile(filepath.Join(bin, "sudo"), []byte("#!/bin/sh\n"+sudo+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		step := exec.CommandContext(t.Context(), "sh", steps, "start")
		step.Dir = job
		step.Stdin = strings.NewReader("echo hf_secret")
		step.Env = []string{"HOME=" + bin, "PATH=" + bin + ":" + os.Getenv("PATH")}
		err := step.Run()
		wantSuccess := name == "ended"
		left, _ := os.ReadDir(job)
		if len(left) > 0 || (err == nil) != wantSuccess {
			t.Errorf("%s: %v, and %v is left", name, err, left)
		}
	}
}
