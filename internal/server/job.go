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
	poll = 20 * time.Millisecond
	// patience is how long a killed process may take to go: a driver frees a large model slowly.
	patience = 2 * time.Minute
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
	Docker  string            // the program, where the server is in a container
}

// A watchdog sends an ending as soon as the server has exited or is to stop, and a clearance when all is gone.
type (
	ending struct {
		Exit string // empty where the server was told to stop
		Tail string
	}
	clearance struct{ Leftover string }
)

// mark is a variable by which the server's processes can be known if their watchdog is lost.
func (j job) mark() string { return "INFERBENCH_SERVER=" + j.ID }

func (j job) run(limit time.Duration, command ...string) (output string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", j.Env, time.Second // the plan's folder may have gone by now
	text, err := cmd.CombinedOutput()
	return j.Secrets.Scrub(strings.TrimSpace(string(text))), err
}

// removeContainer ends what no signal of ours can: a container is the Docker daemon's child.
func (j job) removeContainer() error {
	if j.Docker == "" {
		return nil
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * poll) {
		output, err := j.run(patience, j.Docker, "rm", "-f", j.ID)
		switch said := strings.ToLower(output); {
		case err == nil, strings.Contains(said, "no such container"):
			return nil
		case !strings.Contains(said, "in progress") || time.Now().After(deadline):
			return fmt.Errorf("docker rm -f %s: %w: %s", j.ID, err, output)
		}
	}
}
