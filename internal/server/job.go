package server

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/secret"
)

const (
	pollInterval = 20 * time.Millisecond
	// killTimeout is how long a killed process may take to go. A driver frees a large model slowly.
	killTimeout = 2 * time.Minute
)

// grace is the time between TERM and KILL.
var grace = 5 * time.Second

// A job is what a watchdog reads from its pipe, where no other process can see the secrets in it.
type job struct {
	ID       string // unique; also the container's name
	Command  []string
	Env      []string
	Dir      string
	Secrets  secret.Scrubber
	Detaches bool
	Grace    time.Duration

	Scratch string            // made first, and removed last
	Files   map[string]string // to write in it
	Folders []string          // to make
	Links   map[string]string // to make, and the files that they lead to
	Docker  string            // the program, where the server is in a container
}

// An exitReport is a watchdog's first message. It comes as soon as the server has exited or is to stop.
type exitReport struct {
	Exit string // empty where the server was told to stop
	Tail string // the last lines of its log
}

// A cleanupReport is a watchdog's last message. It comes when all is gone, or else names what is left.
type cleanupReport struct{ Leftover string }

// marker is a variable by which the server's processes can be known if their watchdog is lost.
func (j job) marker() string { return "INFERBENCH_SERVER=" + j.ID }

// run runs a short command, and returns its output without the secrets.
func (j job) run(limit time.Duration, command ...string) (output string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = "/" // the plan's folder may have gone by now
	cmd.Env = j.Env
	cmd.WaitDelay = time.Second
	text, err := cmd.CombinedOutput()
	return j.Secrets.Scrub(strings.TrimSpace(string(text))), err
}

// removeContainer removes the server's container, if any. It is the Docker daemon's child, so our signals miss it.
func (j job) removeContainer() error {
	if j.Docker == "" {
		return nil
	}
	deadline := time.Now().Add(killTimeout)
	for {
		output, err := j.run(killTimeout, j.Docker, "rm", "-f", j.ID)
		said := strings.ToLower(output)
		switch {
		case err == nil, strings.Contains(said, "no such container"):
			return nil
		case !strings.Contains(said, "in progress") || time.Now().After(deadline):
			return fmt.Errorf("docker rm -f %s: %w: %s", j.ID, err, output)
		}
		time.Sleep(10 * pollInterval)
	}
}
