//go:build lab

package labtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var variable = regexp.MustCompile(`^[A-Z_]+=`)

// VLLM starts vLLM's real server with the worker of lab/vllm_lab.py, and returns its URL, without /v1. It serves
// VLLMModel under the name Model, and stops when the test ends. A start takes 30 to 50 s, so let subtests share one.
//
// An option such as "LAB_EOS_REPEATS=100" sets a variable. Any other is a word of the command line.
func VLLM(t testing.TB, options ...string) string {
	t.Helper()
	port := FreePort(t)
	cmd := exec.Command(vllmProgram(t),
		"serve", VLLMModel(t), "--served-model-name", Model, "--host", loopback, "--port", port)
	cmd.Env = append(isolatedEnv(t), "TMPDIR="+socketDir(t))
	for _, option := range options {
		if variable.MatchString(option) {
			cmd.Env = append(cmd.Env, option)
		} else {
			cmd.Args = append(cmd.Args, option)
		}
	}
	url := "http://" + loopback + ":" + port
	serve(t, cmd, url+"/health")
	return url
}

// VLLMModel returns the folder of a model without weights, which has Qwen3's tokenizer and chat template.
func VLLMModel(t testing.TB) string {
	t.Helper()
	return Path(t, "vllm", "lab", "text")
}

// ManagedVLLM lets the rest of the test start the lab's vLLM with `--engine vllm`, and returns what to give as --model.
// The variables, such as "LAB_STEP_MS=5", reach the server. The test cannot be parallel.
func ManagedVLLM(t testing.TB, variables ...string) (model string) {
	t.Helper()
	t.Setenv("PATH", filepath.Dir(vllmProgram(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("TMPDIR", socketDir(t))
	for _, v := range variables {
		name, value, _ := strings.Cut(v, "=")
		t.Setenv(name, value)
	}
	return VLLMModel(t)
}

func vllmProgram(t testing.TB) string {
	t.Helper()
	Path(t, "vllm", "lab", ".installed")
	return Path(t, "vllm", "lab", "bin", "vllm")
}

// socketDir returns a folder for the sockets that vLLM leaves behind. A test's own is too long for a socket's name.
func socketDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "vllm")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
