//go:build linux

package server_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/server"
)

func portOf(url string) int {
	port, _ := strconv.Atoi(url[strings.LastIndexByte(url, ':')+1:])
	return port
}

func TestStopLeavesNothingAndSparesOthers(t *testing.T) {
	other := newSpec(t, plan.Server{Command: engineCommand("")})
	neighbour := start(t, other)
	spec := newSpec(t, plan.Server{Command: engineCommand("")})
	for range 2 { // the second takes the port that the first has just left
		s := start(t, spec)
		if n := len(running(spec.Dir)); n < 4 || s.Startup <= 0 {
			t.Errorf("%d processes after %v", n, s.Startup)
		}
		s.Stop()
		wantNoneLeft(t, spec.Dir)
		if err := errors.Join(s.Died(), s.Leftover()); err != nil {
			t.Error(err)
		}
		spec.Port = portOf(s.URL)
		os.Remove(spec.Dir + "/pids") //nolint:errcheck // It was read just now.
	}
	if n := strings.Count(read(spec.Dir, "log"), "layer 29"); n != 2 {
		t.Errorf("the log has %d starts, want both", n)
	}
	if len(running(other.Dir)) != 4 || neighbour.Died() != nil {
		t.Error("another server was harmed")
	}
}

func TestTermComesBeforeKill(t *testing.T) {
	server.Grace(time.Minute)
	defer server.Grace(200 * time.Millisecond)
	spec := newSpec(t, plan.Server{Command: "trap 'echo goodbye; exit' TERM; '" + self + "' sim --port {port} & wait"})
	start(t, spec).Stop()
	if log := read(spec.Dir, "log"); !strings.Contains(log, "goodbye") {
		t.Errorf("the log is %q", log)
	}
}

func TestAnExitWhileLoadingFailsWithTheLogsEnd(t *testing.T) {
	spec := newSpec(t, plan.Server{Command: engineCommand("crash"), StartTimeout: time.Hour})
	_, err := server.Start(t.Context(), spec)
	wantError(t, err, "before it was ready: exit status 7", "layer 11\n")
	if text := err.Error(); !strings.HasSuffix(text, "out of memory") || strings.Contains(text, "layer 10") {
		t.Errorf("want the last 20 lines, got %s", text)
	}
	wantNoneLeft(t, spec.Dir)
}

func TestAProgramThatCannotRun(t *testing.T) {
	spec := newSpec(t, plan.Server{Engine: "vllm", Model: "a/b", Program: "./broken"})
	writeProgram(t, spec.Dir, "broken", "\x00")
	_, err := server.Start(t.Context(), spec)
	wantError(t, err, "exec format error")
}

func TestStartTimeout(t *testing.T) {
	// A slow machine may not have got as far as the children, so it is given longer.
	for limit := 500 * time.Millisecond; ; limit *= 2 {
		spec := newSpec(t, plan.Server{Command: engineCommand("loading"), StartTimeout: limit})
		_, err := server.Start(t.Context(), spec)
		wantError(t, err, "start_timeout of "+limit.String())
		if strings.Contains(err.Error(), "503") || limit > time.Minute {
			wantError(t, err, "/health: 503", "layer 29")
			wantNoneLeft(t, spec.Dir)
			return
		}
	}
}

func TestCancelWhileLoading(t *testing.T) {
	spec := newSpec(t, plan.Server{Command: engineCommand("loading")})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		_, err := server.Start(ctx, spec)
		failed <- err
	}()
	clitest.Await(t, "the engine", func() bool { return read(spec.Dir, "listening") != "" })
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantNoneLeft(t, spec.Dir)
}

func TestNothingOutlivesItsOwner(t *testing.T) {
	for name, c := range map[string]struct {
		signal    syscall.Signal
		mode      string // the mock engine's
		awaitFile string // appears when the time has come to send the signal
		image     string
	}{
		"Ctrl-C":                {syscall.SIGINT, "", "ready", ""},
		"Ctrl-C while loading":  {syscall.SIGINT, "loading", "listening", ""},
		"hang-up":               {syscall.SIGHUP, "", "ready", ""},
		"kill -9":               {syscall.SIGKILL, "", "ready", ""},
		"kill -9 while loading": {syscall.SIGKILL, "loading", "listening", ""},
		"kill -9 with Docker":   {syscall.SIGKILL, "", "ready", "image"},
	} {
		t.Run(name, func(t *testing.T) {
			if signal.Ignored(c.signal) { // as under nohup, which the owner would inherit
				c.signal = syscall.SIGTERM
			}
			dir := t.TempDir()
			mockDocker(t, dir)
			cmd := exec.CommandContext(t.Context(), self, "owner", engineCommand(c.mode), c.image)
			cmd.Dir = dir
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			clitest.Await(t, "the engine", func() bool { return read(dir, c.awaitFile) != "" })
			appendLine(dir+"/pids", watchdogOf(pids(dir)[0]))
			if err := syscall.Kill(-cmd.Process.Pid, c.signal); err != nil { // the whole group, as a terminal does
				t.Fatal(err)
			}
			_ = cmd.Wait()
			clitest.Await(t, "every process to go", func() bool { return len(running(dir)) == 0 })
			if c.image != "" && !strings.Contains(read(dir, "calls"), "\nrm -f inferbench-") {
				t.Errorf("docker was called with %s", read(dir, "calls"))
			}
		})
	}
}

// watchdogOf returns the leader of a server's session.
func watchdogOf(pid string) int {
	_, fields, _ := strings.Cut(read("/proc/"+pid, "stat"), ") ")
	session, _ := strconv.Atoi(strings.Fields(fields)[3])
	return session
}

func TestAKilledWatchdogLeavesNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		spec := newSpec(t, plan.Server{Command: engineCommand("")})
		s := start(t, spec)
		watchdog := watchdogOf(pids(spec.Dir)[0])
		if name := read("/proc/"+strconv.Itoa(watchdog), "comm"); name != "server-watchdog\n" {
			t.Fatalf("the session's leader is %q", name)
		}
		if err := syscall.Kill(watchdog, signal); err != nil {
			t.Fatal(err)
		}
		clitest.Await(t, "the death", func() bool { return s.Died() != nil })
		wantError(t, s.Died(), "its watchdog")
		s.Stop()
		wantNoneLeft(t, spec.Dir)
	}
}

func TestDied(t *testing.T) {
	spec := newSpec(t, plan.Server{Command: engineCommand("")})
	s := start(t, spec)
	if resp, err := http.Get(s.URL + "/exit"); err == nil {
		resp.Body.Close()
	}
	clitest.Await(t, "the death", func() bool { return s.Died() != nil })
	wantError(t, s.Died(), "exit status 3", "a kernel failed")
	clitest.Await(t, "the children to go without Stop", func() bool { return len(running(spec.Dir)) == 0 })
}

func TestALauncherThatDetaches(t *testing.T) {
	spec := newSpec(t, plan.Server{Engine: "detaching"})
	server.Detaching(t, engineCommand("")+" &")
	s := start(t, spec)
	s.Stop()
	if err := s.Died(); err != nil {
		t.Error(err)
	}
	wantNoneLeft(t, spec.Dir)
}

func TestAPortInUseIsRefused(t *testing.T) {
	url := clitest.Serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it was asked") }))
	spec := newSpec(t, plan.Server{Command: engineCommand(""), Port: portOf(url)})
	_, err := server.Start(t.Context(), spec)
	wantError(t, err, "already in use")
	if len(pids(spec.Dir)) > 0 {
		t.Error("the server was started")
	}
}

func TestHealthCarriesTheKey(t *testing.T) {
	spec := newSpec(t, plan.Server{Command: engineCommand(""), Env: args("KEY=right")})
	spec.Header = http.Header{"Authorization": {"Bearer right"}}
	start(t, spec).Stop()
	spec.Header = nil
	_, err := server.Start(t.Context(), spec)
	wantError(t, err, "API key", "401")
}

func TestSecretsStayOutOfLogsAndErrors(t *testing.T) {
	t.Setenv("HF_TOKEN", "hush-one")
	t.Setenv("MINE", "hush-two")
	t.Setenv("SENT", "hush-three")
	spec := newSpec(t, plan.Server{
		Command: `echo "a $HF_TOKEN b $THEIRS c $SENT d"; exit 1`,
		Env:     args("THEIRS=x${MINE}"),
	})
	spec.Header = http.Header{"Authorization": {"Bearer hush-three"}}
	_, err := server.Start(t.Context(), spec)
	want := strings.ReplaceAll("a * b x* c * d", "*", secret.Redacted)
	wantError(t, err, want)
	if log := read(spec.Dir, "log"); log != want+"\n" {
		t.Errorf("the log is %q", log)
	}
}
