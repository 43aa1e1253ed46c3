// Package torchtest is a mock for TorchServe: a launcher that detaches, workers that batch
// from a bounded queue, the management API, token auth and the real log lines.
package torchtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/shell"
)

// Options say how the mock behaves. The zero value answers every request at once.
type Options struct {
	// Values gives the values to log for a metric, by its name in package torchserve. They are used in
	// turn from the model's registration, warm-up included, and round again. Each batch logs
	// PredictionTime, HandlerTime and WorkerThreadTime, and each request QueueTime: as measured, where
	// they are not given. Any other metric is logged only if it is given, and then with each batch.
	Values map[string][]float64
	// Work is how long a batch takes.
	Work time.Duration
	// FailEvery answers every nth prediction, warm-up included, with 503. Those log no metric.
	FailEvery int
	// VaryLength makes the replies differ in length.
	VaryLength bool
	// Refuse refuses to register, with 400 and the message Refusal, an archive whose URL holds this text.
	Refuse string
	// Archive holds the settings that every archive was packed with. Its workers beat those of a registration, and its
	// batch applies where a registration gives none.
	Archive struct{ MinWorkers, BatchSize, MaxBatchDelay int }
	// Unscalable answers a request to scale with 200, and changes nothing.
	Unscalable bool
	// FailLoad makes the workers fail to start, which leaves the model registered.
	FailLoad bool
	// NoModelAPI is a running server without --enable-model-api, and NoWorkflows one built from the last sources.
	NoModelAPI, NoWorkflows bool
	// Silent accepts connections and never answers.
	Silent bool
}

// Refusal is the message of a refused registration.
const Refusal = "Failed to download archive"

const (
	role        = "TORCHTEST_ROLE"
	home        = "TORCHTEST_HOME"
	optionsFile = "options.json"
	callsFile   = "calls"
)

// Main must come first in a TestMain that uses Install. It returns unless this process is the mock.
func Main() {
	if os.Getenv(role) == "" {
		return
	}
	if err := play(os.Getenv(role), os.Args[1:]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Install returns a folder for the PATH, with a torchserve and a docker that runs one.
// The test fails if a server outlives it.
func Install(t testing.TB, o Options) (folder string) {
	t.Helper()
	folder = t.TempDir()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	write := func(name string, content []byte) {
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	options, _ := json.Marshal(o) // plain data
	write(optionsFile, options)
	for _, program := range []string{"torchserve", "docker"} {
		variables := fmt.Sprintf("%s=%s %s=%s", role, program, home, shell.Quote(folder))
		write(program, fmt.Appendf(nil, "#!/bin/sh\n%s exec %s \"$@\"\n", variables, shell.Quote(self)))
	}
	t.Cleanup(func() {
		for _, p := range running(folder) {
			t.Errorf("TorchServe (process %d) was left running", p.Pid)
			_ = p.Kill() // it may have just gone
		}
	})
	return folder
}

// Calls returns what the mocks of a folder were asked, in order, a line each: their command lines
// ("torchserve --start …", "docker run …"), their properties ("property name=value"), and their
// management requests ("POST /models?…", "DELETE /models/benchmark").
func Calls(folder string) []string {
	text, _ := os.ReadFile(filepath.Join(folder, callsFile)) // there may have been none
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// Running returns how many servers of a folder are alive.
func Running(folder string) int { return len(running(folder)) }
