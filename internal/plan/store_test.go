package plan

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func mustStore(t *testing.T, p *Plan) string {
	t.Helper()
	text, err := p.YAML()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestStoredPlanHasItsFlagsAndNoAliases(t *testing.T) {
	p := mustRead(t, "server: &s {url: x} # a comment\n---\nserver: {<<: *s, api: completions}")
	mustSet(t, p, "concurrency", "1,8")
	const want = `server: {url: 'http://x'}
load:
  concurrency: [1, 8]
---
server: {api: completions, url: 'http://x'}
load:
  concurrency: [1, 8]
`
	if got := mustStore(t, p); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestStoredPlanHasTheSameCells(t *testing.T) {
	p := mustRead(t, `
server: {url: x, headers: {A: '${A}'}}
workload: {dataset: rows.jsonl, prompt: '{a}: 1'}
load: [{rate: [0.5, inf], requests: 4}, {warmup: 1s}]
exclude: [{rate: 0.5}]`)
	mustSet(t, p, "model", "null", "007")
	mustSet(t, p, "extra_body", `{"a": "true", "b": 12345678901234567890}`)
	before := mustExpand(t, p)
	after := mustExpand(t, mustRead(t, mustStore(t, p)))
	if len(before) != 4 || len(after) != 4 {
		t.Fatalf("%d cells became %d", len(before), len(after))
	}
	dataset, _ := filepath.Abs("dir/rows.jsonl")
	for i, c := range after {
		if !reflect.DeepEqual(c.Params(), before[i].Params()) {
			t.Errorf("%v became %v", before[i].Params(), c.Params())
		}
		if got := c.Path(c.Workload.Dataset); got != dataset {
			t.Errorf("the dataset is at %s", got)
		}
	}
}

func TestStoredPlanNamesItsFolderOnlyIfThatMatters(t *testing.T) {
	for text, want := range map[string]bool{
		"server: {url: x, model: m}":                              false,
		"server: {command: x}":                                    true,
		"server: {url: x}\npricing: p":                            true,
		"server: {url: x}\nworkload: [{}, {trace: t}]":            true,
		"server: {url: x}\nhosts: {ssh: {address: a, config: c}}": true,

		"server: {url: x}\nhosts: {ssh: {address: a}}":            false,
		"server: {url: x}\nhosts: {ssh: {address: a}, setup: s}":  true,
		"server: {url: x}\nhosts: {ssh: {address: a}, upload: u}": true,
		"server: {url: x}\nremote_binary: b":                      true,
	} {
		if got := strings.Contains(mustStore(t, mustRead(t, text)), "paths_from: "); got != want {
			t.Errorf("%s: paths_from is there: %v", text, got)
		}
	}
}

func TestNoSecretIsStored(t *testing.T) {
	t.Setenv("MY_KEY", "hunter23")
	p := mustRead(t, `
server:
  - {name: a, url: 'http://me:hunter2@x/v1?key=hunter2'}
  - {name: b, url: 'y?api-version=1', path: 'p?key=hunter2+2', headers: {B: hunter2, Accept: a, C: Bearer hunter23}}`)
	stored := mustStore(t, p)
	const want = `server:
  - {name: a, url: 'http://${INFERBENCH_URL_USER}:${INFERBENCH_URL_PASSWORD}@x/v1?key=${INFERBENCH_QUERY_KEY}'}
  - {name: b, url: 'http://y?api-version=1', path: 'p?key=${INFERBENCH_QUERY_KEY_2}', ` +
		`headers: {B: '${INFERBENCH_HEADER_B}', Accept: a, C: 'Bearer ${MY_KEY}'}}
`
	if stored != want {
		t.Errorf("got\n%swant\n%s", stored, want)
	}
	if again := mustRead(t, stored); len(mustExpand(t, again)) != 2 || mustStore(t, again) != stored {
		t.Errorf("the stored plan is stored as\n%s", mustStore(t, again))
	}

	cells := mustExpand(t, p)
	if !strings.Contains(cells[0].Server.URL, "hunter2") || cells[1].Server.Headers["B"] != "hunter2" {
		t.Error("storing the plan took the secrets from its cells")
	}
	for _, c := range cells {
		shown := strings.Join(c.Flags(), " ") + Format(c.Params()) + c.Name
		if strings.Contains(shown, "hunter2") {
			t.Error(shown)
		}
	}
}
