//go:build linux || darwin

package torchserve_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/torchserve/torchtest"
)

const managed = "engine: torchserve, model: m.mar"

func onRunning(s torchtest.Server, model string) string {
	return fmt.Sprintf("url: '%s', model: %s, torchserve: {management_url: '%s', key_file: %s}",
		s.URL, model, s.ManagementURL, s.KeyFile)
}

func TestTheCellsSettingsBeatTheArchives(t *testing.T) {
	var o torchtest.Options
	o.Archive.MinWorkers = 2
	o.Archive.BatchSize = 8
	folder := torchtest.Install(t, o)
	command(t, folder, managed+", torchserve: {workers: [1, 3]}", few).Wait().Want(0,
		"would have had 2 workers, batch size 8", "measured with 1 workers, batch size 1", "measured with 3 workers")
	wantCalls(t, folder, "POST /models?initial_workers=1", "DELETE", "POST /models?batch_size=1",
		"PUT /models/benchmark?max_worker=1&min_worker=1", "PUT /models/benchmark?max_worker=3&min_worker=3")

	asPacked := command(t, folder, managed+", torchserve: {workers: 2, batch_size: 8, batch_delay: 1ms}", few).Wait()
	if c := asPacked.Results().Cells[0]; c.HasWarning("settings_overridden") {
		t.Errorf("%+v", c.Warnings)
	}

	o.Unscalable = true
	s := torchtest.Serve(t, o)
	command(t, "", onRunning(s, "m.mar"), few).Wait().Want(1, "has 2 workers", "could not be given 1 workers")
	wantCalls(t, s.Folder, "PUT", "DELETE /models/benchmark")
}

func TestNothingOpensTheServerToTheNetwork(t *testing.T) {
	open := "enable_envvars_config=true\ngrpc_inference_address=0.0.0.0\ngrpc_management_address=0.0.0.0\n"
	properties := clitest.File(t, "config.properties", open)
	folder := torchtest.Install(t, torchtest.Options{})
	command(t, folder, managed, few).With("TS_CONFIG_FILE="+properties).Wait().Want(2, "torchserve.properties")
	command(t, folder, managed+", torchserve: {properties: "+properties+"}", few).
		With("TS_CONFIG_FILE="+properties, "TS_METRICS_ADDRESS=http://0.0.0.0:8082").Wait().Want(0)
	if calls := strings.Join(torchtest.Calls(folder), "\n"); strings.Contains(calls, "0.0.0.0") {
		t.Error(calls)
	}
	wantCalls(t, folder, "grpc_inference_address=127.0.0.1", "grpc_management_address=127.0.0.1")
}

func TestALongTemporaryFolder(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("x", 70))
	if err := os.Mkdir(long, 0o700); err != nil {
		t.Fatal(err)
	}
	command(t, torchtest.Install(t, torchtest.Options{}), managed, few).With("TMPDIR=" + long).Wait().Want(0)
}

func TestAFailedRegistrationBlocksNoLaterRun(t *testing.T) {
	s := torchtest.Serve(t, torchtest.Options{FailLoad: true})
	for range 2 {
		command(t, "", onRunning(s, "m.mar"), few).Wait().Want(1, "Failed to start workers")
	}
}

func TestRefusalsHaveTheirRemedies(t *testing.T) {
	s := torchtest.Serve(t, torchtest.Options{NoModelAPI: true})
	command(t, "", onRunning(s, "m.mar"), few).Wait().Want(1, "--enable-model-api")
	s = torchtest.Serve(t, torchtest.Options{NoWorkflows: true})
	command(t, "", onRunning(s, "w.war"), few).Wait().Want(1, "0.12.0")
	s = torchtest.Serve(t, torchtest.Options{FailEvery: 1})
	command(t, "", onRunning(s, "m.mar"), few).Wait().Want(1, "handler failed, which is no overload")
}

func TestAWorkflowsNodesComeWithIt(t *testing.T) {
	var war bytes.Buffer
	archive := zip.NewWriter(&war)
	spec := "models:\n  min-workers: 1\n  a: {url: %s}\n  b: {url: 'https://example.com/b.mar'}\n"
	err := archive.AddFS(fstest.MapFS{
		"WAR-INF/MANIFEST.json": {Data: []byte(`{"workflow": {"specFile": "spec.yaml"}}`)},
		"spec.yaml":             {Data: fmt.Appendf(nil, spec, "a.mar")},
	})
	if err != nil || archive.Close() != nil {
		t.Fatal(err)
	}
	file := clitest.File(t, "flow.war", war.String())
	folder := torchtest.Install(t, torchtest.Options{})
	server := "engine: torchserve, model: " + file
	command(t, folder, server, few).Wait().Want(2, "needs a.mar, which is not beside")

	if err := os.WriteFile(filepath.Join(filepath.Dir(file), "a.mar"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, image := range []string{"", ", image: pytorch/torchserve"} {
		command(t, folder, server+image, few).Wait().Want(0, "workflow_pooled")
	}
}
