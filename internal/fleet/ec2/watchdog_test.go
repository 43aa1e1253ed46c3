//go:build linux

package ec2

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

// A sandbox runs the boot hook below a root of its own. Its PATH holds nothing but mocks
// and a few harmless programs, so the real shutdown and systemctl cannot be reached.
type sandbox struct {
	*testing.T
	root  string
	lease *fleet.Lease
}

// endOfTime ends a watchdog that has let its machine live for 10,000 seconds.
const endOfTime = `[ "$now" -lt 1010000 ] || { echo alive >>"$ROOT/log"; kill -9 $PPID; }`

// boot is the time of the first boot, in Unix seconds.
const boot = 1_000_000

func newSandbox(t *testing.T, systemctl string) sandbox {
	lease := &fleet.Lease{ID: "x", Deadline: time.Unix(boot+200, 0), CollectWithin: 30 * time.Second}
	b := sandbox{T: t, root: t.TempDir(), lease: lease}
	for _, dir := range []string{"bin", "etc/systemd/system", "var/tmp"} {
		b.must(os.MkdirAll(filepath.Join(b.root, dir), 0o700))
	}
	find := func(name string) string {
		path, err := exec.LookPath(name)
		b.must(err)
		return path
	}
	for _, name := range []string{"sh", "cat", "mkdir", "mv"} {
		b.must(os.Symlink(find(name), filepath.Join(b.root, "bin", name)))
	}
	const record = `echo "${0##*/} $* at $(($(cat "$ROOT/clock") - 1000000))" >>"$ROOT/log"` + "\n"
	for name, script := range map[string]string{
		"systemctl": record + systemctl,
		"shutdown":  record,
		"poweroff":  record,
		"nohup":     `exec "$@"`,
		"date":      `[ "$1" = -r ] && exec ` + find("date") + ` "$@"; cat "$ROOT/clock"`,
		"sleep":     `now=$(cat "$ROOT/clock"); echo $((now + $1 * ${PACE:-1})) >"$ROOT/clock"` + "\n" + endOfTime,
	} {
		b.must(os.WriteFile(filepath.Join(b.root, "bin", name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	return b
}

func (b sandbox) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// run runs a script at a time since the first boot, and returns what the mocks were told.
func (b sandbox) run(at int, script string) string {
	b.must(os.WriteFile(filepath.Join(b.root, "clock"), fmt.Appendln(nil, boot+at), 0o600))
	b.must(os.WriteFile(filepath.Join(b.root, "log"), nil, 0o600))
	cmd := exec.CommandContext(b.Context(), "/bin/sh", "-c", script+"\nwait")
	cmd.Env = []string{"PATH=" + filepath.Join(b.root, "bin"), "ROOT=" + b.root}
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return b.read("log")
}

func (b sandbox) read(name string) string {
	text, err := os.ReadFile(filepath.Join(b.root, name))
	b.must(err)
	return string(text)
}

func (b sandbox) want(log, phrase string) {
	b.Helper()
	if !strings.Contains(log, phrase) {
		b.Errorf("no %q in:\n%s", phrase, log)
	}
}

func TestWatchdog(t *testing.T) {
	b := newSandbox(t, "")
	log := b.run(0, bootHook(b.lease, plan.EC2{}, b.root))
	b.want(log, "systemctl enable inferbench-watchdog.service at 0\nsystemctl start --no-block")
	_, service, _ := strings.Cut(b.read("etc/systemd/system/inferbench-watchdog.service"), "ExecStart=")
	service, _, _ = strings.Cut(service, "\n")

	b.want(b.run(0, service), "shutdown -h now at 200\npoweroff -f at 500")
	b.want(b.run(150, service), "shutdown -h now at 200") // a reboot buys no time
	b.want(b.run(900, service), "shutdown -h now at 900")

	flag := b.root + b.lease.Flags().Finished
	b.must(os.WriteFile(flag, nil, 0o600))
	for finished, want := range map[int64]string{50: "now at 80", 190: "now at 200"} {
		b.must(os.Chtimes(flag, time.Time{}, time.Unix(boot+finished, 0)))
		b.want(b.run(70, service), want)
	}
}

func TestWatchdogWithoutSystemd(t *testing.T) {
	b := newSandbox(t, "exit 1")
	b.want(b.run(0, bootHook(b.lease, plan.EC2{}, b.root)), "shutdown -h now at 200")
}

func TestWatchdogOfAnIdleOrKeptMachine(t *testing.T) {
	forEver := plan.EC2{Keep: true}
	forATime := plan.EC2{Keep: true, KeepFor: 2000 * time.Second}
	const never = -1
	for _, c := range []struct {
		plan.EC2
		wanted, began, finished int64 // when each flag was touched
		want                    string
	}{
		{plan.EC2{}, never, never, never, "now at 600"},
		{plan.EC2{BootTimeout: 20 * time.Minute}, never, never, never, "now at 1200"},
		{plan.EC2{}, 1400, never, never, "now at 2000"},
		{plan.EC2{}, 0, 0, never, "now at 5000"},
		{forEver, never, never, never, "now at 600"},
		{forEver, 0, never, 170, "now at 200"},
		{forEver, 0, 0, 170, "alive"},
		{forATime, never, never, never, "now at 600"},
		{forATime, 0, 0, 1000, "now at 3000"},
		{forATime, 0, 0, never, "now at 7000"},
	} {
		b := newSandbox(t, "")
		b.lease.Deadline = time.Unix(boot+5000, 0)
		flags := b.lease.Flags()
		touched := map[string]int64{flags.Wanted: c.wanted, flags.Began: c.began, flags.Finished: c.finished}
		for flag, at := range touched {
			if at != never {
				b.must(os.WriteFile(b.root+flag, nil, 0o600))
				b.must(os.Chtimes(b.root+flag, time.Time{}, time.Unix(boot+at, 0)))
			}
		}
		b.run(0, bootHook(b.lease, c.EC2, b.root))
		const watchdog = `PACE=20 sh "$ROOT/var/lib/inferbench/watchdog"`
		b.want(b.run(0, watchdog), c.want)
		if c.KeptForEver() {
			// Neither a cleared /var/tmp nor a restart by its owner ends it.
			b.must(os.RemoveAll(b.root + flags.Began))
			b.want(b.run(9000, watchdog), "alive")
		}
	}
}
