//go:build lab

package labtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Model is the name under which both engines serve the tiny model. It never
// stops by itself, so every request needs max_tokens.
const Model = "tiny"

// Llama starts llama-server with four slots of 4,096 tokens, and returns its
// URL, without /v1. It stops when the test ends.
func Llama(t testing.TB, extraArgs ...string) string {
	t.Helper()
	port := FreePort(t)
	args := append([]string{
		"--model", Path(t, "model", "tiny.gguf"), "--alias", Model,
		"--host", loopback, "--port", port, "--offline", "--no-ui", "--metrics",
		"--threads", "1", "--parallel", "4", "--ctx-size", "16384", "--cache-ram", "256",
	}, extraArgs...)
	cmd := exec.Command(Path(t, "llama", "bin", "llama-server"), args...)
	cmd.Env = isolatedEnv(t)
	url := "http://" + loopback + ":" + port
	serve(t, cmd, url+"/health")
	return url
}

// Ollama starts ollama with four slots of 4,096 tokens, and returns its URL,
// without /v1. The first request loads the model. It stops when the test ends.
// The variables, such as "OLLAMA_NUM_PARALLEL=1", override the lab's.
func Ollama(t testing.TB, variables ...string) string {
	t.Helper()
	ollama := Path(t, "ollama", "bin", "ollama")
	modelfile := filepath.Join(t.TempDir(), "Modelfile")
	recipe := fmt.Appendf(nil, "FROM \"%s\"\nPARAMETER num_thread 1\n", Path(t, "model", "tiny.gguf"))
	if err := os.WriteFile(modelfile, recipe, 0o600); err != nil {
		t.Fatal(err)
	}

	url := "http://" + loopback + ":" + FreePort(t)
	cmd := exec.Command(ollama, "serve")
	cmd.Env = append(isolatedEnv(t),
		"OLLAMA_HOST="+url, "OLLAMA_NO_CLOUD=1", "OLLAMA_NUM_PARALLEL=4", "OLLAMA_CONTEXT_LENGTH=4096")
	cmd.Env = append(cmd.Env, variables...)
	serve(t, cmd, url+"/v1/models")

	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	create := exec.CommandContext(ctx, ollama, "create", Model, "--file", modelfile)
	create.Env = cmd.Env
	if out, err := create.CombinedOutput(); err != nil {
		t.Fatalf("ollama create: %v\n%s", err, out)
	}
	return url
}

// Whisper starts whisper.cpp's server, which transcribes at /inference, and returns its URL.
// It stops when the test ends.
func Whisper(t testing.TB) string {
	t.Helper()
	port := FreePort(t)
	cmd := exec.Command(Path(t, "whisper", "bin", "whisper-server"),
		"--model", Path(t, "encoders", "whisper.bin"), "--host", loopback, "--port", port, "--threads", "1", "--no-gpu")
	cmd.Env = isolatedEnv(t)
	url := "http://" + loopback + ":" + port
	serve(t, cmd, url+"/health")
	return url
}

// isolatedEnv keeps a contributor's own models and engine settings out of the test.
func isolatedEnv(t testing.TB) []string {
	return []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
}
