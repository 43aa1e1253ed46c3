package plan

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

// No key of Cell is a list of structs, so these tests describe a cell of their own.
type mixedCell struct {
	Workload struct {
		Turns int     `key:"turns" default:"1" min:"1"`
		Mix   []class `key:"mix"`
	} `key:"workload"`
}

type class struct {
	Name   string  `key:"name"`
	Weight float64 `key:"weight" default:"1" min:"0.001" max:"1000"`
	// A class takes every key of a workload.
	Workload
	Headers Headers `key:"headers" is:"setting"`
	SLO     SLO     `key:"slo" is:"setting"`
	Retry   retry   `key:"retry"`
	Skills  []tool  `key:"skills"`
}

type retry struct {
	Group
	After time.Duration `key:"after" default:"1s"`
}

type tool struct {
	Schema string `key:"schema" is:"path" file:"upload"`
	URL    string `key:"url" is:"setting,address"`
}

var mixedKeys = keysOf(reflect.TypeFor[mixedCell](), place{})

const twoClasses = `workload:
  turns: [1, 2]
  mix:
    - name: chat
      weight: 70
      dataset: chat.jsonl
      more_datasets: [more.jsonl]
      slo: {ttft_p99: 300ms}
    - name: rag
      input_tokens: 10..20
      headers: {A: hunter2, B: "${B}"}
      retry: {after: 2s}
      skills: [{schema: tool.json, url: "http://me:hunter2@tools"}]
`

func (c *mixedCell) fields() reflect.Value { return reflect.ValueOf(c).Elem() }

func expandMixed(d *document) ([]mixedCell, error) {
	variants, err := reader{keys: mixedKeys}.section(d.root, "workload")
	if err != nil {
		return nil, d.locate(err)
	}
	var cells []mixedCell
	for chosen := range (parsed{sections: [][]variant{variants}}).combinations() {
		var cell mixedCell
		mixedKeys.setDefaults(cell.fields())
		for _, c := range chosen {
			c.apply(cell.fields())
		}
		cells = append(cells, cell)
	}
	return cells, nil
}

func mustExpandMixed(t *testing.T, p *Plan) []mixedCell {
	t.Helper()
	cells, err := expandMixed(p.documents[0])
	if err != nil {
		t.Fatal(err)
	}
	return cells
}

func TestStructListIsNoAxisAndItsItemsHaveDefaults(t *testing.T) {
	cells := mustExpandMixed(t, mustRead(t, twoClasses))
	if len(cells) != 2 || len(cells[1].Workload.Mix) != 2 {
		t.Fatalf("%+v", cells)
	}
	chat, rag := cells[1].Workload.Mix[0], cells[1].Workload.Mix[1]
	if chat.Weight != 70 || chat.Dataset != "chat.jsonl" || chat.SLO.String() != "ttft_p99=300ms" || chat.Retry.Given {
		t.Errorf("chat is %+v", chat)
	}
	if rag.Weight != 1 || !rag.IgnoreEOS || rag.InputTokens != (Length{Min: 10, Max: 20}) {
		t.Errorf("rag is %+v", rag)
	}
	if !rag.Retry.Given || rag.Retry.After != 2*time.Second || rag.Skills[0].Schema != "tool.json" {
		t.Errorf("rag has %+v and %+v", rag.Retry, rag.Skills)
	}
}

func TestStructListErrors(t *testing.T) {
	for item, want := range map[string]string{
		"weight: heavy":        `dir/p.yaml:5: mix: weight: "heavy" is not a number from 0.001 to 1000`,
		"wieght: 1":            `dir/p.yaml:5: mix: unknown key "wieght": did you mean weight?`,
		"after: 1s":            `dir/p.yaml:5: mix: unknown key "after" here: it belongs in retry`,
		"name: c":              `dir/p.yaml:4: mix: name is given twice`,
		"weight: [1, 2]":       `dir/p.yaml:5: mix: weight: takes one value: nothing in an item of a list is an axis`,
		"retry: 3":             `dir/p.yaml:5: mix: retry must be a mapping of keys to values`,
		"skills: [x]":          `dir/p.yaml:5: mix: skills: must be a list of mappings`,
		"skills: [{schema: }]": `dir/p.yaml:5: mix: skills: schema: has no value`,
	} {
		p := mustRead(t, "workload:\n  mix:\n  - name: a\n  - name: b\n    "+item)
		if _, err := expandMixed(p.documents[0]); fmt.Sprint(err) != want {
			t.Errorf("%s\ngave %v\nwant %s", item, err, want)
		}
	}
}

func TestStructListIdentityLeavesOutDefaultsAndSettings(t *testing.T) {
	cell := mustExpandMixed(t, mustRead(t, twoClasses))[0]
	const want = `{"mix":[{"dataset":"chat.jsonl","more_datasets":["more.jsonl"],"name":"chat","weight":70},` +
		`{"input_tokens":"10..20","name":"rag","retry.after":"2s","skills":[{"schema":"tool.json"}]}]}`
	if got := Format(mixedKeys.params(cell.fields(), nil)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestStructListFiles(t *testing.T) {
	original := mustExpandMixed(t, mustRead(t, twoClasses))[0]
	id := mixedKeys.params(original.fields(), nil).ID()

	cell := original
	var moved map[string]any
	files := mixedKeys.files(cell.fields(), &moved, false)
	want := []string{
		"workload/mix.dataset=chat.jsonl upload required input",
		"workload/mix.more_datasets=more.jsonl upload required input",
		"workload/mix.skills.schema=tool.json upload required",
	}
	if got := describeFiles(files); !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}

	for _, f := range files {
		f.MoveTo("there")
	}
	mix := cell.Workload.Mix
	if mix[0].Dataset != "there" || mix[0].MoreDatasets[0] != "there" || mix[1].Skills[0].Schema != "there" {
		t.Errorf("not every file moved: %+v", mix)
	}
	if mixedKeys.params(cell.fields(), moved).ID() != id {
		t.Errorf("moving changed the identity: %v", moved)
	}
	if mixedKeys.params(original.fields(), nil).ID() != id {
		t.Errorf("moving changed a copy of the cell: %+v", original)
	}
}

func TestStructListIsStoredWithItsFolderAndWithoutSecrets(t *testing.T) {
	text, err := yaml.Marshal(mustRead(t, twoClasses).documents[0].stored(mixedKeys, secretRefs{}))
	if err != nil {
		t.Fatal(err)
	}
	dir, _ := filepath.Abs("dir")
	for _, want := range []string{`{A: '${INFERBENCH_HEADER_A}', B: '${B}'}`, `@tools"`, "paths_from: " + dir} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%s is not in\n%s", want, text)
		}
	}
}

func TestStructListAsFlags(t *testing.T) {
	cell := mustExpandMixed(t, mustRead(t, twoClasses))[0]
	const (
		chat = `{"dataset":"chat.jsonl","more_datasets":["more.jsonl"],"name":"chat",` +
			`"slo":{"ttft_p99":"300ms"},"weight":70}`
		rag = `{"headers":{"A":"${INFERBENCH_HEADER_A}","B":"${B}"},"input_tokens":"10..20","name":"rag",` +
			`"retry":{"after":"2s"},"skills":[{"schema":"tool.json",` +
			`"url":"http://${INFERBENCH_URL_USER}:${INFERBENCH_URL_PASSWORD}@tools"}]}`
	)
	if got := mixedKeys.flags(cell.fields(), nil); !slices.Equal(got, []string{"--mix", chat, "--mix", rag}) {
		t.Fatalf("got %q", got)
	}

	p, mix := New(), mixedKeys.spelt("mix")
	if err := p.Set(mix, chat, rag); err != nil {
		t.Fatal(err)
	}
	again := mustExpandMixed(t, p)[0]
	if !reflect.DeepEqual(mixedKeys.params(again.fields(), nil), mixedKeys.params(cell.fields(), nil)) {
		t.Errorf("the flags make another cell: %+v", again)
	}

	if err := p.Set(mix, `{"weight": 0}`); err != nil {
		t.Fatal(err)
	}
	_, err := expandMixed(p.documents[0])
	if fmt.Sprint(err) != `--mix: weight: "0" is not a number from 0.001 to 1000` {
		t.Error(err)
	}
}

func TestStructListSchema(t *testing.T) {
	fits := compileSchema(t, mixedKeys.mappingSchema("workload", nil, true))
	for text, want := range map[string]bool{
		"{turns: [1, 2], mix: [{weight: 2, input_tokens: 4..8, retry: {after: 1s}, skills: [{schema: s}]}]}": true,

		"mix: {name: a}":            true,
		"mix: [{wieght: 2}]":        false,
		"mix: [{weight: 0}]":        false,
		"mix: [{weight: [1, 2]}]":   false,
		"mix: [[{weight: 1}]]":      false,
		"mix: [{skills: [{x: 1}]}]": false,
	} {
		if err := fits(mustRead(t, text).documents[0].root); (err == nil) != want {
			t.Errorf("%s: %v", text, err)
		}
	}
}
