//go:build lab

package cli_test

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/shell"
)

// A window is a tmux server of the test's own, with one command in it.
type window struct {
	t      *testing.T
	socket string
}

func openWindow(t *testing.T, columns int, env []string, args ...string) window {
	dir, err := os.MkdirTemp("", "tmux") // A test's own folder has too long a path for a socket.
	if err != nil {
		t.Fatal(err)
	}
	w := window{t, filepath.Join(dir, "socket")}
	p := clitest.Command(t, args...).With(env...)
	script := shell.Join(p.Args...) + `; echo "exit $?"; stty -a | grep -o ' -*echo '; sleep 600`
	start := w.command("new-session", "-d", "-x", fmt.Sprint(columns), "-y", "40", "sh", "-c", "trap : INT; "+script)
	start.Env = p.With("LANG=C.UTF-8").Env
	start.Dir = p.Dir
	if out, err := start.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Cleanup(func() {
		_ = w.command("kill-server").Run()
		_ = os.RemoveAll(dir)
	})
	return w
}

func (w window) command(args ...string) *exec.Cmd {
	return exec.Command("tmux", append([]string{"-u", "-f", os.DevNull, "-S", w.socket}, args...)...)
}

// await returns the window's text, with its colours and what has scrolled away, once that has all the phrases.
func (w window) await(phrases ...string) string {
	w.t.Helper()
	var text string
	defer func() {
		if w.t.Failed() {
			w.t.Log(text)
		}
	}()
	clitest.Await(w.t, fmt.Sprintf("the window to show %q", phrases), func() bool {
		out, _ := w.command("capture-pane", "-p", "-e", "-S", "-").Output()
		text = string(out)
		for _, phrase := range phrases {
			if !strings.Contains(text, phrase) {
				return false
			}
		}
		return true
	})
	return text
}

func TestLabTheLiveViewInTmux(t *testing.T) {
	var frozen sync.RWMutex
	engine := failingEvery(200, clitest.Engine(t))
	server := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			frozen.RLock()
			defer frozen.RUnlock()
		}
		engine(w, r)
	}))
	run := []string{"run", "--url", server, "--output-tokens", "8", "--slo", "ttft_p99=1us,e2e_p50=1m", "--out", "out"}

	t.Run("wide", func(t *testing.T) {
		w := openWindow(t, 110, []string{"NO_COLOR="}, append(run, "--concurrency", "2,4", "--duration", "8s")...)
		text := w.await("[2/2] concurrency=4", "SLO missed", "cells finished: 1", "throughput", "█", "ttft_p99",
			"over 0.001", "within 60000 ms", "server queue", "http_503", "s left")
		if !strings.Contains(text, "\x1b[31m") || strings.Count(text, "ttft_p50 ") != 1 {
			t.Errorf("it has no colour, or old frames were left behind:\n%s", text)
		}
		frozen.Lock()
		unfreeze := sync.OnceFunc(frozen.Unlock)
		defer unfreeze()
		w.await("nothing has come for 1s")
		unfreeze()
		if text := w.await("exit 3", " echo"); strings.Contains(text, "in flight,") {
			t.Errorf("the view was left behind:\n%s", text)
		}
	})

	t.Run("narrow, with no colour and Ctrl-C", func(t *testing.T) {
		w := openWindow(t, 32, []string{"NO_COLOR=1"}, append(run, "--concurrency", "2", "--duration", "1m")...)
		text := w.await("throughput", "ttft_p99", "…")
		if strings.Contains(text, "\x1b") || strings.Count(text, "[1/1]") != 1 {
			t.Errorf("it has colour, or old frames were left behind:\n%s", text)
		}
		if err := w.command("send-keys", "C-c").Run(); err != nil {
			t.Fatal(err)
		}
		if text := w.await("exit 130", " echo"); strings.Contains(text, "[1/1]") {
			t.Errorf("the view was left behind:\n%s", text)
		}
	})
}

func TestLabPrometheusEndsWithTheTotalsOfTheResults(t *testing.T) {
	port := labtest.FreePort(t)
	prometheus := labtest.Prometheus(t, "127.0.0.1:"+port)
	query := func(expression string) gjson.Result {
		response, err := http.Get(prometheus + "/api/v1/query?query=" + url.QueryEscape(expression))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		return gjson.GetBytes(answer, "data.result.0.value.1")
	}
	clitest.Await(t, "Prometheus to begin scraping", func() bool { return query("up").Exists() })

	server := clitest.Serve(t, failingEvery(100, clitest.Engine(t)))
	run := clitest.Run(t, "run", "--url", server, "--rate", "50,100", "--duration", "2s", "--repeat", "2",
		"--output-tokens", "4..12", "--prometheus", port, "--out", "out", "--json").Want(0, "Prometheus can scrape")
	clitest.Await(t, "Prometheus to miss the run", func() bool { return query("up").Float() == 0 })

	for _, c := range run.Results().Cells {
		for series, want := range map[string]float64{
			`requests_total{outcome="ok",`:         float64(c.Requests.OK),
			`requests_total{outcome="failed",`:     float64(c.Requests.Failed),
			`errors_total{kind="http_503",`:        float64(c.Requests.Failed),
			`tokens_total{direction="input",`:      float64(c.Tokens.Input),
			`tokens_total{direction="output",`:     float64(c.Tokens.Output),
			`latency_seconds_count{latency="e2e",`: float64(c.Requests.OK),
			`latency_seconds_sum{latency="ttft",`:  c.Latency(metric.TTFT).Mean * float64(c.Requests.OK) / 1e3,
		} {
			over := fmt.Sprintf("(inferbench_%scell=%q}[5m])", series, c.Name)
			got := query("last_over_time" + over)
			if !got.Exists() || math.Abs(got.Float()-want) > 1e-6 || query("resets"+over).Float() != 0 {
				t.Errorf("%s is %s, with %s resets, and the results have %v", over, got, query("resets"+over), want)
			}
		}
		under := fmt.Sprintf(`changes(inferbench_requests_total{outcome="ok",cell=%q}[5m])`, c.Name)
		if query(under).Float() < 2 {
			t.Errorf("%s was not seen while it ran", c.Name)
		}
	}
}
