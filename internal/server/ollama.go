package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"regexp"
	"strings"
)

func init() { presets["ollama"] = ollama }

var ollama = preset{program: "ollama", health: "/api/version", configure: configureOllama, ready: loadOllama}

var notInOllamaName = regexp.MustCompile(`[^a-z0-9_.-]+`)

func configureOllama(l *launch) ([]string, error) {
	if len(flags(l.Args)) > 0 {
		return nil, errors.New("args: ollama takes no flags: use env, as in env: {OLLAMA_NUM_PARALLEL: 4}")
	}
	if l.modelIsFolder {
		return nil, fmt.Errorf("model: %s is a folder, and ollama takes a .gguf file or a model's name", l.Model)
	}
	l.set("OLLAMA_HOST", net.JoinHostPort(l.host, l.port))
	l.setDefault("OLLAMA_KEEP_ALIVE", "-1") // or a cell after a pause would time the model's loading
	l.setDefault("OLLAMA_NOPRUNE", "1")     // the models folder may be another Ollama's too

	l.served = l.Model
	if l.modelPath != "" {
		l.served = ollamaName(l.modelStem())
		if l.Image == "" {
			l.set("OLLAMA_MODELS", l.scratch())
		}
	} else {
		l.volumes = append(l.volumes, "inferbench-ollama:/root/.ollama")
	}
	if !strings.Contains(path.Base(l.served), ":") {
		l.served += ":latest" // as it is listed
	}

	// Ollama has no count of GPUs: it can only be told to spread over all that it sees.
	if n := int(l.TensorParallel); n > 0 {
		l.keepGPUs(n)
	}
	if l.devices != nil {
		l.setDefault("OLLAMA_VULKAN", "0") // Through Vulkan it would reach the cards that are hidden from CUDA.
	}
	if l.TensorParallel > 1 {
		l.set("OLLAMA_SCHED_SPREAD", "1")
	}
	return []string{"serve"}, nil
}

// ollamaName makes a name that Ollama accepts out of a file's.
func ollamaName(stem string) string {
	name := notInOllamaName.ReplaceAllString(strings.ToLower(stem), "-")
	name = strings.TrimLeft(name, ".-")
	if name == "" || len(name) > 80 {
		return "model"
	}
	return name
}

// loadOllama brings the model into memory, which Ollama would leave to the first request.
func loadOllama(ctx context.Context, l *launch, c client) error {
	model := map[string]any{"model": l.served, "stream": false}
	if l.modelPath != "" {
		if err := createInOllama(ctx, l, c); err != nil {
			return fmt.Errorf("give %s to ollama: %w", l.Model, err)
		}
	} else if err := pullIfMissing(ctx, c, model); err != nil {
		return fmt.Errorf("pull %s: %w", l.Model, err)
	}
	load := "/api/generate"
	if l.API == "embeddings" {
		load = "/api/embed"
	}
	if _, err := c.post(ctx, load, model); err != nil {
		return fmt.Errorf("load %s: %w", l.Model, err)
	}
	return nil
}

func pullIfMissing(ctx context.Context, c client, model map[string]any) error {
	status, _ := c.post(ctx, "/api/show", model) // any other fault shows when the model is loaded
	if status != http.StatusNotFound {
		return nil
	}
	_, err := c.post(ctx, "/api/pull", model)
	return err
}

// createInOllama uploads a .gguf file, and gives it the name that requests will use.
func createInOllama(ctx context.Context, l *launch, c client) error {
	file, err := os.Open(l.modelPath)
	if err != nil {
		return err
	}
	defer file.Close()
	// Hashing a large model takes minutes. Closing the file interrupts it.
	stop := context.AfterFunc(ctx, func() { file.Close() })
	defer stop()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("sha256:%x", hash.Sum(nil))
	if _, err := c.send(ctx, http.MethodPost, "/api/blobs/"+digest, io.NewSectionReader(file, 0, size)); err != nil {
		return err
	}
	_, err = c.post(ctx, "/api/create", map[string]any{
		"model": l.served, "files": map[string]string{"model.gguf": digest}, "stream": false,
	})
	return err
}
