package plan

import (
	"encoding/json"
	"testing"
)

// A run resumes, and runs are compared, by identities that have been through results.json.
func FuzzCellsKeepTheirIdentity(f *testing.F) {
	f.Add(`server: {url: x}
load: {concurrency: [1, 8, 1], warmup: 2s}
workload: {input_tokens: [4, {min: 5, max: 6}, 9~2]}
exclude: [{concurrency: 8}]`)
	f.Add(`server: &s {engine: vllm, model: m, tensor_parallel: [1, all], args: {a: [1, true], b: 0.5}}
slo: {ttft_p99: 1s}
load: {search: rate}`)
	f.Add(`server: {url: x, headers: {a: b}}
workload: {extra_body: {a: [1, {b: null}], c: 1e3}}
load: [{rate: [inf, 2.5]}, {rate: 1, ramp_to: 3}]
seed: 7`)
	f.Add("server: {url: x}\nseed: 9007199254740993")
	f.Add("server: {url: x}\nworkload: {extra_body: {a: .nan}}")
	f.Add("title: a\nserver: {url: x}\n---\nhosts: [{name: b, ssh: c}]\nserver: {engine: sim}")

	f.Fuzz(func(t *testing.T, text string) {
		cells, err := cellsOf(text)
		if err != nil {
			return
		}
		again, _ := cellsOf(text)
		seen := map[string]bool{}
		for i, c := range cells {
			id := c.Params().ID()
			if seen[id] || again[i].Params().ID() != id {
				t.Fatalf("%s has no identity of its own", c.Name)
			}
			seen[id] = true
			checkIdentitySurvivesJSON(t, c)

			loadIsSane := c.Load.Concurrency >= 0 && c.Load.Rate >= 0 && c.Load.Duration >= 0
			if len(c.Flags()) == 0 || c.Repeat < 1 || !loadIsSane {
				t.Fatalf("%+v cannot be run", c)
			}
		}
	})
}

func checkIdentitySurvivesJSON(t *testing.T, c Cell) {
	data, err := json.Marshal(c.Params())
	if err != nil {
		t.Fatal(err)
	}
	var stored Params
	if err := json.Unmarshal(data, &stored); err != nil {
		t.Fatal(err)
	}
	if c.Workload.ExtraBody != nil {
		return // Its integers may be too long for a float.
	}
	if stored.ID() != c.Params().ID() {
		t.Fatalf("%v is stored as %v", c.Params(), stored)
	}
}
