//go:build unix

package fleet_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/trial"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// A mockHost lends machines that are folders of this one.
type mockHost struct {
	t        *testing.T
	mu       sync.Mutex        // several hosts of a plan may share this one
	homes    map[string]string // of the machines that exist, by lease
	launches int
	platform string
	gpus     int
	out      string      // the run's folder, for a fault that looks there
	released fleet.Lease // the latest
	fault    fault       // nil for none
}

// A fault is called in place of each command. It may call run to run the command after all.
type fault func(argv []string, run func() error) error

func newMockHost(t *testing.T) *mockHost {
	return &mockHost{t: t, homes: map[string]string{}, platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (h *mockHost) Check(context.Context) (fleet.Offer, error) {
	return fleet.Offer{Platform: h.platform, Launches: "a folder", GPUs: h.gpus}, nil
}

func (h *mockHost) Acquire(_ context.Context, lease *fleet.Lease) (fleet.Machine, error) {
	if lease.ID == "gone" {
		return nil, fleet.ErrGone
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.homes[lease.ID] == "" {
		h.homes[lease.ID] = h.t.TempDir()
		h.launches++
		h.t.Cleanup(func() { removeFlags(lease) })
	}
	return machine{h, h.homes[lease.ID]}, nil
}

func (h *mockHost) Release(_ context.Context, lease *fleet.Lease) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.released = *lease
	home := h.homes[lease.ID]
	delete(h.homes, lease.ID)
	return os.RemoveAll(home)
}

func removeFlags(lease *fleet.Lease) {
	flags := lease.Flags()
	for _, flag := range []string{flags.Wanted, flags.Began, flags.Finished} {
		_ = os.Remove(flag)
	}
}

// A machine runs commands here, with a home folder of its own.
type machine struct {
	host *mockHost
	home string
}

func (m machine) Close() {}

func (m machine) Exec(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error {
	run := func() error {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Env = []string{"HOME=" + m.home, "PATH=" + os.Getenv("PATH")}
		cmd.Stdin = stdin
		cmd.Stdout = stdout
		cmd.Stderr = &stderr
		// As over a connection, a command that is cut off does not wait for the end of its input.
		if pipe, streamed := stdin.(*io.PipeReader); streamed {
			stop := context.AfterFunc(ctx, func() { pipe.Close() })
			defer stop()
		}
		if err := cmd.Run(); err != nil {
			return &fleet.ExitError{Code: 1, Stderr: stderr.String()}
		}
		return nil
	}
	if m.host.fault != nil {
		return m.host.fault(argv, run)
	}
	return run()
}

type silentWatcher struct{}

func (silentWatcher) Host(_, _, _ string)          {}
func (silentWatcher) Status(trial.Status)          {}
func (silentWatcher) Finished(results.Cell)        {}
func (silentWatcher) Kept(results.Cell)            {}
func (silentWatcher) Alert(string)                 {}
func (silentWatcher) Note(string)                  {}
func (silentWatcher) Prepare(string, int64, int64) {}
func (silentWatcher) Watch(*trial.Progress) func() { return func() {} }

// yes approves every launch.
func yes(string) error { return nil }

func newRunDir(t *testing.T) string { return filepath.Join(t.TempDir(), "run") }

// runPlan runs a plan whose one host is of that kind.
func runPlan(t *testing.T, p *plan.Plan, kind string, host fleet.Host, o campaign.Options) (*results.Results, error) {
	o.Watcher = silentWatcher{}
	o.Kinds = map[string]fleet.Kind{kind: func(plan.Host, string) fleet.Host { return host }}
	c, err := campaign.Prepare(t.Context(), p, o)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Run(t.Context())
}

// runOn is runPlan for the plan of those values. An error fails the test.
func runOn(t *testing.T, kind string, host fleet.Host, out string, values plan.Values) *results.Results {
	t.Helper()
	p, err := plan.Of(values)
	if err != nil {
		t.Fatal(err)
	}
	r, err := runPlan(t, p, kind, host, campaign.Options{Out: out, Confirm: yes})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func firstWarningSays(c results.Cell, text string) bool {
	return strings.Contains(c.Warnings[0].Message, text)
}
