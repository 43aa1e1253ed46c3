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
)

// A sandbox runs the boot hook below a root of its own. Its PATH holds nothing but stand-ins
// and a few harmless programs, so the real shutdown and systemctl cannot be reached.
type sandbox struct {
	*testing.T
	root  string
	lease *fleet.Lease
}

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
		"sleep":     `now=$(cat "$ROOT/clock"); echo $((now + $1)) >"$ROOT/clock"`,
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

// run runs a script at a time since the first boot, and returns what the stand-ins were told.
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
	log := b.run(0, bootHook(b.lease, b.root))
	b.want(log, "systemctl enable inferbench-watchdog.service at 0\nsystemctl start --no-block")
	_, service, _ := strings.Cut(b.read("etc/systemd/system/inferbench-watchdog.service"), "ExecStart=")
	service, _, _ = strings.Cut(service, "\n")

	b.want(b.run(0, service), "shutdown -h now at 200\npoweroff -f at 500")
	b.want(b.run(150, service), "shutdown -h now at 200") // a reboot buys no time
	b.want(b.run(900, service), "shutdown -h now at 900")

	flag := b.root + b.lease.FinishedFlag()
	b.must(os.WriteFile(flag, nil, 0o600))
	for finished, want := range map[int64]string{50: "now at 80", 190: "now at 200"} {
		b.must(os.Chtimes(flag, time.Time{}, time.Unix(boot+finished, 0)))
		b.want(b.run(70, service), want)
	}
}

func TestWatchdogWithoutSystemd(t *testing.T) {
	b := newSandbox(t, "exit 1")
	b.want(b.run(0, bootHook(b.lease, b.root)), "shutdown -h now at 200")
}
