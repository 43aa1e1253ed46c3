package plan

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

// read takes text for the file dir/p.yaml.
func read(text string) (*Plan, error) {
	documents, err := yamlfile.Parse("dir/p.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return FromFile("dir/p.yaml", documents)
}

func mustRead(t *testing.T, text string) *Plan {
	t.Helper()
	p, err := read(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func cellsOf(text string) ([]Cell, error) {
	p, err := read(text)
	if err != nil {
		return nil, err
	}
	return p.Cells()
}

func mustExpand(t *testing.T, p *Plan) []Cell {
	t.Helper()
	cells, err := p.Cells()
	if err != nil {
		t.Fatal(err)
	}
	return cells
}

func namesOf(cells []Cell) []string {
	var names []string
	for _, c := range cells {
		names = append(names, c.Name)
	}
	return names
}

func onlyCell(t *testing.T, text string) Cell {
	t.Helper()
	cells, err := cellsOf(text)
	if err != nil || len(cells) != 1 {
		t.Fatalf("%s\ngave %d cells: %v", text, len(cells), err)
	}
	return cells[0]
}

// throughJSON returns a value as the schema library reads it from JSON.
func throughJSON(t *testing.T, v any) any {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

// compileSchema returns a function that validates a document against the schema.
func compileSchema(t *testing.T, s any) func(*yaml.Node) error {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("plan", throughJSON(t, s)); err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("plan")
	return func(root *yaml.Node) error {
		v, err := toJSON(root)
		if err != nil {
			return err
		}
		return compiled.Validate(throughJSON(t, v))
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("got  %v\nwant %s", err, want)
	}
}
