package torchbench

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// These are where auto_benchmark.py looks, relative to the working directory.
const (
	modelsDir       = "benchmarks/models_config"
	suiteProperties = "benchmarks/config.properties"
)

var suiteKeys = []string{"ts_version", "models", "hardware", "metrics_cmd", "report_cmd"}

// A suite is a file of auto_benchmark.py, with its model files expanded.
type suite struct {
	file     string
	root     *yaml.Node
	hardware string
	cells    []*cell // in the order that they run
	log      io.Writer
}

// A cell is one run of benchmark-ab.py. Only those of a suite have names.
type cell struct {
	settings
	name, group string
	// cpuLauncher turns on TorchServe's pinning of workers to cores.
	cpuLauncher bool
}

func errorAt(file string, n *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", file, n.Line, fmt.Sprintf(format, args...))
}

func readSuite(path string, log io.Writer) (*suite, error) {
	root, err := readMapping(path, "a suite is one mapping, with keys such as models and hardware")
	if err != nil {
		return nil, err
	}
	s := &suite{file: path, root: root, hardware: "cpu", log: log}
	if err := s.readKeys(); err != nil {
		return nil, err
	}
	if s.processor() != s.hardware {
		fmt.Fprintf(log, "%s: the hardware %.100q is only a label: the cells are those for cpu\n", path, s.hardware)
	}

	models := yamlfile.Get(root, "models")
	if yamlfile.IsNull(models) || len(yamlfile.Items(models)) == 0 {
		return nil, fmt.Errorf("%s: models: must list at least one model file", path)
	}
	byName := map[string]*cell{}
	for _, n := range yamlfile.Items(models) {
		file, err := s.findModelFile(n)
		if err != nil {
			return nil, err
		}
		if err := s.readModelFile(file, byName); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		s.cells = append(s.cells, byName[name])
	}
	return s, nil
}

// readKeys reads the suite's hardware, and warns of any key that is unknown.
func (s *suite) readKeys() error {
	for key, value := range yamlfile.Pairs(s.root) {
		if !slices.Contains(suiteKeys, key.Value) {
			fmt.Fprintln(s.log, errorAt(s.file, key, "ignoring %.100q, which is no key of a suite", key.Value))
		}
		if key.Value != "hardware" {
			continue
		}
		if value.Kind != yaml.ScalarNode {
			return errorAt(s.file, value, "hardware: must be one word, such as cpu or gpu")
		}
		if !yamlfile.IsNull(value) {
			s.hardware = cmp.Or(value.Value, "cpu")
		}
	}
	return nil
}

// processor returns the kind of cell that the suite's hardware runs.
func (s *suite) processor() string {
	if slices.Contains([]string{"gpu", "neuron", "neuronx"}, s.hardware) {
		return s.hardware
	}
	return "cpu"
}

// findModelFile returns the path of a model file that the suite lists.
// It also looks beside the suite, so that a suite can be read outside its checkout.
func (s *suite) findModelFile(n *yaml.Node) (string, error) {
	name := n.Value
	if n.Kind != yaml.ScalarNode || name == "" {
		return "", errorAt(s.file, n, "models: must list the names of files")
	}
	dir := filepath.Dir(s.file)
	places := []string{
		filepath.Join(modelsDir, name),
		filepath.Join(dir, filepath.Base(modelsDir), name),
		filepath.Join(dir, name),
	}
	if filepath.IsAbs(name) {
		places = []string{name, filepath.Join(dir, filepath.Base(name))}
	}
	for _, place := range places {
		if _, err := os.Stat(place); err != nil {
			continue
		}
		if filepath.IsAbs(name) && place != name {
			fmt.Fprintln(s.log, errorAt(s.file, n, "there is no %s: reading %s", name, place))
		}
		return place, nil
	}
	return "", errorAt(s.file, n, "models: there is no %s", strings.Join(slices.Compact(places), " or "))
}
