//go:build unix

package agent

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// A guard is a process that ends the running step if the worker is killed, which would otherwise orphan it.
// It shares the job's lock, so the job counts as running, and is not started again, until that step has gone.
type guard struct {
	cmd *exec.Cmd
	// pipe is the guard's input, which the kernel closes however the worker ends.
	pipe io.WriteCloser
}

func startGuard(dir, finishedFlag string, lock *os.File) (*guard, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, Word, "guard", dir, finishedFlag)
	cmd.ExtraFiles = []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // so that killing the worker's group spares it
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &guard{cmd, pipe}, cmd.Start()
}

// watch names the process group of the step that runs, or 0 for none. The work goes on if the guard has gone.
func (g *guard) watch(group int) { fmt.Fprintln(g.pipe, group) }

func (g *guard) close() {
	g.pipe.Close()
	_ = g.cmd.Wait() // it has nothing to report
}

// guardSteps is the guard itself. Once the worker has gone, it ends the last group that it was told of.
func guardSteps(finishedFlag string, groups io.Reader) error {
	var group int
	for {
		if _, err := fmt.Fscanln(groups, &group); err != nil {
			break
		}
	}
	if group > 1 {
		endGroup(group)
	}
	// Unless somebody starts the job again, its machine need not wait for the deadline.
	touch(finishedFlag)
	return nil
}

// endGroup asks a process group to stop, and kills what is left of it after the grace period.
func endGroup(group int) {
	err := syscall.Kill(-group, syscall.SIGTERM)
	for began := time.Now(); err == nil && time.Since(began) < grace; {
		time.Sleep(50 * time.Millisecond)
		err = syscall.Kill(-group, 0)
	}
	if err == nil {
		_ = syscall.Kill(-group, syscall.SIGKILL) // it fails only if the group has just ended
	}
}
