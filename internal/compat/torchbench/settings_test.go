package torchbench

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/compat"
)

var silent = compat.Env{Out: io.Discard, Log: io.Discard}

// inFolder moves the test to a new folder with these files.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	WriteFiles(t, ".", files)
}

// WriteFiles writes files below dir. It is exported for the tests in torchbench_test.
func WriteFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}

func TestAFlagBeatsTheConfigAndThatThePlan(t *testing.T) {
	inFolder(t, map[string]string{"c.json": `{
		"requests": "50", "concurrency": 7.0, "handler_profiling": true, "gpus": 2, "workers": null, "other": []
	}`})
	s, err := readSettings(strings.Fields("-c 3 resnet152_batch --config c.json"), new(runOptions), silent)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"concurrency": "3", "requests": "50", "batch_size": "4", "url": modelZoo + "resnet-152-batch.mar",
		"batch_delay": "200", "workers": "1", "handler_profiling": "true", "gpus": "2",
	} {
		if s[name] != want {
			t.Errorf("%s is %q, want %q", name, s[name], want)
		}
	}
}

func TestEveryShortForm(t *testing.T) {
	args := "-u a.war -e DOCKER -g all -di image -dr -bs -c2 -r 030 -bs=4 -bd 0 -w 6 -i in -ic a/b " +
		"-bp yes -hp True -gg 1 -cp p -imu x/y --quiet -rl r -td t -bb Locust"
	s, err := readSettings(strings.Fields(args), new(runOptions), silent)
	if err != nil {
		t.Fatal(err)
	}
	const values = "a.war docker all image -bs 2 30 4 0 6 in a/b true true true p x/y r t locust"
	for i, want := range strings.Fields(values) {
		if name := options[i].name; s[name] != want {
			t.Errorf("%s is %q, want %q", name, s[name], want)
		}
	}

	s["docker_runtime"] = `--runtime=nvidia -v "/my models":/m`
	s["image"] = ""
	v := (&cell{settings: s}).document()
	wantArgs := []string{"--runtime=nvidia", "-v", "/my models:/m", "--gpus", "all"}
	if !reflect.DeepEqual(v["docker_args"], wantArgs) || v["image"] != "pytorch/torchserve:latest-gpu" {
		t.Errorf("the image is %v, with the args %q", v["image"], v["docker_args"])
	}
	if v["path"] != "/wfpredict/benchmark" || v["warmup"] != 3 || v["env"] == nil {
		t.Errorf("the plan is %v", v)
	}
}

func TestBadSettings(t *testing.T) {
	inFolder(t, map[string]string{"list.json": "[1]", "bad.json": "{\n\"workers\": 1.5}"})
	for args, want := range map[string]string{
		"sook":               `"sook" is no test plan: those are bert_batch`,
		"soak soak":          "follows no flag",
		"--nope 1":           "unknown flag",
		"-r":                 "needs an argument",
		"-r 0":               `--requests: "0" is not a whole number from 1`,
		"-gg maybe":          "neither true nor false",
		"-bb wrk":            "neither ab nor locust",
		"--config list.json": "one JSON object",
		"--config bad.json":  "bad.json:2: workers",
		"--config none.json": "none.json",
	} {
		_, err := readSettings(strings.Fields(args), new(runOptions), silent)
		wantError(t, err, want)
	}
}

const models = `
net:
  eager: &usual
    url: file:///net.mar
    batch_size: [2, 16]
    workers: [1, 4]
    processors: [cpu, {gpus: all}]
    content_type: text/plain
  chip: {<<: *usual, batch_size: [1], processors: [neuron]}
`

func TestASuiteExpandsInStringOrder(t *testing.T) {
	const eager = "eager_net_w1_b16 eager_net_w1_b2 eager_net_w4_b16 eager_net_w4_b2"
	for hardware, want := range map[string]string{
		"":         eager,
		"gpu":      eager,
		"graviton": eager,
		"neuron":   "chip_net_w1_b1 chip_net_w4_b1",
	} {
		inFolder(t, map[string]string{
			"s.yaml":              "models: [a.yaml, b.yaml]\nhardware: " + hardware,
			modelsDir + "/a.yaml": models,
			"b.yaml":              strings.Replace(models, "net.mar", "later.mar", 1),
		})
		p, err := Config.Read(t.Context(), compat.File{Path: "s.yaml", Log: io.Discard})
		if err != nil {
			t.Fatal(err)
		}
		cells, _ := p.Cells()
		var names []string
		for _, c := range cells {
			names = append(names, c.Name)
			pinned := c.Server.TorchServe.ExtraProperties != nil
			if pinned != (hardware == "") {
				t.Errorf("on %q, %s has its workers pinned: %v", hardware, c.Name, pinned)
			}
			if c.Server.Model != "file:///later.mar" || c.Workload.ContentType != "application/jpg" {
				t.Errorf("on %q, %s is %v", hardware, c.Name, c.Params())
			}
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("on %q: got %s, want %s", hardware, got, want)
		}
	}
}

func TestBadSuites(t *testing.T) {
	for _, c := range []struct{ suite, models, want string }{
		{"models: [m.yaml]\nhardware: neuronx", models, "m.yaml has no cell for the hardware neuronx"},
		{"models: [none.yaml]", "", "s.yaml:1: models: there is no " + filepath.Join(modelsDir, "none.yaml")},
		{"models: []", "", "at least one model file"},
		{"models: [m.yaml]", "net: {eager: {batch_size: [1], processors: [cpu]}}", "workers must list"},
		{"models: [m.yaml]", strings.Replace(models, "16", "many", 1), `m.yaml:5: batch_size: "many"`},
		{"models: [m.yaml]", strings.Replace(models, "net:", "../../net:", 1), "cannot be part of a folder's name"},
		{"models: [m.yaml]", "net: [1]", "maps each model to its modes"},
	} {
		inFolder(t, map[string]string{"s.yaml": c.suite, "m.yaml": c.models})
		_, err := readSuite("s.yaml", io.Discard)
		wantError(t, err, c.want)
	}
}

func TestVersionsAndCommands(t *testing.T) {
	inFolder(t, map[string]string{"m.yaml": models, "s.yaml": `
models: [m.yaml]
hardware: &hardware "big; box"
metrics_cmd: [cmd: put it, --namespace: [nightly_, *hardware], --region: $REGION]
report_cmd: [cmd: cp -r, source: /from/*, dest: ["s3://${BUCKET}", today(), *hardware]]
`, "release.yaml": "models: [m.yaml]\nts_version: {release: 0.10}"})
	now := time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)
	wantVersion := func(file string, installed bool, want string) *suite {
		t.Helper()
		s, err := readSuite(file, io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := s.version(installed, now); got != want {
			t.Errorf("%s: got %q and %v, want %q", file, got, err, want)
		}
		return s
	}
	wantVersion("s.yaml", false, "torchserve-nightly==2025.2.28")
	wantVersion("s.yaml", true, "unknown")
	wantVersion("release.yaml", true, "torchserve==0.10")
	WriteFiles(t, ".", map[string]string{versionFile: "0.12.0\n"})
	wantVersion("release.yaml", false, "torchserve==0.10")
	s := wantVersion("s.yaml", true, "0.12.0")
	for key, want := range map[string]string{
		"metrics_cmd": `put it --namespace 'nightly_big; box' --region $REGION`,
		"report_cmd":  `cp -r /from/* s3://"${BUCKET}"'/2025-3-1/big; box''/it'\''s $(x)'`,
	} {
		if got, err := s.command(key, "it's $(x)", now); got != want {
			t.Errorf("%s: got %s and %v, want %s", key, got, err, want)
		}
	}
}
