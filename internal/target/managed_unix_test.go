//go:build unix

package target_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "front-end" {
		frontEnd()
	}
	clitest.Main(m)
}

// frontEnd plays a server that outlives its engine, and then answers 500 to everything. The engine dies after LIFE
// replies, but only at the first start. With FLAKY, it fails every fifth request and lives.
func frontEnd() {
	life, _ := strconv.ParseInt(os.Getenv("LIFE"), 10, 64)
	if os.Mkdir("started", 0o700) != nil {
		life = 0
	}
	var requests atomic.Int64
	handler := func(w http.ResponseWriter, r *http.Request) {
		switch {
		case life > 0 && requests.Load() >= life:
			fmt.Println("RuntimeError: a kernel failed")
			w.WriteHeader(http.StatusInternalServerError)
		case r.URL.Path == "/health":
		case r.URL.Path != "/v1/chat/completions":
			w.WriteHeader(http.StatusNotFound)
		case requests.Add(1)%5 == 0 && os.Getenv("FLAKY") != "":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"a"},"finish_reason":"length"}]}`+
				"\n\ndata: [DONE]\n\n")
		}
	}
	panic(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(handler)))
}

func onFrontEnd(t *testing.T, flags ...string) *clitest.Process {
	program, _ := os.Executable()
	args := []string{
		"run", "--command", "exec '" + program + "' front-end", "--model", "m",
		"--output-tokens", "1", "--warmup", "0", "--out", "out", "--json",
	}
	return clitest.Command(t, append(args, flags...)...)
}

// death returns what a cell says of its server's death, if anything.
func death(c results.Cell) measure.Warning {
	for _, w := range c.Warnings {
		if w.Code == "server_died" {
			return w
		}
	}
	return measure.Warning{}
}

func TestDeadEngineStopsItsCellAndIsRestarted(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out") // The warning names the log by this path, as its replay does.
	flags := []string{"--rate", "20,5000", "--requests", "600", "--out", out}
	p := onFrontEnd(t, flags...).With("LIFE=3").Wait().Want(1, "a kernel failed")
	cells := p.Results().Cells
	if c := cells[0]; death(c).Code == "" || c.Finished || c.Requests.Sent == 600 {
		t.Errorf("the crashed cell has %+v and %+v", c.Requests, c.Warnings)
	}
	if c := cells[1]; death(c).Code != "" || c.Requests.OK != 600 {
		t.Errorf("the next cell has %+v and %+v", c.Requests, c.Warnings)
	}
	clitest.WantReplayable(t, out)
}

func TestEngineThatDiesBetweenCellsSpoilsNeither(t *testing.T) {
	p := onFrontEnd(t, "--concurrency", "1,2", "--requests", "4").With("LIFE=4").Wait().Want(0, "started again")
	for _, c := range p.Results().Cells {
		if c.Requests.OK != 4 || !c.Finished {
			t.Errorf("%s has %+v and %+v", c.Name, c.Requests, c.Warnings)
		}
	}
}

func TestResumingRedoesACellWhoseLastRequestMetADeadEngine(t *testing.T) {
	first := onFrontEnd(t, "--requests", "40").With("LIFE=39").Wait().Want(1, "health check")
	again := onFrontEnd(t, "--requests", "40")
	again.Dir = first.Dir
	if c := again.Wait().Want(0).Results().Cells[0]; c.Requests.OK != 40 {
		t.Errorf("got %+v", c.Requests)
	}
}

func TestFailuresOfAHealthyServerAreNoDeath(t *testing.T) {
	c := onFrontEnd(t, "--requests", "20").With("FLAKY=1").Wait().Results().Cells[0]
	if death(c).Code != "" || c.Requests.OK != 16 || !c.Finished {
		t.Errorf("got %+v and %+v", c.Requests, c.Warnings)
	}
}

func TestCellsWithOneCommandLineRunOnce(t *testing.T) {
	file := clitest.File(t, "p.yaml", "server: [{args: {a: false}}, {args: {b: false}}, {args: {a: true}}]")
	p := onFrontEnd(t, file, "--requests", "2").Wait().Want(0, "is not run: its server's command line")
	if cells := p.Results().Cells; len(cells) != 2 {
		t.Errorf("got %d cells", len(cells))
	}
}
