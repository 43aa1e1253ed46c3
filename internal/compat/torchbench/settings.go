package torchbench

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

const modelZoo = "https://torchserve.pytorch.org/mar_files/"

// settings are those of one benchmark-ab.py run, by their flags' names. Each has passed its option's check.
type settings map[string]string

// An option is a flag of benchmark-ab.py, and a key of its JSON config.
type option struct {
	name, short, defaultValue string
	// check refuses a bad value, and returns a good one in its canonical spelling. A nil check accepts any text.
	check func(string) (string, error)
	help  string
}

var options = []option{
	{"url", "u", modelZoo + "resnet-18.mar", notEmpty, "the model's archive; a .war is a workflow"},
	{"exec_env", "e", "local", oneOf("local", "docker"), "local or docker"},
	{"gpus", "g", "", nil, "the container's GPUs, as docker run --gpus takes them"},
	{"image", "di", "", nil, "the Docker image (default pytorch/torchserve:latest, or latest-gpu with --gpus)"},
	{"docker_runtime", "dr", "", nil, "more arguments for docker run"},
	{"concurrency", "c", "10", atLeast(1), "requests kept in flight"},
	{"requests", "r", "100", atLeast(1), "measured requests, after a tenth as many to warm up"},
	{"batch_size", "bs", "1", atLeast(1), "the most requests in a batch"},
	{"batch_delay", "bd", "200", atLeast(0), "how many ms a batch waits to fill"},
	{"workers", "w", "1", atLeast(1), "the model's workers"},
	{"input", "i", "../examples/image_classifier/kitten.jpg", notEmpty, "the file to post"},
	{"content_type", "ic", "application/jpg", notEmpty, "its content type"},
	{"backend_profiling", "bp", "false", boolean, "set TS_BENCHMARK in the container: true or false"},
	{"handler_profiling", "hp", "false", boolean, "report the handler's three stages: true or false"},
	{"generate_graphs", "gg", "false", boolean, "draw the two plots: true or false"},
	{"config_properties", "cp", "config.properties", notEmpty, "the server's properties file, which is only read"},
	{"inference_model_url", "imu", "predictions/benchmark", notEmpty, "the path to post to"},
	{"report_location", "rl", "", nil, "the report goes in benchmark/ below this folder (default: the OS temp folder)"},
	{"tmp_dir", "td", "", nil, "the other files go in benchmark/ below this folder (default: the OS temp folder)"},
	{"benchmark_backend", "bb", "ab", oneOf("ab", "locust"), "whose label and result.txt to write: ab or locust"},
}

var testPlans = map[string]settings{
	"custom":            {},
	"workflow_nmt":      {},
	"soak":              {"requests": "100000", "concurrency": "10"},
	"vgg11_1000r_10c":   {"url": modelZoo + "vgg11.mar", "requests": "1000", "concurrency": "10"},
	"vgg11_10000r_100c": {"url": modelZoo + "vgg11.mar", "requests": "10000", "concurrency": "100"},
	"resnet152_batch": {
		"url": modelZoo + "resnet-152-batch.mar", "requests": "1000", "concurrency": "10", "batch_size": "4",
	},
	"resnet152_batch_docker": {
		"url": modelZoo + "resnet-152-batch.mar", "requests": "1000", "concurrency": "10", "batch_size": "4",
		"exec_env": "docker",
	},
	"bert_batch": {
		"url": modelZoo + "BERTSeqClassification.mar", "requests": "1000", "concurrency": "10", "batch_size": "4",
		"input": "../examples/Huggingface_Transformers/Seq_classification_artifacts/sample_text.txt",
	},
}

func testPlanNames() string { return strings.Join(slices.Sorted(maps.Keys(testPlans)), ", ") }

func defaults() settings {
	s := settings{}
	for _, o := range options {
		s[o.name] = o.defaultValue
	}
	return s
}

// findOption returns the option of that name, or nil.
func findOption(name string) *option {
	for i := range options {
		if options[i].name == name {
			return &options[i]
		}
	}
	return nil
}

func (s settings) set(name, text string) error {
	check := findOption(name).check
	if check == nil {
		s[name] = text
		return nil
	}
	value, err := check(text)
	if err != nil {
		return fmt.Errorf("%s: %.100q %w", name, text, err)
	}
	s[name] = value
	return nil
}

// setFrom takes a value from a config or a model file. Null leaves the setting as it is.
func (s settings) setFrom(file, name string, n *yaml.Node) error {
	if n.Kind != yaml.ScalarNode {
		return errorAt(file, n, "%s: must be one value", name)
	}
	if yamlfile.IsNull(n) {
		return nil
	}
	if err := s.set(name, n.Value); err != nil {
		return fmt.Errorf("%s:%d: %w", file, n.Line, err)
	}
	return nil
}

func (s settings) number(name string) int {
	n, _ := strconv.Atoi(s[name])
	return n
}

func (s settings) on(name string) bool { return s[name] == "true" }
func (s settings) locust() bool        { return s["benchmark_backend"] == "locust" }
func (s settings) workflow() bool      { return plan.Server{Model: s["url"]}.Workflow() }

// folder returns a setting that names a folder, or the OS temp folder where it is empty.
func (s settings) folder(name string) string { return cmp.Or(s[name], os.TempDir()) }

// concurrency is the number of requests that can really be in flight.
func (s settings) concurrency() int { return min(s.number("concurrency"), s.number("requests")) }

// path is where requests go, below the inference address.
func (s settings) path() string {
	if s.workflow() {
		return "/wfpredict/" + plan.TorchServeName
	}
	return "/" + strings.TrimPrefix(s["inference_model_url"], "/")
}

func (s settings) checkFile(name string) error {
	info, err := os.Stat(s[name])
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if info.IsDir() {
		return fmt.Errorf("%s: %s is a folder", name, s[name])
	}
	return nil
}

func notEmpty(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("is empty")
	}
	return text, nil
}

func oneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		word := strings.ToLower(strings.TrimSpace(text))
		if slices.Contains(words, word) {
			return word, nil
		}
		return "", errors.New("is neither " + strings.Join(words, " nor "))
	}
}

func atLeast(least float64) func(string) (string, error) {
	return func(text string) (string, error) {
		digits := strings.ReplaceAll(strings.TrimSpace(text), "_", "")
		v, err := strconv.ParseFloat(digits, 64)
		inRange := v >= least && v < 1<<31 // This is false for NaN too.
		if err != nil || !inRange || v != float64(int(v)) {
			return "", fmt.Errorf("is not a whole number from %v", least)
		}
		return strconv.Itoa(int(v)), nil
	}
}

// boolean takes the words that Python's click does.
func boolean(text string) (string, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "1", "true", "t", "yes", "y", "on":
		return "true", nil
	case "0", "false", "f", "no", "n", "off":
		return "false", nil
	}
	return "", errors.New("is neither true nor false")
}
