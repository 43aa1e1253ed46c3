//go:build unix

package fleet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/trial"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// A lender's machines are folders of this one. Fault, if set, stands in for each command.
type lender struct {
	t        *testing.T
	homes    map[string]string // of the machines that exist, by lease
	launches int
	platform string
	fault    func(argv []string, run func() error) error
}

func newLender(t *testing.T) *lender {
	return &lender{t: t, homes: map[string]string{}, platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (l *lender) Check(context.Context) (fleet.Offer, error) {
	return fleet.Offer{Platform: l.platform, Launches: "a folder"}, nil
}

func (l *lender) Acquire(_ context.Context, lease *fleet.Lease) (fleet.Machine, error) {
	if lease.ID == "gone" {
		return nil, fleet.ErrGone
	}
	if l.homes[lease.ID] == "" {
		l.homes[lease.ID], l.launches = l.t.TempDir(), l.launches+1
		l.t.Cleanup(func() { _ = os.Remove(lease.FinishedFlag()) })
	}
	return machine{l, l.homes[lease.ID]}, nil
}

func (l *lender) Release(_ context.Context, lease *fleet.Lease) error {
	home := l.homes[lease.ID]
	delete(l.homes, lease.ID)
	return os.RemoveAll(home)
}

type machine struct {
	*lender
	home string
}

func (m machine) Close() {}

func (m machine) Exec(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error {
	run := func() error {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = []string{"HOME=" + m.home, "PATH=" + os.Getenv("PATH")}, stdin, stdout, &stderr
		// As over a connection, a command that is cut off does not wait for the end of its input.
		if pipe, streamed := stdin.(*io.PipeReader); streamed {
			defer context.AfterFunc(ctx, func() { pipe.Close() })()
		}
		if err := cmd.Run(); err != nil {
			return &fleet.ExitError{Code: 1, Stderr: stderr.String()}
		}
		return nil
	}
	if m.fault != nil {
		return m.fault(argv, run)
	}
	return run()
}

type silence struct{}

func (silence) Host(_, _ string)             {}
func (silence) Alert(string)                 {}
func (silence) Note(string)                  {}
func (silence) Prepare(string, int64, int64) {}
func (silence) Watch(*trial.Progress) func() { return func() {} }

func (l *lender) run(out, host, rest string, confirm func(string) error) (*results.Results, error) {
	file := clitest.File(l.t, "p.yaml", fmt.Sprintf("hosts: {ssh: {address: a}, upload: p.yaml, %s}\nserver: {engine: sim}\nworkload: {output_tokens: 2}\n%s", host, rest))
	documents, _ := yamlfile.Read(file)
	p, _ := plan.FromFile(file, documents)
	kinds := map[string]fleet.Kind{"ssh": func(plan.Host, string) fleet.Host { return l }}
	c, err := campaign.Prepare(l.t.Context(), p, campaign.Options{Out: out, Watcher: silence{}, Kinds: kinds, Confirm: confirm})
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Run(l.t.Context())
}

func yes(string) error { return nil }

func step(argv []string) string {
	if argv[0] == "sh" {
		return strings.Fields(argv[2])[0]
	}
	return argv[2]
}

func TestEachRemoteStepMayFail(t *testing.T) {
	const load = "load: {requests: [1, 2]}"
	for _, failing := range []string{"umask", "cat", "receive", "start", "status", "pack"} {
		t.Run(failing, func(t *testing.T) {
			t.Parallel()
			// The connection drops once before the step has run, and once after.
			l, calls, out := newLender(t), 0, filepath.Join(t.TempDir(), "run")
			l.fault = func(argv []string, run func() error) error {
				if step(argv) != failing {
					return run()
				} else if calls++; calls == 1 {
					return errors.New("dropped")
				} else if err := run(); calls > 2 {
					return err
				}
				return errors.New("dropped")
			}
			r, err := l.run(out, "", load, yes)
			if err != nil || !r.Run.Complete || len(r.Cells) != 2 || r.Cells[1].Requests.OK != 2 || l.launches != 1 || len(l.homes) > 0 || calls < 3 {
				t.Fatalf("%v after %d launches and %d calls, with %v left: %+v", err, l.launches, calls, l.homes, r)
			}

			// It fails for good, and then the run is resumed.
			l, out = newLender(t), filepath.Join(t.TempDir(), "run")
			l.fault = func(argv []string, run func() error) error {
				if step(argv) == failing {
					return &fleet.ExitError{Code: 1, Stderr: "no room"}
				}
				return run()
			}
			r, err = l.run(out, "", load, yes)
			if err != nil || r.Run.Complete || !strings.Contains(r.Cells[1].Warnings[0].Message, "no room") || len(l.homes) > 0 {
				t.Fatalf("%v, with %v left: %+v", err, l.homes, r)
			}
			l.fault = nil
			if r, err = l.run(out, "", load, yes); err != nil || !r.Run.Complete || r.Cells[1].Requests.OK != 2 || len(l.homes) > 0 {
				t.Fatalf("%v, with %v left: %+v", err, l.homes, r)
			}
		})
	}
}

func TestDeadlineEndsTheWork(t *testing.T) {
	l := newLender(t)
	r, err := l.run(filepath.Join(t.TempDir(), "run"), "deadline: 8s", "load: [{requests: 1}, {duration: 1h}, {requests: 2}]", yes)
	if last := r.Cells[len(r.Cells)-1]; err != nil || r.Run.Complete || !strings.Contains(last.Warnings[0].Message, "deadline passed") || len(l.homes) > 0 {
		t.Fatalf("%v, with %v left: %+v", err, l.homes, r)
	}
}

func TestNothingIsLaunchedWithoutLeave(t *testing.T) {
	refuse := errors.New
	for _, c := range []struct{ host, rest, platform, say string }{
		{"usd_per_hour: 2.5, deadline: 2h", "max_usd: 5", "", "The most that they can cost is $5.00"},
		{"usd_per_hour: 2.5, deadline: 2h", "max_usd: 4.99", "", "could cost $5.00, which is over --max-usd 4.99"},
		{"", "max_usd: 100", "", "a has no price"},
		{"", "", "", "they can cost is unknown"},
		{"", "", "linux/riscv64", "GOARCH=riscv64"},
		{"setup: missing.sh", "", "", "missing.sh"},
	} {
		l := newLender(t)
		if c.platform != "" {
			l.platform = c.platform
		}
		if _, err := l.run(filepath.Join(t.TempDir(), "run"), c.host, c.rest, refuse); err == nil || !strings.Contains(err.Error(), c.say) || l.launches > 0 {
			t.Errorf("want %q, got %v", c.say, err)
		}
	}
}

func TestReapSparesWhatIsWanted(t *testing.T) {
	now := time.Now()
	live, late := fleet.Resource{Run: "a", Expires: now.Add(time.Hour)}, fleet.Resource{Run: "b", Expires: now.Add(-time.Hour)}
	kept := fleet.Resource{Run: "c", Expires: late.Expires, Kept: true}
	if live.Due(nil, now) || !late.Due(nil, now) || kept.Due(nil, now) || !live.Due([]string{"a"}, now) || late.Due([]string{"a"}, now) || !kept.Due([]string{"c"}, now) {
		t.Fail()
	}
}

func TestRelaunchStaysWithinTheLimit(t *testing.T) {
	l, out := newLender(t), filepath.Join(t.TempDir(), "run")
	// An earlier process was killed, and its machine has used its two hours.
	began := time.Now().Add(-3 * time.Hour)
	ledger := map[string]any{"count": 1, "began": began, "lease": fleet.Lease{Run: "r", ID: "gone", Host: "a", Deadline: began.Add(2 * time.Hour)}}
	folder, err := store.Open(out)
	if err == nil {
		err = folder.SaveJSON(filepath.Join(store.HostDir("a"), "lease.json"), ledger)
		folder.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	const host, load = "usd_per_hour: 10, deadline: 2h", "load: {requests: 1}\nmax_usd: "
	if _, err := l.run(out, host, load+"19", yes); err == nil || !strings.Contains(err.Error(), "fleet reap --run r") {
		t.Errorf("the refusal does not tell of the lease: %v", err)
	}
	if r, err := l.run(out, host, load+"39", yes); err != nil || l.launches > 0 || !strings.Contains(r.Cells[0].Warnings[0].Message, "$1.00 more") {
		t.Errorf("%v after %d launches", err, l.launches)
	}
	if r, err := l.run(out, host, load+"40", yes); err != nil || l.launches != 1 || !r.Run.Complete {
		t.Errorf("%v after %d launches", err, l.launches)
	}
}
