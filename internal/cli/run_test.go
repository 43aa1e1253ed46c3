package cli_test

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/sim"
	"github.com/inferbench/inferbench/internal/store"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// A spy keeps the generation requests that pass it.
type spy struct {
	http.Handler
	mu      sync.Mutex
	bodies  []string
	headers []http.Header
}

func spyOn(t *testing.T, engine http.Handler) (*spy, string) {
	s := &spy{Handler: engine}
	return s, clitest.Serve(t, s)
}

func (s *spy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost && r.URL.Path != "/tokenize" {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		s.bodies = append(s.bodies, string(body))
		s.headers = append(s.headers, r.Header)
		s.mu.Unlock()
	}
	s.Handler.ServeHTTP(w, r)
}

func (s *spy) header(request int) http.Header {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.headers[request]
}

func (s *spy) seen() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bodies)
}

func distinct(texts []string) int { return len(slices.Compact(slices.Sorted(slices.Values(texts)))) }

// run prepares a short run. A flag that is given twice makes a list, so run sets only what no test varies.
func run(t *testing.T, url string, args ...string) *clitest.Process {
	return clitest.Command(t, append([]string{"run", "--url", url, "--output-tokens", "4"}, args...)...)
}

// cellsOf runs p, which must have --json and succeed, and returns its cells.
func cellsOf(t *testing.T, p *clitest.Process) []results.Cell {
	t.Helper()
	return p.Wait().Want(0).Results().Cells
}

func warned(c results.Cell, code string) bool {
	return slices.ContainsFunc(c.Warnings, func(w measure.Warning) bool { return w.Code == code })
}

func records(t *testing.T, cellDir string) []*record.Record {
	t.Helper()
	var all []*record.Record
	if err := store.ReadRecords(cellDir, func(r *record.Record) { all = append(all, r) }); err != nil {
		t.Fatal(err)
	}
	return all
}

func TestSweep(t *testing.T) {
	out := filepath.Join(t.TempDir(), "run")
	url := clitest.Serve(t, clitest.Engine(t))
	p := run(t, url+"/v1/", "--api", "chat,completions", "--stream=true,false", "--concurrency", "1,4",
		"--requests", "12", "--input-tokens", "32", "--out", out, "--label", "abc", "--json")
	r := p.Wait().Want(0).Results()
	if len(r.Cells) != 8 || !r.Run.Complete || r.Run.Label != "abc" {
		t.Fatalf("%+v", r)
	}
	for _, c := range r.Cells {
		input := measure.Count(12 * 32)
		if c.Params["api"] == "chat" {
			input += 12 * 3 // the chat template's tokens
		}
		streamed := c.Params["stream"] != false
		rightCounts := c.Requests.OK == 12 && c.Tokens.Output == 48 && c.Tokens.Input == input
		if !rightCounts || c.Params["model"] != "sim" || (c.TTFT != nil) != streamed {
			t.Errorf("%s: %+v", c.Name, c.Figures)
		}
		if n := len(records(t, filepath.Join(out, c.Dir))); n != 12+c.Requests.Warmup {
			t.Errorf("%s has %d records", c.Name, n)
		}
	}
	if stored, _ := os.ReadFile(filepath.Join(out, store.ResultsFile)); string(stored) != p.Out {
		t.Error("--json does not print results.json")
	}
}

func TestPipedOutputIsPlain(t *testing.T) {
	p := run(t, clitest.Serve(t, clitest.Engine(t)), "--rate", "200,400", "--requests", "10")
	p.Wait().Want(0, "TTFT", "from due", "[2/2] rate=400")
	if strings.ContainsAny(p.Out+p.Log, "\x1b\r") || strings.Contains(p.Out, "[2/2]") {
		t.Errorf("%q\n%q", p.Out, p.Log)
	}
}

func TestNothingIsServedFromAnEarlierCache(t *testing.T) {
	s, url := spyOn(t, clitest.Engine(t))
	for range 2 {
		p := run(t, url, "--concurrency", "1,4,16", "--repeat", "2", "--warmup", "5", "--requests", "20", "--json")
		for _, c := range cellsOf(t, p) {
			if *c.Tokens.Cached != 0 || c.Requests.OK != 40 || len(c.Repeats) != 2 || c.Repeats[1].Requests.OK != 20 {
				t.Errorf("%s: %d cached tokens, %+v", c.Name, *c.Tokens.Cached, c.Requests)
			}
		}
	}
	if n := distinct(s.seen()); n != 2*3*2*25 {
		t.Errorf("%d distinct prompts of %d", n, len(s.seen()))
	}
	// With a fixed salt, the second run sends the prompts of the first.
	for rerun := range 2 {
		c := cellsOf(t, run(t, url, "--salt", "fixed", "--requests", "20", "--json"))[0]
		if warned(c, "cache_hits") != (rerun == 1) {
			t.Errorf("run %d with a fixed salt: %+v", rerun, c.Warnings)
		}
	}
}

func TestDataset(t *testing.T) {
	s, url := spyOn(t, clitest.Engine(t))
	file := clitest.File(t, "rows.jsonl", "\ufeff"+`{"prompt": "café"}`+"\r\n\r\n"+
		`{"messages": [{"role": "system", "content": "a"}, {"role": "user", "content": "b"}]}`)
	run(t, url, "--dataset", file, "--requests", "2", "--warmup", "0", "--salt", "off").Wait().Want(0)
	for _, messages := range []string{
		`[{"content":"café","role":"user"}]`,
		`[{"content":"a","role":"system"},{"content":"b","role":"user"}]`,
	} {
		if !strings.Contains(fmt.Sprint(s.seen()), messages) {
			t.Errorf("%s was not sent: %s", messages, s.seen())
		}
	}
}

func TestHTTPSWithKeyHeadersAndExtraBody(t *testing.T) {
	const key, token = "sk-very-secret", "header-secret"
	s := &spy{Handler: clitest.Engine(t, func(c *sim.Config) { c.APIKey = key })}
	server := httptest.NewTLSServer(s)
	defer server.Close()
	block := &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}
	cert := clitest.File(t, "ca.pem", string(pem.EncodeToMemory(block)))

	run(t, server.URL).Wait().Want(2, "--ca-cert")
	run(t, server.URL, "--ca-cert", cert).Wait().Want(2, "401", "OPENAI_API_KEY")
	p := run(t, server.URL, "--ca-cert", cert, "--requests", "3", "--header", "X-Team: "+token,
		"--extra-body", `{"top_k": 5, "seed": 12345678901234567, "ignore_eos": null}`)
	p.With("OPENAI_API_KEY=" + key).Wait().Want(0)

	sent := s.seen()[0]
	var body map[string]any
	if err := json.Unmarshal([]byte(sent), &body); err != nil {
		t.Fatal(err)
	}
	if body["top_k"] != 5.0 || body["ignore_eos"] != nil || !strings.Contains(sent, "12345678901234567") {
		t.Errorf("the body is %s", sent)
	}
	if s.header(0).Get("X-Team") != token {
		t.Errorf("the headers are %v", s.header(0))
	}
	wantNoSecret(t, p, key, token)
}

func TestEchoedSecretIsScrubbed(t *testing.T) {
	url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "\x1b[2Jbad key "+r.Header.Get("Authorization"), http.StatusForbidden)
	}))
	p := run(t, url, "--model", "m", "--concurrency", "1,2").With("OPENAI_API_KEY=sk-very-secret")
	p.Wait().Want(1, "bad key", "may use this model")
	if p.Out != "" || strings.Count(p.Log, "bad key") != 1 {
		t.Errorf("want one message, not:\n%s%s", p.Out, p.Log)
	}
	wantNoSecret(t, p, "sk-very-secret", "\x1b")
}

// wantNoSecret looks for the secrets in all that p printed, and in every file that it wrote.
func wantNoSecret(t *testing.T, p *clitest.Process, secrets ...string) {
	t.Helper()
	if !strings.Contains(wantUnsaid(t, p, secrets...), "sent_us") {
		t.Fatal("the run folder was not read")
	}
}

// wantUnsaid is wantNoSecret for a process that may have sent nothing. It returns all that it looked in.
func wantUnsaid(t *testing.T, p *clitest.Process, secrets ...string) string {
	t.Helper()
	all := p.Out + p.Log
	err := filepath.WalkDir(p.Dir, func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		all += string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, secret := range secrets {
		if strings.Contains(all, secret) {
			t.Errorf("%q got out", secret)
		}
	}
	return all
}

func TestMissedSLO(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	run(t, url, "--requests", "5", "--slo", "ttft_p50=1us").Wait().Want(3, "no cell met the SLO")
	run(t, url, "--requests", "5", "--slo", "ttft_p50=1h").Wait().Want(0, "met")
}

func TestBadInput(t *testing.T) {
	s, url := spyOn(t, clitest.Engine(t))
	broken := clitest.File(t, "rows.jsonl", `{"prompt": "a"}`+"\n\n"+`{"prompt": `)
	for message, args := range map[string][]string{
		"cannot reach":                  {"--url", "http://127.0.0.1:1"},
		"not an HTTP address":           {"--url", "ftp://127.0.0.1"},
		`no model "nope"; it lists sim`: {"--model", "nope"},
		`--concurrency: "0"`:            {"--concurrency", "1,0"},
		`--rate: "fast"`:                {"--rate", "fast"},
		`--duration: "30"`:              {"--duration", "30"},
		`--input-tokens: "9..3"`:        {"--input-tokens", "9..3"},
		`"ttft" is not a limit`:         {"--slo", "ttft=1s"},
		"rows.jsonl:3:":                 {"--dataset", broken},
		"process lists":                 {"--api-key", "x"},
		"is not empty":                  {"--out", filepath.Dir(broken)},
	} {
		p := run(t, url, args...).Wait().Want(2, message)
		if left, _ := os.ReadDir(p.Dir); len(left) > 0 || len(s.seen()) > 0 {
			t.Errorf("%q started something", args)
		}
	}
}

func TestServerThatDiesLeavesAPartialReport(t *testing.T) {
	s := &spy{Handler: clitest.Engine(t)}
	server := httptest.NewServer(s)
	defer server.Close()
	p := run(t, server.URL, "--duration", "1h", "--json").Start()
	clitest.Await(t, "some requests", func() bool { return len(s.seen()) > 10 })
	server.Listener.Close()
	server.CloseClientConnections()
	c := p.Wait().Want(1).Results().Cells[0]
	if c.Requests.OK < 9 || !warned(c, "stopped_early") {
		t.Errorf("%+v %+v", c.Requests, c.Warnings)
	}
}
