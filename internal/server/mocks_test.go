//go:build linux

package server_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/cli"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/server"
)

var self, _ = os.Executable()

// TestMain lets the test binary play each part. A mock leaves its notes in its working directory.
func TestMain(m *testing.M) {
	server.Watchdog()
	server.Grace(200 * time.Millisecond)
	part := append(slices.Clone(os.Args[1:]), "", "") // padded, for arguments that are left out
	switch part[0] {
	case "sim":
		cli.Main()
	case "engine":
		engine(part[1])
	case "serve":
		ollama()
	case "stubborn":
		ignoreSignals(part[1])
	case "owner":
		owner(part[1], part[2])
	default:
		os.Exit(m.Run())
	}
}

// appendLine appends a line to a file.
func appendLine(file string, a ...any) {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		panic(err)
	}
	defer f.Close()
	fmt.Fprintln(f, a...)
}

// engine first leaves three processes that ignore TERM: a child, one in a session of its own, and an orphan.
func engine(mode string) {
	time.AfterFunc(5*time.Minute, func() { os.Exit(9) }) // even a failed test leaves nothing for long
	appendLine("pids", os.Getpid())
	for _, kind := range []string{"child", "session", "middle"} {
		spawn(kind)
	}
	for len(pids(".")) < 4 {
		time.Sleep(5 * time.Millisecond)
	}
	for i := range 30 {
		fmt.Fprintln(os.Stderr, "loading layer", i)
	}
	if mode == "crash" {
		fmt.Print("out of memory")
		os.Exit(7)
	}
	http.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) {
		fmt.Println("a kernel failed")
		os.Exit(3)
	})
	http.HandleFunc("/v1/models", func(w http.ResponseWriter, r *http.Request) {
		if key := os.Getenv("KEY"); key != "" && r.Header.Get("Authorization") != "Bearer "+key {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	if mode == "loading" {
		http.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "loading", http.StatusServiceUnavailable)
		})
	}
	appendLine("listening")
	panic(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}

func spawn(kind string) {
	cmd := exec.Command(self, "stubborn", kind)
	cmd.Stdout = os.Stdout
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: kind != "child"}
	if err := cmd.Start(); err != nil {
		panic(err)
	}
}

func ignoreSignals(kind string) {
	if kind == "middle" {
		spawn("orphan")
		return
	}
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	appendLine("pids", os.Getpid())
	time.Sleep(5 * time.Minute)
}

// owner plays inferbench, and dies of any signal without tidying up.
func owner(command, image string) {
	spec := server.Spec{Server: plan.Server{Command: command, Image: image}, Log: "log"}
	if _, err := server.Start(context.Background(), spec); err != nil {
		panic(err)
	}
	appendLine("ready")
	time.Sleep(5 * time.Minute)
}

// ollama plays an Ollama whose only model is named "present".
func ollama() {
	handler := func(w http.ResponseWriter, r *http.Request) {
		appendLine("requests", r.URL.Path)
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/api/show" && !strings.Contains(string(body), "present") {
			w.WriteHeader(http.StatusNotFound)
		}
	}
	panic(http.ListenAndServe(os.Getenv("OLLAMA_HOST"), http.HandlerFunc(handler)))
}

// mockDocker puts a docker on the PATH that notes its calls in dir, and runs the mock engine.
func mockDocker(t *testing.T, dir string) {
	script := `#!/bin/sh
cd '` + dir + `'
echo "$*" >> calls
[ "$1" = run ] || exit ${RM_FAILS:-0}
echo "$HF_TOKEN $OTHER" > passed
while [ "$1" != --publish ]; do shift; done
PORT=$(echo "$2" | cut -d: -f2) exec '` + self + `' engine
`
	writeProgram(t, dir, "docker", script)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("HF_HOME", filepath.Join(dir, "hf"))
	inherited := []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE", "HF_HUB_CACHE"}
	for _, name := range inherited {
		t.Setenv(name, "")
	}
}

func writeProgram(t *testing.T, dir, name, script string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
}

func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

func pids(dir string) []string { return strings.Fields(read(dir, "pids")) }

func running(dir string) []string {
	return slices.DeleteFunc(pids(dir), func(pid string) bool {
		stat := read("/proc/"+pid, "stat")
		return stat == "" || strings.Contains(stat, ") Z ")
	})
}

func wantNoneLeft(t *testing.T, dir string) {
	t.Helper()
	if len(pids(dir)) < 4 || len(running(dir)) > 0 {
		t.Errorf("of the processes %v, %v are left", pids(dir), running(dir))
	}
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got the error %v, want %q in it", err, phrase)
		}
	}
}

func engineCommand(mode string) string { return "'" + self + "' engine " + mode }

func newSpec(t *testing.T, s plan.Server) server.Spec {
	dir := t.TempDir()
	s.StartTimeout = cmp.Or(s.StartTimeout, time.Minute)
	return server.Spec{Server: s, Dir: dir, Log: filepath.Join(dir, "log")}
}

func start(t *testing.T, spec server.Spec) *server.Server {
	t.Helper()
	s, err := server.Start(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

// args reads name=value pairs.
func args(pairs ...string) plan.Args {
	var list plan.Args
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		isSwitch := value == "true" || value == "false"
		list = append(list, plan.Arg{Name: name, Values: []string{value}, Switch: isSwitch})
	}
	return list
}
