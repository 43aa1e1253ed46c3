//go:build unix

package fleet_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// run runs a plan on the host. Host holds more keys of the host, and rest more lines of the plan.
func (h *mockHost) run(out, host, rest string, confirm func(string) error) (*results.Results, error) {
	const format = `hosts: {ssh: {address: a}, upload: p.yaml, %s}
server: {engine: sim}
workload: {output_tokens: 2}
%s`
	file := clitest.File(h.t, "p.yaml", fmt.Sprintf(format, host, rest))
	documents, _ := yamlfile.Read(file)
	p, _ := plan.FromFile(file, documents)
	return runPlan(h.t, p, "ssh", h, campaign.Options{Out: out, Confirm: confirm})
}

// stepOf names the remote step that a command is: the first word of a script, or the agent's verb.
func stepOf(argv []string) string {
	if argv[0] == "sh" {
		return strings.Fields(argv[2])[0]
	}
	return argv[2]
}

// dropTwice returns a fault that drops the connection once before a step has run, and once after.
// It counts the attempts at that step in calls.
func dropTwice(failing string, calls *int) fault {
	return func(argv []string, run func() error) error {
		if stepOf(argv) != failing {
			return run()
		}
		*calls++
		switch *calls {
		case 1:
			return errors.New("dropped")
		case 2:
			_ = run() // Its outcome is lost with the connection.
			return errors.New("dropped")
		}
		return run()
	}
}

// failAlways returns a fault under which a step never succeeds.
func failAlways(failing string) fault {
	return func(argv []string, run func() error) error {
		if stepOf(argv) == failing {
			return &fleet.ExitError{Code: 1, Stderr: "no room"}
		}
		return run()
	}
}

func TestEachRemoteStepMayFail(t *testing.T) {
	for _, failing := range []string{"umask", "cat", "receive", "start", "status", "pack"} {
		t.Run(failing, func(t *testing.T) {
			t.Parallel()
			checkDroppedStepIsRetried(t, failing)
			checkFailedStepIsResumed(t, failing)
		})
	}
}

const twoCells = "load: {requests: [1, 2]}"

func checkDroppedStepIsRetried(t *testing.T, failing string) {
	h := newMockHost(t)
	calls := 0
	h.fault = dropTwice(failing, &calls)
	r, err := h.run(newRunDir(t), "", twoCells, yes)
	if err != nil || !r.Run.Complete || len(r.Cells) != 2 || r.Cells[1].Requests.OK != 2 {
		t.Fatalf("%v: %+v", err, r)
	}
	if h.launches != 1 || len(h.homes) > 0 || calls < 3 {
		t.Fatalf("%d launches and %d calls, with %v left", h.launches, calls, h.homes)
	}
}

func checkFailedStepIsResumed(t *testing.T, failing string) {
	h := newMockHost(t)
	out := newRunDir(t)
	h.fault = failAlways(failing)
	r, err := h.run(out, "", twoCells, yes)
	if err != nil || r.Run.Complete || !firstWarningSays(r.Cells[1], "no room") || len(h.homes) > 0 {
		t.Fatalf("%v, with %v left: %+v", err, h.homes, r)
	}

	h.fault = nil
	r, err = h.run(out, "", twoCells, yes)
	if err != nil || !r.Run.Complete || r.Cells[1].Requests.OK != 2 || len(h.homes) > 0 {
		t.Fatalf("%v, with %v left: %+v", err, h.homes, r)
	}
}

func TestDeadlineEndsTheWork(t *testing.T) {
	h := newMockHost(t)
	r, err := h.run(newRunDir(t), "deadline: 8s", "load: [{requests: 1}, {duration: 1h}, {requests: 2}]", yes)
	if err != nil {
		t.Fatal(err)
	}
	last := r.Cells[len(r.Cells)-1]
	if r.Run.Complete || !firstWarningSays(last, "deadline passed") || len(h.homes) > 0 {
		t.Fatalf("with %v left: %+v", h.homes, r)
	}
}

func TestNothingIsLaunchedWithoutApproval(t *testing.T) {
	refuse := errors.New // The error then holds the question that was asked.
	for _, c := range []struct{ host, rest, platform, want string }{
		{"usd_per_hour: 2.5, deadline: 2h", "max_usd: 5", "", "The most that they can cost is $5.00"},
		{"usd_per_hour: 2.5, deadline: 2h", "max_usd: 4.99", "", "could cost $5.00, which is over --max-usd 4.99"},
		{"", "max_usd: 100", "", "a has no price"},
		{"", "", "", "they can cost is unknown"},
		{"", "", "linux/riscv64", "GOARCH=riscv64"},
		{"setup: missing.sh", "", "", "missing.sh"},
	} {
		h := newMockHost(t)
		if c.platform != "" {
			h.platform = c.platform
		}
		_, err := h.run(newRunDir(t), c.host, c.rest, refuse)
		if err == nil || !strings.Contains(err.Error(), c.want) || h.launches > 0 {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func TestReapSparesWhatIsWanted(t *testing.T) {
	now := time.Now()
	live := fleet.Resource{Run: "a", Expires: now.Add(time.Hour)}
	expired := fleet.Resource{Run: "b", Expires: now.Add(-time.Hour)}
	kept := fleet.Resource{Run: "c", Expires: expired.Expires, Kept: true}
	for _, c := range []struct {
		resource fleet.Resource
		runs     []string
		due      bool
	}{
		{live, nil, false},
		{expired, nil, true},
		{kept, nil, false},
		{live, []string{"a"}, true},
		{expired, []string{"a"}, false},
		{kept, []string{"c"}, true},
	} {
		if got := c.resource.Due(c.runs, now); got != c.due {
			t.Errorf("%+v, when reaping the runs %q: due is %v", c.resource, c.runs, got)
		}
	}
}

// saveSpentLease leaves a run folder as a killed process would, whose machine has since used its two hours.
func saveSpentLease(t *testing.T, out string) {
	t.Helper()
	began := time.Now().Add(-3 * time.Hour)
	lease := fleet.Lease{Run: "r", ID: "gone", Host: "a", Deadline: began.Add(2 * time.Hour)}
	ledger := map[string]any{"count": 1, "began": began, "lease": lease}
	folder, err := store.Open(out)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	if err := folder.SaveJSON(filepath.Join(store.HostDir("a"), "lease.json"), ledger); err != nil {
		t.Fatal(err)
	}
}

func TestRelaunchStaysWithinTheLimit(t *testing.T) {
	h := newMockHost(t)
	out := newRunDir(t)
	saveSpentLease(t, out)
	runWithin := func(maxUSD string) (*results.Results, error) {
		return h.run(out, "usd_per_hour: 10, deadline: 2h", "load: {requests: 1}\nmax_usd: "+maxUSD, yes)
	}

	_, err := runWithin("19")
	if err == nil || !strings.Contains(err.Error(), "fleet reap --run r") {
		t.Errorf("the refusal does not tell of the lease: %v", err)
	}
	r, err := runWithin("39")
	if err != nil || h.launches > 0 || !firstWarningSays(r.Cells[0], "$1.00 more") {
		t.Errorf("%v after %d launches", err, h.launches)
	}
	r, err = runWithin("40")
	if err != nil || h.launches != 1 || !r.Run.Complete {
		t.Errorf("%v after %d launches", err, h.launches)
	}
}
