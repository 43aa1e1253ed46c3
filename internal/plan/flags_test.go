package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/yamlfile"
)

func mustSet(t *testing.T, p *Plan, key string, values ...string) {
	t.Helper()
	if err := p.Set(Lookup(key), values...); err != nil {
		t.Fatal(err)
	}
}

func TestFlagOverridesEverySection(t *testing.T) {
	p := mustRead(t, `
server: {command: x, args: {a: 1, b: 1}}
load: [{rate: 1, requests: 5}, {rate: 2}]
---
server: {command: y}`)
	mustSet(t, p, "requests", "9")
	mustSet(t, p, "args", "b=[2,3]", "c")

	var got []string
	for _, c := range mustExpand(t, p) {
		got = append(got, c.Params().Describe([]string{"args.a", "args.b", "args.c", "rate", "requests"}))
	}
	want := []string{
		"args.a=1 args.b=2 args.c=true rate=1 requests=9",
		"args.a=1 args.b=2 args.c=true rate=2 requests=9",
		"args.a=1 args.b=3 args.c=true rate=1 requests=9",
		"args.a=1 args.b=3 args.c=true rate=2 requests=9",
		"args.b=2 args.c=true requests=9",
		"args.b=3 args.c=true requests=9",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestFlagForms(t *testing.T) {
	for _, test := range []struct {
		key  string
		uses []string
		want []string // the key's value in each cell
	}{
		{"concurrency", []string{"1, 8", "64"}, []string{"1", "8", "64"}},
		{"input_tokens", []string{"4..8,9~2"}, []string{"4..8", "9~2"}},
		{"api", []string{"chat,completions"}, []string{"chat", "completions"}},
		{"model", []string{"a,b", "null"}, []string{"a,b", "null"}},
		{"repeat", []string{"2", "3"}, []string{"3"}},
		{"remote_binary", []string{"a,b", "c"}, []string{`["a,b","c"]`}},
		{"extra_body", []string{`{"a": 1, "b": "1"}`, `{"a": [null]}`}, []string{`{"a":[null],"b":"1"}`}},
		{"headers", []string{"A: b:c", "D=e"}, []string{`{"A":"b:c","D":"e"}`}},
		{"slo", []string{"e2e_max=2s, error_rate=5%"}, []string{`{"e2e_max":"2s","error_rate":0.05}`}},
		{"args", []string{"a", "b=[1,x=y]"}, []string{`{"a":true,"b":1}`, `{"a":true,"b":"x=y"}`}},
	} {
		p := mustRead(t, "server: {engine: sim}")
		mustSet(t, p, test.key, test.uses...)
		var got []string
		for _, c := range mustExpand(t, p) {
			v, _ := Lookup(test.key).plain(c.fields(), nil)
			got = append(got, Format(v))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s %q gave %q, want %q", test.key, test.uses, got, test.want)
		}
	}
}

func TestBadFlags(t *testing.T) {
	for _, test := range []struct{ key, use, want string }{
		{"headers", "secret", "--header: a header is 'Name: value'"},
		{"slo", "fast", "--slo: a limit is name=value, such as ttft_p99=500ms"},
		{"extra_body", "{", `--extra-body: not a JSON object such as {"temperature": 0}: unexpected end of JSON input`},
		{"concurrency", "1,,2", `--concurrency: "" is not a whole number from 1 to 1000000`},
		{"repeat", "1,2", `--repeat: "1,2" is not a whole number from 1 to 1000`},
		{"speed", "2", "--speed: needs a trace"},
	} {
		p := mustRead(t, "server: {url: x}")
		err := p.Set(Lookup(test.key), test.use)
		if err == nil {
			_, err = p.Cells()
		}
		wantError(t, err, test.want)
	}
}

func TestAFlagsPathStartsFromTheWorkingDirectory(t *testing.T) {
	p := mustRead(t, "server: {url: x}")
	mustSet(t, p, "dataset", "flags_test.go", "sharegpt")
	here, _ := filepath.Abs("flags_test.go")
	cells := mustExpand(t, p)
	if cells[0].Path(cells[0].Workload.Dataset) != here || cells[1].Workload.Dataset != "sharegpt" {
		t.Errorf("the datasets are %s and %s", cells[0].Workload.Dataset, cells[1].Workload.Dataset)
	}
}

func TestKindsInTheHelp(t *testing.T) {
	for key, want := range map[string]string{
		"stream": "bool", "requests": "int", "speed": "number", "timeout": "duration", "model": "string",
		"api": "string", "dataset": "file", "more_datasets": "file", "input_tokens": "length", "rate": "number",
		"warmup": "count|time", "image_size": "size", "tensor_parallel": "gpus", "copies": "copies",
		"docker_args": "list", "extra_body": "object", "headers": "headers", "args": "name=value", "slo": "limits",
	} {
		if got := Lookup(key).Kind(); got != want {
			t.Errorf("%s is a %s, want %s", key, got, want)
		}
	}
}

func TestACellsFlags(t *testing.T) {
	cell := onlyCell(t, `
server:
  engine: sim
  args: {a: true, b: {literal: [x, y]}}
  stream: false
  headers: {B: hunter2, A: "Bearer ${A}"}
workload: {dataset: d, more_datasets: [e, f], extra_body: {n: 1}}
load: {rate: 0.5, requests: 9}
slo: {e2e_p99: 90s}`)
	cell.Server.URL = "http://127.0.0.1:1" // as a run sets it once the server has started
	const want = `--engine|sim|--args|a=true|--args|b=[{"literal": ["x","y"]}]|--stream=false|` +
		`--header|A: Bearer ${A}|--header|B: ${INFERBENCH_HEADER_B}|--extra-body|{"n":1}|` +
		`--dataset|d|--more-datasets=e|--more-datasets=f|--rate|0.5|--requests|9|--slo|e2e_p99=1m30s`
	if got := strings.Join(cell.Flags(), "|"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAMovedCellsFlagsNameThePlansFiles(t *testing.T) {
	cell := onlyCell(t, "server: {url: x}\nworkload: {dataset: a, more_datasets: [b, '007']}")
	want := cell.Flags()
	for _, f := range cell.Files() {
		f.MoveTo("there/" + *f.Name)
	}
	if got := cell.Flags(); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}

	// A remote host gets the cell as JSON, in which the plan's list loses its type.
	cell.Moved = throughJSON(t, cell.Moved).(map[string]any)
	if got := cell.Flags(); !slices.Equal(got, want) {
		t.Errorf("after JSON, got %q\nwant %q", got, want)
	}
}

func TestAFlagsBinaryIsFoundFromTheWorkingDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("other", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "plan.yaml")
	documents, _ := yamlfile.Parse(file, []byte("server: {url: x}"))
	p, _ := FromFile(file, documents)
	if err := p.Set(Lookup("remote_binary"), "other"); err != nil {
		t.Fatal(err)
	}
	cells, err := p.Cells()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(cells[0].Path(cells[0].RemoteBinary[0])); err != nil {
		t.Error(err)
	}
}
