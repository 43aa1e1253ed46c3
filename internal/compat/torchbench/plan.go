package torchbench

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// flagNames are the tool's own names for our flags.
var flagNames = map[string]string{
	"--model":                  "--url",
	"--body":                   "--input",
	"--content-type":           "--content_type",
	"--docker-args":            "--docker_runtime",
	"--path":                   "--inference_model_url",
	"--torchserve-workers":     "--workers",
	"--torchserve-batch-size":  "--batch_size",
	"--torchserve-batch-delay": "--batch_delay",
}

// document returns the cell as a document of a plan.
func (c *cell) document() plan.Values {
	s := c.settings
	v := plan.Values{
		"engine":                "torchserve",
		"model":                 s["url"],
		"torchserve.properties": s["config_properties"],

		"api":          "raw",
		"path":         s.path(),
		"body":         s["input"],
		"content_type": s["content_type"],

		"concurrency": s.concurrency(),
		"requests":    s.number("requests"),
		"warmup":      s.number("requests") / 10,
		"timeout":     "300s",
	}
	if c.name != "" {
		v["title"] = c.name
	}
	if !s.workflow() {
		v["torchserve.workers"] = s.number("workers")
		v["torchserve.batch_size"] = s.number("batch_size")
		v["torchserve.batch_delay"] = s["batch_delay"] + "ms"
	}
	if c.cpuLauncher {
		v["torchserve.extra_properties"] = cpuLauncherProperties
	}
	if s["exec_env"] == "docker" {
		s.setDocker(v)
	}
	return v
}

var cpuLauncherProperties = []string{"cpu_launcher_enable=true", "cpu_launcher_args=--use_logical_core"}

func (s settings) setDocker(v plan.Values) {
	defaultImage := "pytorch/torchserve:latest"
	args := shellWords(s["docker_runtime"])
	if gpus := strings.Join(shellWords(s["gpus"]), " "); gpus != "" {
		defaultImage += "-gpu"
		args = append(args, "--gpus", gpus)
	}
	v["image"] = cmp.Or(s["image"], defaultImage)
	if args != nil {
		v["docker_args"] = args
	}
	// benchmark-ab.py mounts tmp_dir at /tmp, so a URL below /tmp names a file
	// in tmp_dir. Here only the archive is mounted, so it needs that real path.
	if relative, ok := strings.CutPrefix(s["url"], "file:///tmp/"); ok {
		v["model"] = filepath.Join(s.folder("tmp_dir"), relative)
	}
	if s.on("backend_profiling") {
		v["env"] = map[string]any{"TS_BENCHMARK": "True"}
	}
}

var (
	shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
	quoted    = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
)

// shellWords splits and unquotes text that benchmark-ab.py hands to a shell, and expands nothing.
func shellWords(text string) []string {
	var words []string
	for _, word := range shellWord.FindAllString(text, -1) {
		words = append(words, quoted.ReplaceAllString(word, "$1$2"))
	}
	return words
}

func (s *suite) plan() (*plan.Plan, error) {
	documents := make([]plan.Values, len(s.cells))
	for i, c := range s.cells {
		documents[i] = c.document()
	}
	p, err := plan.Of(documents...)
	if err != nil {
		return nil, err
	}
	p.Origin(s.file)
	_, err = p.Cells()
	return p, err
}
