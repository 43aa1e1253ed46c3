package nmvllm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/argparse"
)

// GHATool is 'inferbench as nm-vllm-gha'.
var GHATool = compat.Tool{
	Name: ghaName, Short: ghaShort, Main: export,
	Example: "-i out --bigger-is-better-metrics-output-file-path bigger.json" +
		" --smaller-is-better-metrics-output-file-path smaller.json" +
		" --observation-metrics-output-file-path observed.json",
}

const (
	ghaName  = "nm-vllm-gha"
	ghaShort = "nm-vllm's export of result files for github-action-benchmark"
)

// An exportFile is the output for one type of metric.
type exportFile struct {
	metricType string
	flag       string
	path       string // empty where the flag was not given
	records    []any
}

func export(_ context.Context, args []string, env compat.Env) error {
	outputs := []*exportFile{
		{metricType: biggerIsBetter, flag: "bigger-is-better-metrics-output-file-path"},
		{metricType: smallerIsBetter, flag: "smaller-is-better-metrics-output-file-path"},
		{metricType: observation, flag: "observation-metrics-output-file-path"},
	}
	p := argparse.New(ghaName, "A drop-in for "+ghaShort+".")
	dir := p.StringP("input-directory", "i", "", "the `folder` of result files")
	for _, output := range outputs {
		p.StringVar(&output.path, output.flag, "", "the `file` for metrics of the type "+output.metricType)
	}
	if err := readFlags(p, args, env.Out, "input-directory"); err != nil {
		return err
	}
	isOutput, err := outputPaths(outputs)
	if err != nil {
		return err
	}
	if len(isOutput) == 0 {
		return p.Misuse(errors.New("name at least one output file"))
	}

	inputs, err := resultFiles(*dir, isOutput)
	if err != nil {
		return err
	}
	for _, path := range inputs {
		if err := collect(path, outputs); err != nil {
			return err
		}
	}
	for _, output := range outputs {
		if err := output.write(); err != nil {
			return err
		}
	}
	return nil
}

// outputPaths returns the set of the outputs' absolute paths. It refuses one that is named twice.
func outputPaths(outputs []*exportFile) (map[string]bool, error) {
	paths := map[string]bool{}
	for _, output := range outputs {
		if output.path == "" {
			continue
		}
		path := absolute(output.path)
		if paths[path] {
			return nil, fmt.Errorf("%s is named for two types of metric", output.path)
		}
		paths[path] = true
	}
	return paths, nil
}

// resultFiles lists the JSON files in dir, other than the export's own outputs.
func resultFiles(dir string, isOutput map[string]bool) ([]string, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		if filepath.Ext(path) == ".json" && !isOutput[absolute(path)] {
			paths = append(paths, path)
		}
	}
	if paths == nil {
		return nil, fmt.Errorf("%s holds no result file", dir)
	}
	return paths, nil
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

// write writes nothing for a type that was not asked for, or has no metrics.
func (f *exportFile) write() error {
	if f.path == "" || f.records == nil {
		return nil
	}
	dirErr := os.MkdirAll(filepath.Dir(f.path), 0o777)
	writeErr := os.WriteFile(f.path, []byte(dumps(f.records, 4)), 0o666)
	return errors.Join(dirErr, writeErr)
}

// collect adds each metric of a result file to the output for its type.
func collect(path string, outputs []*exportFile) error {
	result, err := readJSON(path)
	if err != nil {
		return err
	}
	metrics := result.Get("metrics")
	if !metrics.IsObject() {
		return fmt.Errorf("%s has no metrics: only the second, nested version of the result file can be exported", path)
	}
	// A chart is named by its metric and by these fields.
	chart := slices.Concat(
		pick(result, "description", "gpu_description"),
		pick(result.Get("benchmarking_context"), "vllm_version", "python_version", "torch_version"),
	)
	details := pick(result,
		"description", "benchmarking_context", "gpu_description",
		"script_name", "script_args", "date", "model", "dataset",
	)
	extra := dumps(details, 2)

	for key, metric := range metrics.ForEach {
		i := slices.IndexFunc(outputs, func(f *exportFile) bool { return f.metricType == metric.Get("type").Str })
		if i < 0 {
			return fmt.Errorf("%s: metrics.%s: the type must be %s, %s or %s",
				path, key.Str, biggerIsBetter, smallerIsBetter, observation)
		}
		value := metric.Get("value")
		if value.Raw == "null" {
			continue // The metric had no sample.
		}
		if value.Type != gjson.Number {
			return fmt.Errorf("%s: metrics.%s: the value is not a number", path, key.Str)
		}
		name := append(object{{"name", key.Str}}, chart...)
		outputs[i].records = append(outputs[i].records, object{
			{"name", dumps(name, 0)},
			{"unit", loads(metric.Get("unit"))},
			{"value", loads(value)},
			{"extra", extra},
		})
	}
	return nil
}

// pick returns those keys of a JSON object. A key that it lacks is null:
// the earliest result files of the second version do not have them all.
func pick(from gjson.Result, keys ...string) object {
	var picked object
	for _, key := range keys {
		picked = append(picked, field{key, loads(from.Get(key))})
	}
	return picked
}
