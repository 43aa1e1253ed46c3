//go:build lab

package ssh_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/fleet/fleettest"
	"github.com/inferbench/inferbench/internal/labtest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestLabSuite(t *testing.T) {
	fleettest.Suite(t, func(t *testing.T) fleettest.Subject {
		m := labtest.SSHD(t)
		return fleettest.Subject{
			Host:       func(string) map[string]any { return map[string]any{"ssh": m.Keys()} },
			Drop:       m.Drop,
			KillWorker: func() { labtest.KillWorkers(m.Processes()) },
			Left: func() []string {
				clitest.Await(t, "the end of every process there", func() bool { return len(m.Processes()) == 0 })
				left, _ := filepath.Glob(filepath.Join(m.Home, agent.Home, "*"))
				return left
			},
		}
	})
}

func TestLabConfigAndJumpHost(t *testing.T) {
	gate := labtest.SSHD(t)
	box := labtest.SSHD(t)
	home := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(home, ".ssh", name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("config", fmt.Sprintf(`Host box
 Port %s
 IdentityFile %s
 ProxyJump gate
Host gate
 Port %s
 IdentityFile %s
Host *
 HostName 127.0.0.1
`, box.Port, box.KeyFile, gate.Port, gate.KeyFile))
	line := func(m *labtest.Machine) string { return "[127.0.0.1]:" + m.Port + " " + m.HostKey }
	plan := clitest.File(t, "plan.yaml", `hosts: {ssh: {address: box}}
server: {engine: sim}
workload: {output_tokens: 2}
load: {requests: 2}`)
	run := func() *clitest.Process { return clitest.Command(t, "run", plan).With("HOME=" + home).Wait() }

	write("known_hosts", line(gate)+"\n")
	run().Want(2, "is unknown", line(box))
	write("known_hosts", line(gate)+"\n"+line(box)+"\n")
	run().Want(0)
}
