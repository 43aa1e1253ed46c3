//go:build linux || darwin

package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

const supported = true

// A guard is our handle on a watchdog process.
type guard struct {
	cmd *exec.Cmd
	// stdin is the watchdog's. Closing it stops the server, and the kernel closes it however our process ends.
	stdin io.WriteCloser

	end       exitReport
	ended     chan struct{} // closed once end is set
	leftover  error
	cleanedUp chan struct{} // closed once leftover is set
}

func startGuard(j job, logPath string) (*guard, error) {
	log, err := os.OpenFile(cmp.Or(logPath, os.DevNull), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	self, err := ownProgram()
	if err != nil {
		return nil, err
	}
	// In a session of its own, the watchdog gets neither the terminal's signals nor those sent to our group.
	cmd := &exec.Cmd{Path: self, Args: watchdogArgs, Stderr: log, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	g := &guard{cmd: cmd, ended: make(chan struct{}), cleanedUp: make(chan struct{})}
	g.stdin, err = cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	reports, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go g.listen(j, json.NewDecoder(reports))
	_ = json.NewEncoder(g.stdin).Encode(j) // fails only if the watchdog has gone, which listen reports
	return g, nil
}

// listen reads the watchdog's two reports.
func (g *guard) listen(j job, reports *json.Decoder) {
	defer close(g.cleanedUp)
	if reports.Decode(&g.end) != nil {
		g.end.Exit = "its watchdog was lost"
	}
	close(g.ended)
	var cleanup cleanupReport
	if reports.Decode(&cleanup) != nil {
		// The watchdog was killed, so its work falls to us. Until Wait, no other process can get its id.
		killErr := killStrays(g.cmd.Process.Pid, j.marker())
		containerErr := j.removeContainer()
		scratchErr := os.RemoveAll(j.Scratch)
		g.leftover = errors.Join(killErr, containerErr, scratchErr)
	} else if cleanup.Leftover != "" {
		g.leftover = errors.New(cleanup.Leftover)
	}
	_ = g.cmd.Wait() // its exit status adds nothing to the reports
}

// release has the server stopped, and waits for that.
func (g *guard) release() error {
	g.stdin.Close()
	<-g.cleanedUp
	return g.leftover
}
