package torchbench

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// These are the keys that a mode in a model file can have.
var (
	// listKeys must each list at least one value.
	listKeys = []string{"batch_size", "processors", "workers"}
	// settingKeys reach the mode's cells as they are.
	settingKeys = []string{"url", "batch_delay", "requests", "concurrency", "input", "handler_profiling"}
	// unusedKeys are common in model files, but auto_benchmark.py does nothing with them.
	unusedKeys = []string{"benchmark_engine", "exec_env", "backend_profiling", "retry_attempts", "timeout_ms"}
)

// IsModelFile reports whether a document is a file that suites list, which is not a plan by itself.
func IsModelFile(root *yaml.Node) bool {
	for _, modes := range yamlfile.Pairs(root) {
		for _, keys := range yamlfile.Pairs(modes) {
			if yamlfile.Get(keys, "processors") != nil && yamlfile.Get(keys, "batch_size") != nil {
				return true
			}
		}
	}
	return false
}

// readModelFile adds a model file's cells to byName, where each replaces any earlier cell of the same name.
func (s *suite) readModelFile(file string, byName map[string]*cell) error {
	const shape = "a model file maps each model to its modes, and each mode to keys such as url and batch_size"
	root, err := readMapping(file, shape)
	if err != nil {
		return err
	}
	found := false
	for model, modes := range yamlfile.Pairs(root) {
		if modes.Kind != yaml.MappingNode {
			return errorAt(file, model, shape)
		}
		for mode, keys := range yamlfile.Pairs(modes) {
			if keys.Kind != yaml.MappingNode {
				return errorAt(file, mode, shape)
			}
			group := mode.Value + "_" + model.Value
			if !fitsFolderName(group) {
				return errorAt(file, mode, "%.100q cannot be part of a folder's name", group)
			}
			cells, err := s.expand(file, group, keys, plan.MaxCells-len(byName))
			if err != nil {
				return err
			}
			for _, c := range cells {
				if earlier, ok := byName[c.name]; ok && !maps.Equal(earlier.settings, c.settings) {
					fmt.Fprintln(s.log, errorAt(file, mode, "%s replaces an earlier cell of that name", c.name))
				}
				byName[c.name] = c
				found = true
			}
		}
	}
	if !found {
		return fmt.Errorf("%s has no cell for the hardware %s: see its processors", file, s.processor())
	}
	return nil
}

// fitsFolderName reports whether a group can start the name of a cell's folder.
func fitsFolderName(group string) bool {
	hidden := strings.HasPrefix(group, ".")
	hasBadCharacter := strings.ContainsAny(group, `/\`) || strings.ContainsFunc(group, unicode.IsControl)
	return len(group) <= 200 && !hidden && !hasBadCharacter
}

// expand returns one mode's cells, which are none if it is for other hardware. It refuses more than maxCells.
func (s *suite) expand(file, group string, keys *yaml.Node, maxCells int) ([]*cell, error) {
	base, lists, err := s.readMode(file, keys)
	if err != nil {
		return nil, err
	}
	for _, name := range listKeys {
		if len(lists[name]) == 0 {
			return nil, errorAt(file, keys, "%s: %s must list at least one value", group, name)
		}
	}
	if !slices.ContainsFunc(lists["processors"], s.runsOn) {
		return nil, nil
	}
	if len(lists["batch_size"])*len(lists["workers"]) > maxCells {
		return nil, errorAt(file, keys, "%s brings the cells over the limit of %d: shorten its lists",
			group, plan.MaxCells)
	}
	var cells []*cell
	for _, size := range lists["batch_size"] {
		for _, workers := range lists["workers"] {
			c := &cell{settings: maps.Clone(base), group: group, cpuLauncher: s.hardware == "cpu"}
			if err := c.setFrom(file, "batch_size", size); err != nil {
				return nil, err
			}
			if err := c.setFrom(file, "workers", workers); err != nil {
				return nil, err
			}
			c.name = cellName(group, c.settings["workers"], c.settings["batch_size"])
			cells = append(cells, c)
		}
	}
	return cells, nil
}

func cellName(group, workers, batchSize string) string {
	return group + "_w" + workers + "_b" + batchSize
}

// readMode returns the settings that a mode's cells share, and the values of its listKeys without any nulls.
func (s *suite) readMode(file string, keys *yaml.Node) (settings, map[string][]*yaml.Node, error) {
	base := defaults()
	base["config_properties"] = suiteProperties
	lists := map[string][]*yaml.Node{}
	for key, value := range yamlfile.Pairs(keys) {
		switch {
		case slices.Contains(listKeys, key.Value):
			lists[key.Value] = slices.DeleteFunc(slices.Clone(yamlfile.Items(value)), yamlfile.IsNull)
		case slices.Contains(settingKeys, key.Value):
			if err := base.setFrom(file, key.Value, value); err != nil {
				return nil, nil, err
			}
		case !slices.Contains(unusedKeys, key.Value):
			fmt.Fprintln(s.log, errorAt(file, key, "ignoring %.100q, as auto_benchmark.py does", key.Value))
		}
	}
	return base, lists, nil
}

// runsOn reports whether an item of a mode's processors is the suite's hardware. In an item such
// as {gpus: all}, the value is ignored: only Docker takes it, and a suite's cells are local.
func (s *suite) runsOn(processor *yaml.Node) bool {
	if processor.Value == s.processor() {
		return true
	}
	return s.hardware == "gpu" && yamlfile.Get(processor, "gpus") != nil
}
