package plan

import (
	"fmt"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A Plan is one or more documents, whose lists are axes.
type Plan struct{ documents []*document }

type document struct {
	root *yaml.Node // a mapping; a node with no line came from a flag, or from another tool's config
	file string     // where it came from; empty for flags
	dir  string     // what its paths are relative to; empty for the working directory
	made bool       // from another tool's config
}

// The keys of a document that describe no cell.
const (
	version   = "version"
	exclude   = "exclude"
	pathsFrom = "paths_from"
)

// New returns the plan that flags alone fill in.
func New() *Plan {
	root := newMapping()
	put(root, version, scalar("1"))
	return &Plan{documents: []*document{{root: root}}}
}

// FromFile returns the plan of a file's documents. Cells checks their keys.
func FromFile(path string, roots []*yaml.Node) (*Plan, error) {
	p := &Plan{}
	for _, root := range roots {
		if root.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("%s:%d: a plan is a mapping of keys such as server, workload and load", path, root.Line)
		}
		if v := yamlfile.Get(root, version); v != nil && v.Value != "1" {
			return nil, fmt.Errorf("%s:%d: version: this inferbench reads plans of version 1, not %q", path, v.Line, v.Value)
		}
		d := &document{root: root, file: path, dir: filepath.Dir(path)}
		if from := yamlfile.Get(root, pathsFrom); from != nil {
			d.dir = Cell{Dir: d.dir}.Path(from.Value)
		}
		if d.dir == "." {
			d.dir = ""
		}
		p.documents = append(p.documents, d)
	}
	if p.documents == nil {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return p, nil
}

// Path returns where a file that the cell names is.
func (c Cell) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.Dir, name)
}

// Values are keys by name, whatever their section, with what a plan file would give them. A slice is an axis.
type Values map[string]any

// Of returns the plan of those documents, for readers of other tools' flags and files.
// Its paths are relative to the working directory.
func Of(documents ...Values) (*Plan, error) {
	p := &Plan{}
	for _, values := range documents {
		d := New().documents[0]
		for name := range values {
			if Lookup(name) == nil {
				return nil, fmt.Errorf("a plan has no key %s", name)
			}
		}
		for _, k := range Keys {
			if v, given := values[k.Name]; given {
				n := new(yaml.Node)
				if err := n.Encode(v); err != nil {
					return nil, fmt.Errorf("%s: %w", k.Name, err)
				}
				clearLines(n)
				mapping := descend(d.sections(k.Section)[0], k.groups()...)
				put(mapping, k.word(), n)
			}
		}
		p.documents = append(p.documents, d)
	}
	return p, nil
}

// Origin says which file a plan of Of was made from, so that its errors name that and not flags.
func (p *Plan) Origin(file string) {
	for _, d := range p.documents {
		d.file, d.made = file, true
	}
}

// sections returns the mappings that a section's keys stand in, adding the section if it is missing.
func (d *document) sections(name string) []*yaml.Node {
	if name == "" {
		return []*yaml.Node{d.root}
	}
	return yamlfile.Items(descend(d.root, name))
}

// locate says where a problem came from: a line of the file, another tool's config, or a flag.
func (d *document) locate(e *parseError) error {
	switch {
	case e.node.Line > 0 || e.key == nil:
		return fmt.Errorf("%s:%d: %w", d.file, e.node.Line, e)
	case d.made || e.key.Flag == "":
		return fmt.Errorf("%s: %w", d.file, e)
	}
	return fmt.Errorf("--%s: %s", e.key.Flag, e.problem)
}
