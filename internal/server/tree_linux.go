package server

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ownProgram returns a path to this binary that works even if the file is rebuilt or removed during a run.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

// becomeWatchdog makes every orphan of the server our child, so that none can leave our tree.
// It returns the attributes to start the server with.
func becomeWatchdog() (*syscall.SysProcAttr, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	_ = os.WriteFile("/proc/self/comm", []byte(watchdogArgs[0]), 0) // only the name in ps
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}, nil
}

// orphansLeft is called only when we have no child, and a subreaper without children has no descendants.
func orphansLeft(int) bool { return false }

// signalAll signals each of our descendants.
func signalAll(_ int, signal syscall.Signal) {
	self := os.Getpid()
	for _, p := range processTrees(func(p process) bool { return p.parent == self }) {
		p.signal(signal)
	}
}

// killStrays kills what a dead watchdog left: the processes in its session or with its marker, and their descendants.
func killStrays(session int, marker string) error {
	isOurs := func(p process) bool {
		if p.zombie {
			return false
		}
		if p.session == session {
			return true
		}
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.pid)) // unreadable only for another user's process
		return slices.Contains(strings.Split(string(env), "\x00"), marker)
	}
	for deadline := time.Now().Add(killTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		strays := processTrees(isOurs)
		if len(strays) == 0 {
			return nil
		}
		for _, p := range strays {
			p.signal(syscall.SIGKILL)
		}
	}
	return errors.New("a process of the server is still there after SIGKILL")
}

// A process is known by its id and its start time together, since ids are used again.
type process struct {
	pid, parent, session int
	started              uint64
	zombie               bool
}

func readProcess(pid int) (process, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, false
	}
	// The fields follow the program's name, which may hold spaces and brackets.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const state, parent, session, startTime = 0, 1, 3, 19
	if len(fields) <= startTime {
		return process{}, false
	}
	p := process{pid: pid, zombie: fields[state] == "Z"}
	numbers := fields[parent] + " " + fields[session] + " " + fields[startTime]
	_, err = fmt.Sscan(numbers, &p.parent, &p.session, &p.started)
	return p, err == nil
}

// processTrees returns the processes for which isRoot is true, with all their descendants.
func processTrees(isRoot func(process) bool) []process {
	var found []process
	entries, _ := os.ReadDir("/proc") // the callers ask again until nothing is left
	children := map[int][]process{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		p, ok := readProcess(pid)
		if !ok {
			continue
		}
		if isRoot(p) {
			found = append(found, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(found); i++ {
		parent := found[i]
		// Reading /proc takes time. If the id has passed to another process since, these may be that one's children.
		if now, ok := readProcess(parent.pid); ok && now.started != parent.started {
			continue
		}
		for _, child := range children[parent.pid] {
			if child.started >= parent.started {
				found = append(found, child)
			}
		}
	}
	return found
}

// signal takes a pidfd first and checks the start time second, so that it cannot hit a later process with that id.
func (p process) signal(signal syscall.Signal) {
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return
	}
	if now, ok := readProcess(p.pid); ok && now.started == p.started {
		_ = handle.Signal(signal) // it may have just gone
	}
	_ = handle.Release()
}
