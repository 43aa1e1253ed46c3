package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func names(t *testing.T, text string) string {
	t.Helper()
	cells, err := cellsOf(text)
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, c := range cells {
		all = append(all, c.Name)
	}
	return strings.Join(all, "; ")
}

func TestExpansion(t *testing.T) {
	for text, right := range map[string]string{
		"server: {url: x}\nload: {concurrency: [1, 8, 1]}\nworkload: {input_tokens: [4, {min: 5, max: 6}]}":                               "input_tokens=4 concurrency=1; input_tokens=4 concurrency=8; input_tokens=5..6 concurrency=1; input_tokens=5..6 concurrency=8",
		"server: {url: x}\nworkload: [{input_tokens: 1, output_tokens: 2}, {input_tokens: 3, output_tokens: 4}]":                          "input_tokens=1 output_tokens=2; input_tokens=3 output_tokens=4",
		"server: {command: x, args: {a: [1, 2], b: [true, false], c: {literal: [x, y]}}}\nexclude: [{args: {a: 1, b: true}}]":             "args.a=1 args.b=false; args.a=2 args.b=true; args.a=2 args.b=false",
		"server: {url: x}\nworkload: {extra_body: {stop: [a, b]}}":                                                                        "concurrency=1",
		"server: &s {url: x}\nload: {rate: 1}\n---\nserver: {<<: *s, api: completions}\nload: {rate: [1, 2]}\nexclude: {load: {rate: 1}}": "api=chat rate=1; api=completions rate=2",
		"hosts: [{name: a, usd_per_hour: 1}, {name: b}]\nserver: [{name: s, url: x}, {name: t, url: y}]\nexclude: {host: a, server: t}":   "host=a server=s; host=b server=s; host=b server=t",
	} {
		if got := names(t, text); got != right {
			t.Errorf("%s\ngave %s\nwant %s", text, got, right)
		}
	}
}

func TestFlagOverridesEverySection(t *testing.T) {
	p, _ := read("server: {command: x, args: {a: 1, b: 1}}\nload: [{rate: 1, requests: 5}, {rate: 2}]")
	if err := p.Set(Lookup("requests"), "9"); err != nil {
		t.Fatal(err)
	}
	if err := p.Set(Lookup("args"), "b=[2,3]", "c"); err != nil {
		t.Fatal(err)
	}
	cells, err := p.Cells()
	if err != nil || len(cells) != 4 {
		t.Fatal(cells, err)
	}
	if got := Format(cells[3].Params()); !strings.Contains(got, `"args.a":1,"args.b":3,"args.c":true`) || cells[0].Load.Requests != 9 || cells[3].Load.Requests != 9 {
		t.Error(got)
	}
}

// A released identity must never change: resumes and comparisons rest on it.
func TestIdentity(t *testing.T) {
	cells, err := cellsOf("hosts: {usd_per_hour: 2}\nserver: {url: x, model: m}\nsalt: s\nrepeat: 3\nslo: {ttft_p50: 1s}\nload: {timeout: 1s}")
	if err != nil {
		t.Fatal(err)
	}
	const right = `{"api":"chat","concurrency":1,"duration":"30s","input_tokens":128,"model":"m","output_tokens":128}`
	if got := Format(cells[0].Params()); got != right {
		t.Error(got)
	}
}

func TestStoredPlanHasTheSameCellsAndNoSecret(t *testing.T) {
	p, _ := read("server: {url: 'http://me:hunter2@x/?key=hunter2', headers: {A: '${A}'}}\nworkload: {dataset: rows.jsonl, prompt: '{a}: 1'}")
	before, _ := p.Cells()
	text, _ := p.YAML()
	after, err := cellsOf(string(text))
	if err != nil {
		t.Fatal(err)
	}
	where, _ := filepath.Abs("dir/rows.jsonl")
	if !reflect.DeepEqual(before[0].Params(), after[0].Params()) || after[0].Path(after[0].Workload.Dataset) != where || strings.Contains(fmt.Sprint(string(text), before[0].Flags()), "hunter2") {
		t.Errorf("%s", text)
	}
}

func TestBadPlans(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	var hundred []int
	for i := range 100 {
		hundred = append(hundred, i+1)
	}
	const url = "server: {url: x}\n"
	for text, say := range map[string]string{
		url + "load:\n  concurency: 4":             `dir/p.yaml:3: unknown key "concurency": did you mean concurrency?`,
		url + "Workload: {}":                       `p.yaml:2: unknown key "Workload": did you mean workload?`,
		url + "duration: 1s":                       `p.yaml:2: unknown key "duration" here: it belongs in load`,
		url + "load:\n  rate:\n  - 1\n  - fast":    `p.yaml:5: rate: "fast" is not a rate`,
		url + "load: {rate: []}":                   "p.yaml:2: rate: an empty list",
		url + "load: []":                           "p.yaml:2: load is an empty list",
		url + "load: 4":                            "p.yaml:2: load must be a mapping",
		url + "load: {rate: }":                     "p.yaml:2: rate: has no value",
		url + "repeat: [1, 2]":                     "p.yaml:2: repeat: takes one value",
		url + "seed: 1\nseed: 2":                   "p.yaml:2: seed is given twice",
		url + "version: 2":                         "p.yaml:2: version:",
		url + "load: {search: rate}":               "p.yaml:2: search: needs an SLO",
		url + "exclude: [{concurency: 1}]":         "did you mean concurrency?",
		url + "exclude: [{concurrency: 1}]":        "no cell",
		url + "load: [":                            "p.yaml:2:",
		url + "hosts: [{usd_per_hour: 1}, {}]":     "two different hosts are called local",
		"server: [{url: x}, {url: y}]":             "give each a name",
		"server: {url: x, engine: sim}":            "p.yaml:1: url: is for a server that already runs",
		"server: {engine: vllm}":                   "p.yaml:1: model: missing",
		"server: {command: x, args: {api-key: k}}": "would put a secret on a command line",
		"server: {command: x, env: {HF_TOKEN: k}}": "would put a secret in the results",
		"server: {command: x, tensor_parallel: 0}": "not a number of GPUs",
		"":           "is empty",
		"a: &a [*a]": "p.yaml:1:",
		bomb:         "aliases",
		url + fmt.Sprintf("load: {rate: %[1]s, requests: %[1]s, concurrency: %[1]s}", Format(hundred)): "1000000 cells",
	} {
		if _, err := cellsOf(text); err == nil || !strings.Contains(err.Error(), say) {
			t.Errorf("%.100s\ngave %v\nwant %s", text, err, say)
		}
	}
}

func TestExamplesAreValidAndFitTheSchema(t *testing.T) {
	asJSON := func(v any) any {
		text, _ := json.Marshal(v)
		v, _ = jsonschema.UnmarshalJSON(bytes.NewReader(text))
		return v
	}
	published, _ := os.ReadFile("../../plan.schema.json")
	if !json.Valid(published) || !reflect.DeepEqual(asJSON(json.RawMessage(published)), asJSON(Schema())) {
		t.Error("run: go run ./cmd/inferbench plan --schema > plan.schema.json")
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("plan", asJSON(Schema())); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("plan")
	if schema.Validate(asJSON(map[string]any{"load": map[string]any{"concurency": 1}})) == nil {
		t.Error("the schema allows an unknown key")
	}
	examples, _ := filepath.Glob("../../examples/*.yaml")
	if len(examples) < 3 {
		t.Fatal("the examples are missing")
	}
	for _, path := range examples {
		text, _ := os.ReadFile(path)
		p, err := read(string(text))
		if err == nil {
			_, err = p.Cells()
		}
		if err != nil {
			t.Fatal(path, err)
		}
		for _, d := range p.documents {
			v, _ := toJSON(d.root)
			if err := schema.Validate(asJSON(v)); err != nil {
				t.Error(path, err)
			}
		}
	}
}
