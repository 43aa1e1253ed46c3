//go:build linux || darwin

package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// watchdogArgs leave our name out, so that killing inferbench by name spares the watchdog. A binary
// that forgets to call Watchdog refuses the flag, and so does not start its own work over again.
var watchdogArgs = []string{"server-watchdog", "--watch-stdin"}

// Watchdog returns at once, unless this process was started as a watchdog. Then it runs a server
// until its standard input closes, ends every process of it, and exits.
func Watchdog() {
	if !slices.Equal(os.Args[1:], watchdogArgs[1:]) {
		return
	}
	runtime.LockOSThread() // the parent-death signal is tied to the thread that forks
	// Signals are caught rather than ignored, which the server would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)

	var w watchdog
	if json.NewDecoder(os.Stdin).Decode(&w.job) != nil {
		os.Exit(1)
	}
	released := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error releases us just as EOF does
		close(released)
	}()

	var cleanup cleanupReport
	runErr := w.run(released, stop)
	if err := errors.Join(runErr, os.RemoveAll(w.Scratch)); err != nil {
		cleanup.Leftover = err.Error()
		fmt.Fprintln(os.Stderr, "inferbench:", err)
	}
	report(cleanup)
	os.Exit(0)
}

// report sends a message to the process that started the watchdog, which may have gone.
func report(message any) { _ = json.NewEncoder(os.Stdout).Encode(message) }

type watchdog struct {
	job
	output *output
	pid    int                 // of the server's first process, and so of its group
	status *syscall.WaitStatus // that process's, once it has exited
}

// run starts the server, reports its end, and removes its processes. The error names what would not go.
func (w *watchdog) run(released <-chan struct{}, stop <-chan os.Signal) error {
	if err := w.start(); err != nil {
		report(exitReport{Exit: err.Error()})
		return nil //nolint:nilerr // The failure has been reported, and nothing is left to remove.
	}
	exit := w.watch(released, stop)
	report(exitReport{Exit: exit, Tail: w.output.tail()})
	processErr := w.endProcesses()
	containerErr := w.removeContainer()
	w.output.flush()
	return errors.Join(processErr, containerErr)
}

func (w *watchdog) start() error {
	attributes, err := becomeWatchdog()
	if err != nil {
		return err
	}
	if err := w.makeFiles(); err != nil {
		return err
	}
	output, sink, err := newOutput(os.Stderr, w.Secrets)
	if err != nil {
		return err
	}
	defer sink.Close()
	w.output = output

	cmd := exec.Command(w.Command[0], w.Command[1:]...)
	cmd.Dir = w.Dir
	cmd.Env = w.Env
	cmd.Stdout, cmd.Stderr = sink, sink
	cmd.SysProcAttr = attributes
	if err := cmd.Start(); err != nil {
		return err
	}
	w.pid = cmd.Process.Pid
	return nil
}

// makeFiles creates the job's scratch folder, files and folders.
func (w *watchdog) makeFiles() error {
	if w.Scratch != "" {
		if err := os.Mkdir(w.Scratch, 0o700); err != nil {
			return err
		}
	}
	for name, text := range w.Files {
		path := filepath.Join(w.Scratch, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return err
		}
		// A container's user must be able to read it, whatever the umask. The folder keeps others out.
		if err := os.Chmod(path, 0o644); err != nil {
			return err
		}
	}
	for _, folder := range w.Folders {
		_ = os.MkdirAll(folder, 0o777) // the server says so if it needs one
	}
	for link, file := range w.Links {
		if err := os.Symlink(file, link); err != nil {
			return err
		}
	}
	return nil
}

// watch waits for the server to end, and returns how it did. It returns "" if the watchdog is released first.
func (w *watchdog) watch(released <-chan struct{}, stop <-chan os.Signal) (exit string) {
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	for {
		alive := w.reap()
		switch {
		case w.status == nil: // the first process still runs
		case w.status.Signaled():
			return "signal: " + w.status.Signal().String()
		case w.status.ExitStatus() != 0 || !w.Detaches || !alive:
			return fmt.Sprint("exit status ", w.status.ExitStatus())
		}
		select {
		case <-children:
		case <-time.After(time.Second): // on macOS, a detached server is not our child
		case <-released:
			return ""
		case s := <-stop:
			return "its watchdog got the signal: " + s.String()
		}
	}
}

// reap collects the children that have exited, and reports whether any process of the server is left.
func (w *watchdog) reap() (alive bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return orphansLeft(w.pid)
		case pid == 0:
			return true
		case pid == w.pid && w.status == nil:
			w.status = &status
		}
	}
}

// endProcesses sends TERM to all of the server's processes, and KILL once the grace period is over.
func (w *watchdog) endProcesses() error {
	if !w.reap() {
		return nil
	}
	signalAll(w.pid, syscall.SIGTERM)
	for began := time.Now(); w.reap(); time.Sleep(pollInterval) {
		waited := time.Since(began)
		switch {
		case waited > w.Grace+killTimeout:
			return fmt.Errorf("the server (process %d) or a child of it is still there %v after SIGKILL",
				w.pid, killTimeout)
		case waited > w.Grace:
			signalAll(w.pid, syscall.SIGKILL) // each time, since one may have forked meanwhile
		}
	}
	return nil
}
