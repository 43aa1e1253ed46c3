//go:build lab && linux

package server_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/labtest"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/server"
)

func TestLabLlamaCpp(t *testing.T) {
	spec := newSpec(t, plan.Server{
		Engine:         "llama.cpp",
		Program:        labtest.Path(t, "llama", "bin", "llama-server"),
		Model:          labtest.Path(t, "model", "tiny.gguf"),
		TensorParallel: 2,
		Args:           args("t=1", "parallel=3", "ctx-size=1536", "offline=true", "split-mode=layer"),
	})
	spec.Env = args("HOME=" + spec.Dir)
	s := start(t, spec)
	wantReply(t, s.URL+"/metrics", "", "llamacpp:")
	wantReply(t, s.URL+"/props", "", `"total_slots":3`)
	wantServesAndGoes(t, s, spec.Dir)

	// The default mode needs real GPUs. All that a CPU shows is that the server understands the flag.
	tensor := spec
	tensor.Args = args("offline=true")
	_, err := server.Start(t.Context(), tensor)
	wantError(t, err, "LLAMA_SPLIT_MODE_TENSOR needs")

	spec.Model = "broken.gguf"
	writeProgram(t, spec.Dir, spec.Model, "not a model")
	_, err = server.Start(t.Context(), spec)
	wantError(t, err, "before it was ready", "broken.gguf")
}

func TestLabOllama(t *testing.T) {
	scratch := t.TempDir()
	spec := newSpec(t, plan.Server{
		Engine:  "ollama",
		Program: labtest.Path(t, "ollama", "bin", "ollama"),
		Model:   labtest.Path(t, "model", "tiny.gguf"),
	})
	spec.Env = args("HOME="+spec.Dir, "TMPDIR="+spec.Dir, "OLLAMA_NO_CLOUD=1", "OLLAMA_CONTEXT_LENGTH=512")
	t.Setenv("TMPDIR", scratch)
	s := start(t, spec)
	wantReply(t, s.URL+"/api/ps", "", s.Model) // loaded before any request
	wantServesAndGoes(t, s, spec.Dir)
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func wantServesAndGoes(t *testing.T, s *server.Server, home string) {
	t.Helper()
	wantReply(t, s.URL+"/v1/models", "", `"id":"`+s.Model+`"`)
	wantReply(t, s.URL+"/v1/chat/completions",
		`{"model":"`+s.Model+`","messages":[{"role":"user","content":"hello"}],"max_tokens":5}`,
		`"completion_tokens":5`)
	files, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, file := range files {
		if dir, _ := os.Readlink(file); dir == home {
			appendLine(home+"/pids", filepath.Base(filepath.Dir(file)))
		}
	}
	if err := s.Leftover(); err != nil || len(pids(home)) == 0 || len(running(home)) > 0 {
		t.Errorf("of the processes %v, %v are left: %v", pids(home), running(home), err)
	}
}

func wantReply(t *testing.T, url, body, want string) {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if text, _ := io.ReadAll(resp.Body); !strings.Contains(string(text), want) {
		t.Errorf("%s: want %s in %.2000s", url, want, text)
	}
}
