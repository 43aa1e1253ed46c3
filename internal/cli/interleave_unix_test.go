//go:build unix

package cli_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/sim"
	"github.com/inferbench/inferbench/internal/store"
)

// twoServers are A and B. They note the order of the generation requests that reach them.
type twoServers struct {
	mu    sync.Mutex
	order string
	// stallAt is the number of the request that gets no answer, from 1.
	stallAt int
	flags   []string
}

func serveTwo(t *testing.T, stallAt int) *twoServers {
	s := &twoServers{stallAt: stallAt}
	for _, name := range []string{"A", "B"} {
		engine := clitest.Engine(t)
		url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/completions") && s.note(name) == s.stallAt {
				<-t.Context().Done()
				return
			}
			engine.ServeHTTP(w, r)
		}))
		s.flags = append(s.flags, "--url", url)
	}
	return s
}

func (s *twoServers) note(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.order += name
	return len(s.order)
}

func (s *twoServers) seen() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.order
}

func (s *twoServers) run(t *testing.T, out string) *clitest.Process {
	args := strings.Fields("run --interleave --repeat 4 --requests 1 --warmup 0 --output-tokens 2 --json --out")
	return clitest.Command(t, slices.Concat(args, []string{out}, s.flags)...)
}

func TestInterleavedURLsTakeTurns(t *testing.T) {
	servers := serveTwo(t, 0)
	out := filepath.Join(t.TempDir(), "run")
	cells := cellsOf(t, servers.run(t, out))
	if got := servers.seen(); got != "ABBABAAB" {
		t.Errorf("the order was %s", got)
	}
	for i, name := range []string{"server=url-1", "server=url-2"} {
		c := cells[i]
		together := c.Interleaved.ID != "" && c.Interleaved == cells[0].Interleaved
		if c.Name != name || len(c.Repeats) != 4 || c.Requests.OK != 4 || !c.Finished || !together {
			t.Errorf("%+v", c)
		}
		if slices.Contains(c.Flags, "--interleave") {
			t.Errorf("these flags cannot make the cell alone: %q", c.Flags)
		}
	}
	clitest.WantReplayable(t, out)

	servers.run(t, out).Wait().Want(0, "Nothing is measured")
	if got := servers.seen(); len(got) != 8 {
		t.Errorf("a whole run was measured again: %s", got)
	}
}

func TestInterruptedInterleavingIsMeasuredAgainAsAWhole(t *testing.T) {
	// The last request is B's, so A has all its repeats when the signal comes.
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		servers := serveTwo(t, 8)
		out := filepath.Join(t.TempDir(), "run")
		p := servers.run(t, out).Start()
		clitest.Await(t, "the last request", func() bool { return len(servers.seen()) == 8 })
		if err := p.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		p.Wait()
		if signal == os.Interrupt {
			cells := p.Want(130).Results().Cells
			if cells[0].Requests.OK != 4 || cells[1].Requests.OK != 3 || !warned(cells[1], "interrupted") {
				t.Errorf("%+v", cells)
			}
			clitest.WantReplayable(t, out)
		}

		cells := cellsOf(t, servers.run(t, out))
		if got := servers.seen()[8:]; got != "ABBABAAB" {
			t.Errorf("after %v, the order was %s", signal, got)
		}
		if cells[0].Interleaved != cells[1].Interleaved || cells[0].Requests.OK != 4 || cells[1].Requests.OK != 4 {
			t.Errorf("after %v: %+v", signal, cells)
		}
		clitest.WantReplayable(t, out)
	}
}

func TestInterleavingRestartsManagedServers(t *testing.T) {
	self, _ := os.Executable()
	dir := t.TempDir()
	starts, script, out := filepath.Join(dir, "starts"), filepath.Join(dir, "serve.sh"), filepath.Join(dir, "run")
	// The third build starts only once.
	write(t, script, []byte(`printf $1 >> '`+starts+`'
[ $1 != C ] || [ "$(tr -dc C < '`+starts+`')" != CC ] || exit 1
echo "this is $1"
exec '`+self+`' sim --port $2 --step 1ms`))
	args := strings.Fields("run --interleave --repeat 4 --requests 1 --output-tokens 2 --json")
	for _, build := range []string{"A", "B", "C"} {
		args = append(args, "--command", "sh "+script+" "+build+" {port}")
	}
	cells := clitest.Run(t, append(args, "--out", out)...).Want(1, "repeat 3 of 4 was not run").Results().Cells

	// The rounds are ABC CBA BCA AB, and a server that has two turns in a row is started once.
	if got, _ := os.ReadFile(starts); string(got) != "ABCBABCAB" {
		t.Errorf("the starts were %s", got)
	}
	if cells[0].Requests.OK != 4 || cells[1].Requests.OK != 4 {
		t.Errorf("%+v", cells[:2])
	}
	if c := cells[2]; c.Requests.OK != 2 || c.Verdict != measure.Invalid || c.Finished {
		t.Errorf("%+v", c)
	}
	log, _ := os.ReadFile(filepath.Join(out, cells[0].Dir, store.ServerLog))
	if strings.Count(string(log), "this is A") != 3 || strings.Contains(string(log), "this is B") {
		t.Errorf("A's log is:\n%s", log)
	}
	clitest.WantReplayable(t, out)
}

func TestInterleavedRunIsGated(t *testing.T) {
	quick := clitest.Serve(t, clitest.Engine(t))
	slow := clitest.Serve(t, clitest.Engine(t, func(c *sim.Config) { c.Step = 100 * time.Millisecond }))
	out := filepath.Join(t.TempDir(), "run")
	args := strings.Fields("run --interleave --repeat 12 --requests 1 --warmup 0 --output-tokens 2 --url")
	clitest.Run(t, append(args, quick+","+slow, "--out", out)...).Want(0)

	gate := func(flags string) *clitest.Process {
		return clitest.Run(t, append([]string{"compare", out}, strings.Fields(flags)...)...)
	}
	gate("--between url").Want(3, "The base is url="+quick+" (server=url-1)", "url="+slow, "12 pairs", "Regression")
	gate("--between server --format markdown").Want(3, "The base is", "12 pairs")
	gate("--between url --json").Want(3, `"paired": true`)
	gate("--between image").Want(2, "do not differ in image, but in server")
	gate("").Want(2, "one run and --between KEY")
}

func TestAnUnusedURLIsPointedOut(t *testing.T) {
	clitest.Run(t, "plan", "--url", "127.0.0.1:8", "--url", "127.0.0.1:9").Want(0, "Only the last --url is used")
}

func TestWhatCannotBeInterleaved(t *testing.T) {
	for flags, says := range map[string]string{
		"--concurrency 1,2": "add --repeat",
		"--repeat 4":        "has no other on this machine",
		"--repeat 4 --search rate --slo ttft_p99=1s --input-tokens 8,16": "cannot go with a search",
	} {
		clitest.Run(t, strings.Fields("run --engine sim --interleave "+flags)...).Want(2, says)
	}
}
