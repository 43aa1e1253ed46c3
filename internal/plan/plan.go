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
	root      *yaml.Node // a mapping; a node with no line came from a flag, or from another tool's config
	file      string     // where it came from; empty for flags
	dir       string     // what its paths are relative to; empty for the working directory
	converted bool       // from another tool's config
}

// The keys of a document that describe no cell.
const (
	version   = "version"
	exclude   = "exclude"
	pathsFrom = "paths_from"
)

// New returns the plan that flags alone fill in.
func New() *Plan { return &Plan{documents: []*document{newDocument()}} }

func newDocument() *document {
	root := newMapping()
	put(root, version, scalar("1"))
	return &document{root: root}
}

// FromFile returns the plan of a file's documents. Cells checks their keys.
func FromFile(path string, roots []*yaml.Node) (*Plan, error) {
	if len(roots) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	p := &Plan{}
	for _, root := range roots {
		d, err := documentFromFile(path, root)
		if err != nil {
			return nil, err
		}
		p.documents = append(p.documents, d)
	}
	return p, nil
}

func documentFromFile(path string, root *yaml.Node) (*document, error) {
	d := &document{root: root, file: path, dir: filepath.Dir(path)}
	if root.Kind != yaml.MappingNode {
		return nil, d.locate(errorAtNode(root, "a plan is a mapping of keys such as server, workload and load"))
	}
	if v := yamlfile.Get(root, version); v != nil && v.Value != "1" {
		return nil, d.locate(errorAtNode(v, "version: this inferbench reads plans of version 1, not %q", v.Value))
	}
	if err := checkNothingMasked(root); err != nil {
		return nil, d.locate(err)
	}
	if from := yamlfile.Get(root, pathsFrom); from != nil {
		d.dir = Cell{Dir: d.dir}.Path(from.Value)
	}
	if d.dir == "." {
		d.dir = ""
	}
	return d, nil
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
		d, err := documentFromValues(values)
		if err != nil {
			return nil, err
		}
		p.documents = append(p.documents, d)
	}
	return p, nil
}

func documentFromValues(values Values) (*document, error) {
	for name := range values {
		if Lookup(name) == nil {
			return nil, fmt.Errorf("a plan has no key %s", name)
		}
	}
	d := newDocument()
	for _, k := range Keys {
		v, given := values[k.Name]
		if !given {
			continue
		}
		n := new(yaml.Node)
		if err := n.Encode(v); err != nil {
			return nil, fmt.Errorf("%s: %w", k.Name, err)
		}
		clearLines(n)
		section := d.sections(k.Section)[0]
		put(descend(section, k.groups()...), k.word(), n)
	}
	return d, nil
}

// Origin says which file a plan of Of was made from, so that its errors name that and not flags.
func (p *Plan) Origin(file string) {
	for _, d := range p.documents {
		d.file = file
		d.converted = true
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
	case d.converted || e.key.Flag == "":
		return fmt.Errorf("%s: %w", d.file, e)
	case e.key.itemKeys != nil || e.key.Name == mixKey: // The flag's value is JSON, which holds keys.
		return fmt.Errorf("--%s: %s", e.key.Flag, e.problem)
	}
	return fmt.Errorf("--%s: %s", e.key.Flag, spellAsFlags(e.problem))
}
