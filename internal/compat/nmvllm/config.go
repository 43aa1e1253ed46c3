package nmvllm

import (
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A suite is the cells of one or more configs, in their order.
type suite struct {
	file string
	engine
	log   io.Writer
	cells []*cell
}

// read adds the cells of the config at path.
func (s *suite) read(path string) error {
	documents, err := yamlfile.Read(path)
	if err != nil {
		return err
	}
	if len(documents) != 1 || yamlfile.Get(documents[0], "configs") == nil {
		return fmt.Errorf(`%s is not an nm-vllm config, which is {"configs": [...]}`, path)
	}
	list := yamlfile.Get(documents[0], "configs")
	if list.Kind != yaml.SequenceNode || len(list.Content) == 0 {
		return fmt.Errorf("%s:%d: configs: must list at least one entry", path, list.Line)
	}
	for _, n := range list.Content {
		e := &entry{file: path, node: n}
		if err := e.read(s.log); err != nil {
			return err
		}
		total := float64(len(s.cells)) + e.cellCount()
		if total > plan.MaxCells {
			return e.errorf(n, "this entry brings the cells to %.0f, and the limit is %d: shorten its lists",
				total, plan.MaxCells)
		}
		if err := s.expand(e, nil); err != nil {
			return err
		}
	}
	return nil
}

// expand adds a cell for every combination of the entry's remaining axes.
// Chosen holds one value for each axis that is already fixed.
func (s *suite) expand(e *entry, chosen []setting) error {
	if len(chosen) == len(e.axes) {
		c := &cell{entry: e, settings: slices.Clone(chosen), engine: s.engine}
		s.cells = append(s.cells, c)
		return c.check()
	}
	for _, value := range e.axes[len(chosen)] {
		if err := s.expand(e, append(chosen, value)); err != nil {
			return err
		}
	}
	return nil
}
