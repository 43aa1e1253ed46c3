//go:build linux || darwin

package torchserve_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/results"
	ts "github.com/inferbench/inferbench/internal/torchserve"
	"github.com/inferbench/inferbench/internal/torchserve/torchtest"
)

func TestMain(m *testing.M) {
	torchtest.Main()
	clitest.Main(m)
}

// command runs a plan beside m.mar, w.war and a body, with a mock's folder on the PATH.
func command(t *testing.T, folder, server, rest string) *clitest.Process {
	t.Helper()
	p := clitest.Command(t, "run", "plan.yaml", "--json", "--out", "out").With("PATH="+folder, "TMPDIR="+t.TempDir())
	for name, text := range map[string]string{
		"plan.yaml": "version: 1\nworkload: {body: in.jpg}\nserver: {" + server + "}\n" + rest,
		"in.jpg":    "x",
		"m.mar":     "",
		"w.war":     "",
	} {
		if err := os.WriteFile(filepath.Join(p.Dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

func measured(t *testing.T, p *clitest.Process, c results.Cell) ts.Events {
	t.Helper()
	events, err := ts.Measured(filepath.Join(p.Dir, "out", c.Dir))
	if err != nil {
		t.Fatal(err)
	}
	return events
}

// wantCalls checks that the calls of the mock have these phrases, in this order.
func wantCalls(t *testing.T, folder string, phrases ...string) {
	t.Helper()
	all := strings.Join(torchtest.Calls(folder), "\n") + "\n"
	rest := all
	for _, phrase := range phrases {
		_, after, found := strings.Cut(rest, phrase)
		if !found {
			t.Fatalf("no %q in its place in:\n%s", phrase, all)
		}
		rest = after
	}
}

const few = "load: {requests: 4, warmup: 2}"

func TestTheWarmUpsEventsAreLeftOut(t *testing.T) {
	folder := torchtest.Install(t, torchtest.Options{VaryLength: true, Values: map[string][]float64{
		ts.PredictionTime: {900, 1, 2, 6}, ts.HandlerTime: {900, 1, 1, 1}, ts.QueueTime: {900, 900, 0, 1, 2, 3, 4, 5},
	}})
	own := "#inference_address=http://127.0.0.1:1\njob_queue_size=5"
	properties := clitest.File(t, "config.properties", own)
	server := "engine: torchserve, model: m.mar, torchserve: {batch_size: 2, batch_delay: 1m, " +
		"extra_properties: [job_queue_size=7], properties: " + properties + "}"
	loads := "repeat: 2\nload: [{concurrency: 2, requests: 6, warmup: 2}, {rate: 200, requests: 6, warmup: 2}]"
	p := command(t, folder, server, loads).Wait()
	cells := p.Results().Cells
	clitest.WantReplayable(t, filepath.Join(p.Dir, "out"))
	for _, c := range cells {
		if got := measured(t, p, c).Values(ts.PredictionTime); !slices.Equal(got, []float64{1, 2, 6, 1, 2, 6}) {
			t.Errorf("%s: prediction times %v", c.Name, got)
		}
		predict, queue := c.Telemetry["prediction_ms"], c.Telemetry["queue_ms"]
		got := fmt.Sprint(c.Requests.OK, *predict.Mean, *predict.P50, *predict.Max,
			*queue.P50, queue.Count, *c.Telemetry["handler_ms"].P99)
		if got != "12 3 2 6 2.5 12 1" || strings.Contains(p.Out, "metrics_log") {
			t.Errorf("%s: got %s, %v", c.Name, got, c.Warnings)
		}
	}
	if text, _ := os.ReadFile(properties); string(text) != own || len(cells) != 2 {
		t.Errorf("%d cells, and the properties are now %q", len(cells), text)
	}
	wantCalls(t, folder, "torchserve --start", "job_queue_size=7",
		"POST /models?batch_size=2&initial_workers=1&max_batch_delay=60000"+
			"&model_name=benchmark&synchronous=true&url=file",
		"DELETE /models/benchmark")
}

func TestAWorkflowInDocker(t *testing.T) {
	folder := torchtest.Install(t, torchtest.Options{FailEvery: 3})
	p := command(t, folder, "engine: torchserve, model: w.war, image: pytorch/torchserve", few).Wait()
	c := p.Results().Cells[0]
	if c.Requests.Failed != 2 || c.Telemetry["queue_ms"].Count != 2 {
		t.Errorf("%+v, %v\n%s", c.Requests, c.Warnings, p.Log)
	}
	wantCalls(t, folder, "docker run", "POST /workflows?url=file%3A%2F%2F%2Fmodels%2Fw.war",
		"DELETE /workflows/benchmark", "docker rm -f inferbench-")
}

func TestAFullQueueFailsRequests(t *testing.T) {
	folder := torchtest.Install(t, torchtest.Options{Work: 500 * time.Millisecond})
	p := command(t, folder, "engine: torchserve, model: m.mar", "load: {concurrency: 16, requests: 16, warmup: 0}")
	p.Args = append(p.Args, "--torchserve-extra-properties", "job_queue_size=1")
	c := p.Wait().Results().Cells[0]
	if len(c.Errors) != 1 || c.Errors[0].Kind != "http_503" || c.Telemetry["queue_ms"].Count != c.Requests.OK {
		t.Errorf("%+v, %v", c.Requests, c.Errors)
	}
}

func TestAServerThatCannotBeUsedIsStopped(t *testing.T) {
	taken := clitest.Serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("another's server was asked")
	}))
	onTakenPort := "torchserve: {extra_properties: ['management_address=" + taken + "']}"
	for says, c := range map[string]struct {
		server  string
		options torchtest.Options
	}{
		torchtest.Refusal: {"model: m.mar", torchtest.Options{Refuse: "m.mar"}},
		"start_timeout":   {"model: m.mar, start_timeout: 1s", torchtest.Options{Silent: true}},
		"already in use":  {server: "model: m.mar, " + onTakenPort},
		"neither a .mar":  {server: "model: missing.mar"},
		"no effect":       {server: "model: w.war, torchserve: {workers: 2}"},
	} {
		folder := torchtest.Install(t, c.options)
		p := command(t, folder, "engine: torchserve, "+c.server, few).Wait()
		if p.Code == 0 || !strings.Contains(p.Out+p.Log, says) || torchtest.Running(folder) > 0 {
			t.Errorf("%s: exit %d\n%s%s", says, p.Code, p.Out, p.Log)
		}
	}
}

func TestARunningServerWithTokens(t *testing.T) {
	s := torchtest.Serve(t, torchtest.Options{}, "theirs")
	server := func(model, keys string) string {
		return fmt.Sprintf("url: '%s', model: %s, torchserve: {management_url: '%s', metrics_log: %s, %s}",
			s.URL, model, s.ManagementURL, s.Log, keys)
	}
	keyFile := "key_file: " + s.KeyFile
	keys, err := ts.ReadKeys(s.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	for _, settings := range []string{server("theirs", keyFile), server("m.mar", keyFile+", workers: [1, 2]")} {
		p := command(t, "", settings, few).Wait()
		for _, c := range p.Results().Cells {
			leaked := strings.Contains(p.Out+p.Log, keys.Inference)
			if c.Requests.OK != 4 || c.Telemetry["prediction_ms"].Count != 4 || leaked {
				t.Errorf("%s\n%s", p.Out, p.Log)
			}
		}
	}
	wantCalls(t, s.Folder, "initial_workers=1", "DELETE /models/benchmark",
		"initial_workers=2", "DELETE /models/benchmark")
	command(t, "", server("theirs", ""), few).Wait().Want(2, "Token Authorization failed", "key_file")

	s = torchtest.Serve(t, torchtest.Options{}, "benchmark")
	command(t, "", server("m.mar", "key_file: "+s.KeyFile), few).Wait().Want(2, "did not register")
	if calls := torchtest.Calls(s.Folder); len(calls) > 0 {
		t.Errorf("another's model was touched: %q", calls)
	}
}
