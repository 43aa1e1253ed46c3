package vllmbench_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/results"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// small are the flags of requests that are quick to serve.
const small = " --random-input-len 16 --random-output-len 8 "

type request struct {
	path   string
	header http.Header
	body   gjson.Result
}

// A server records the requests that are posted to an engine. It has no /tokenize.
type server struct {
	url      string
	mu       sync.Mutex
	requests []request
}

func serve(t *testing.T, engine http.Handler) *server {
	s := new(server)
	s.url = clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/tokenize") {
			http.NotFound(w, r)
			return
		}
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			s.mu.Lock()
			s.requests = append(s.requests, request{r.URL.Path, r.Header, gjson.ParseBytes(body)})
			s.mu.Unlock()
		}
		engine.ServeHTTP(w, r)
	}))
	return s
}

// simURL serves the simulated engine, and returns its address.
func simURL(t *testing.T) string { return serve(t, clitest.Engine(t)).url }

func (s *server) seen() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// command prepares a run. The flags are split at spaces, so an argument that may hold one goes in more.
func command(t *testing.T, url, flags string, more ...string) *clitest.Process {
	fixed := []string{"as", "vllm-bench-serve", "--base-url", url, "--out", "run"}
	args := slices.Concat(fixed, strings.Fields(flags), more)
	return clitest.Command(t, args...).With("HF_HUB_OFFLINE=1")
}

// saved runs with --save-result, checks the exit code, and returns the result file.
func saved(t *testing.T, code int, url, flags string, more ...string) (*clitest.Process, gjson.Result) {
	t.Helper()
	p := command(t, url, "--save-result --result-filename result.json "+flags, more...).Wait().Want(code)
	text := read(t, p.Dir, "result.json")
	if !gjson.Valid(text) {
		t.Fatalf("the result is not JSON: %s", text)
	}
	return p, gjson.Parse(text)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func cells(t *testing.T, p *clitest.Process) []results.Cell {
	t.Helper()
	var r results.Results
	if err := json.Unmarshal([]byte(read(t, p.Dir, "run", "results.json")), &r); err != nil {
		t.Fatal(err)
	}
	return r.Cells
}

// has checks JSON against pairs of a path and the raw text that must be there. An empty text wants the key absent.
func has(t *testing.T, in gjson.Result, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := in.Get(pair[0]).Raw; got != pair[1] {
			t.Errorf("%s is %.200s, want %s", pair[0], got, pair[1])
		}
	}
}

func numbers(list gjson.Result) []float64 {
	var all []float64
	for _, v := range list.Array() {
		all = append(all, v.Num)
	}
	return all
}
