// Package clitest runs the whole program in tests, as a process of its own.
package clitest

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/cli"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/sim"
)

const (
	// asProgram names the environment variable that makes a test binary act as the program.
	asProgram = "INFERBENCH_TEST_PROGRAM"
	// processLimit is how long a process may run before it is taken to have hung, and is killed.
	processLimit = 5 * time.Minute
)

// Main is a test package's TestMain: it lets the test binary stand in for the program.
func Main(m *testing.M) {
	// On a remote host the program starts itself by a hidden command, without this environment.
	hiddenCommand := len(os.Args) > 1 && strings.HasPrefix(os.Args[1], "__")
	if os.Getenv(asProgram) != "" || hiddenCommand {
		os.Setenv(asProgram, "1") //nolint:errcheck // The name is valid.
		cli.Main()
	}
	// Under nohup the processes would inherit its ignoring of hang-ups, which they do not if it is handled here.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	os.Exit(m.Run())
}

// A Process is one use of the program.
type Process struct {
	*exec.Cmd
	t        testing.TB
	out, log bytes.Buffer
	// Code, Out and Log are set by Wait.
	Code     int
	Out, Log string
}

// Command prepares a process in a folder of its own, with none of the user's keys, caches or proxies.
func Command(t testing.TB, args ...string) *Process {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), processLimit)
	t.Cleanup(cancel)
	p := &Process{Cmd: exec.CommandContext(ctx, program, args...), t: t}
	p.Dir = t.TempDir()
	p.Stdout = &p.out
	p.Stderr = &p.log
	p.WaitDelay = time.Minute
	p.Env = []string{
		asProgram + "=1", "PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(),
		"AWS_EC2_METADATA_DISABLED=true", "HF_ENDPOINT=http://127.0.0.1:1",
		"GORACE=atexit_sleep_ms=0", // else each process lingers a second under the race detector
	}
	return p
}

// Run runs the program to its end.
func Run(t testing.TB, args ...string) *Process {
	t.Helper()
	return Command(t, args...).Wait()
}

// With adds to the environment.
func (p *Process) With(env ...string) *Process {
	p.Env = append(p.Env, env...)
	return p
}

// Start starts the process.
func (p *Process) Start() *Process {
	p.t.Helper()
	if err := p.Cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// Signal sends signals, a moment apart so that the kernel does not merge two of a kind.
func (p *Process) Signal(signals ...os.Signal) {
	for _, s := range signals {
		_ = p.Process.Signal(s) // if it has ended already, its exit code will tell
		time.Sleep(2 * time.Millisecond)
	}
}

// Wait waits for the process's end, starting it if need be.
func (p *Process) Wait() *Process {
	p.t.Helper()
	if p.Process == nil {
		p.Start()
	}
	_ = p.Cmd.Wait() // a failure shows in the exit code
	p.Code = p.ProcessState.ExitCode()
	p.Out = p.out.String()
	p.Log = p.log.String()
	return p
}

// Want checks the exit code, and that the output or the log holds each phrase.
func (p *Process) Want(code int, phrases ...string) *Process {
	p.t.Helper()
	if p.Code != code {
		p.t.Fatalf("%q exited with %d, want %d\n%.4000s\n%s", p.Args[1:], p.Code, code, p.Out, p.Log)
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.Out+p.Log, phrase) {
			p.t.Errorf("%q does not say %q:\n%.4000s\n%s", p.Args[1:], phrase, p.Out, p.Log)
		}
	}
	return p
}

// Results reads what --json printed.
func (p *Process) Results() *results.Results {
	p.t.Helper()
	r := new(results.Results)
	if err := json.Unmarshal([]byte(p.Out), r); err != nil {
		p.t.Fatalf("%v\n%s\n%s", err, p.Out, p.Log)
	}
	return r
}

// Serve serves a handler on loopback until the test ends, and returns its URL.
func Serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// Engine returns a simulated engine that is quick enough for tests.
func Engine(t testing.TB, change ...func(*sim.Config)) http.Handler {
	config := sim.Default()
	config.Step = 500 * time.Microsecond
	config.StepPerSequence = 0
	config.PrefillPerToken = 0
	for _, apply := range change {
		apply(&config)
	}
	engine := sim.New(config)
	t.Cleanup(engine.Close)
	return engine
}

// File writes a file in a new folder, and returns its path.
func File(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Await returns once the condition holds. It fails the test if that takes over a minute.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
