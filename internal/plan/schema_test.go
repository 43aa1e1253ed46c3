package plan

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func TestPublishedSchemaIsCurrent(t *testing.T) {
	published, err := os.ReadFile("../../plan.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(throughJSON(t, json.RawMessage(published)), throughJSON(t, Schema())) {
		t.Error("run: go run ./cmd/inferbench plan --schema > plan.schema.json")
	}
}

func TestSchema(t *testing.T) {
	fits := compileSchema(t, Schema())
	for text, want := range map[string]bool{
		"load: [{concurrency: [1, 8]}, {rate: inf, warmup: 10s}]": true,
		"workload: {input_tokens: [4..8, {mean: 9, sd: 2}]}":      true,
		"hosts: {ec2: {ebs: {size_gib: 100}}}":                    true,
		"slo: {ttft_p99: 500ms, error_rate: 1%}":                  true,

		"load: {concurency: 1}":       false,
		"load: {concurrency: 0}":      false,
		"load: {timeout: [1s, 2s]}":   false,
		"hosts: {ec2: {ebs: {a: 1}}}": false,
		"slo: {ttft_median: 500ms}":   false,
	} {
		err := fits(mustRead(t, text).documents[0].root)
		if (err == nil) != want {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestExamplesAreValidAndFitTheSchema(t *testing.T) {
	fits := compileSchema(t, Schema())
	examples, _ := filepath.Glob("../../examples/*.yaml")
	if len(examples) < 3 {
		t.Fatal("the examples are missing")
	}
	for _, path := range examples {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			p := mustRead(t, string(text))
			mustExpand(t, p)
			for _, d := range p.documents {
				if err := fits(d.root); err != nil {
					t.Error(err)
				}
			}
		})
	}
}
