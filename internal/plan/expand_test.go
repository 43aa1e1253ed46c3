package plan

import (
	"slices"
	"testing"
	"time"
)

func TestExpansion(t *testing.T) {
	for _, test := range []struct {
		name, plan string
		want       []string
	}{
		{"axes multiply, and a repeated value runs once", `
server: {url: x}
load: {concurrency: [1, 8, 1]}
workload: {input_tokens: [4, {min: 5, max: 6}]}`,
			[]string{
				"input_tokens=4 concurrency=1", "input_tokens=4 concurrency=8",
				"input_tokens=5..6 concurrency=1", "input_tokens=5..6 concurrency=8",
			}},
		{"the server changes more slowly than the seed, wherever it stands in the file", `
seed: [1, 2]
server: {url: x, model: [a, b]}`,
			[]string{"model=a seed=1", "model=a seed=2", "model=b seed=1", "model=b seed=2"}},
		{"in one section, the first key changes most slowly", `
server: {url: x}
load: {requests: [5, 6], concurrency: [1, 2]}`,
			[]string{
				"concurrency=1 requests=5", "concurrency=2 requests=5",
				"concurrency=1 requests=6", "concurrency=2 requests=6",
			}},
		{"a list of sections keeps values paired", `
server: {url: x}
workload: [{input_tokens: 1, output_tokens: 2}, {input_tokens: 3, output_tokens: 4}]`,
			[]string{"input_tokens=1 output_tokens=2", "input_tokens=3 output_tokens=4"}},
		{"each arg is an axis, unless it is literal", `
server: {command: x, args: {a: [1, 2], b: [true, false], c: {literal: [x, y]}}}
exclude: [{args: {a: 1, b: true}}]`,
			[]string{"args.a=1 args.b=false", "args.a=2 args.b=true", "args.a=2 args.b=false"}},
		{"lists by nature are no axes", `
server: {url: x}
workload: {extra_body: {stop: [a, b]}, dataset: a, more_datasets: [b, c]}`,
			[]string{"concurrency=1"}},
		{"documents run in turn, and exclude is its own document's", `
server: &s {url: x}
load: {rate: 1}
---
server: {<<: *s, api: completions}
load: {rate: [1, 2]}
exclude: {load: {rate: 1}}`,
			[]string{"api=chat rate=1", "api=completions rate=2"}},
		{"exclude takes the names of hosts and servers", `
hosts: [{name: a, usd_per_hour: 1}, {name: b}]
server: [{name: s, url: x}, {name: t, url: y}]
exclude: {host: a, server: t}`,
			[]string{"host=a server=s", "host=b server=s", "host=b server=t"}},
		{"a list in exclude gives alternatives", `
server: {url: x}
load: {concurrency: [1, 2, 3, 4]}
exclude: [{concurrency: [1, 3]}]`,
			[]string{"concurrency=2", "concurrency=4"}},
		{"exclude sees the defaults", `
server: {url: x}
workload: [{}, {input_tokens: [7, 8]}]
exclude: [{input_tokens: 128}]`,
			[]string{"input_tokens=7", "input_tokens=8"}},
		{"an excluded combination need not be valid", `
server: {url: x}
load: {rate: [1, inf], arrival: [poisson, even], requests: 5}
exclude: [{rate: inf, arrival: even}]`,
			[]string{"rate=1 arrival=poisson", "rate=1 arrival=even", "rate=inf arrival=poisson"}},
		{"a title names a cell if no other has it", `
{title: alone, server: {url: x}}
---
{title: shared, server: {url: x}, load: {concurrency: [1, 2]}}`,
			[]string{"alone", "concurrency=1 title=shared", "concurrency=2 title=shared"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := namesOf(mustExpand(t, mustRead(t, test.plan)))
			if !slices.Equal(got, test.want) {
				t.Errorf("got  %q\nwant %q", got, test.want)
			}
		})
	}
}

func TestExcludeWaitsForTheNumberOfGPUs(t *testing.T) {
	cell := onlyCell(t, "server: {engine: sim, tensor_parallel: all}\nexclude: [{tensor_parallel: [2, 8]}]")
	want := []Footprint{{TensorParallel: 2}, {TensorParallel: 8}}
	if !slices.Equal(cell.ExcludedAt, want) {
		t.Errorf("got %v", cell.ExcludedAt)
	}
}

func TestFootprintAmong(t *testing.T) {
	for given, want := range map[Footprint]Footprint{
		{AllGPUs, 0}:     {8, 0},
		{2, -mostCopies}: {2, 4},
		{3, -mostCopies}: {3, 2},
		{0, -3}:          {0, 3},
		{2, 9}:           {2, 9},
	} {
		if got := given.Among(8); got != want {
			t.Errorf("%v among 8 GPUs is %v, want %v", given, got, want)
		}
	}
}

func TestTime(t *testing.T) {
	const unknown = time.Duration(-1)
	for text, want := range map[string]time.Duration{
		"load: {}":            30 * time.Second,
		"load: {requests: 5}": unknown,
		"load: {duration: 1m, warmup: 10s}\nrepeat: 3":           210 * time.Second,
		"load: {rate: 2, requests: 20}":                          11 * time.Second,
		"load: {rate: 2, requests: 20, duration: 4s, warmup: 0}": 4 * time.Second,
		"load: {rate: 2, requests: 20}\nworkload: {turns: 2}":    6 * time.Second,
		"load: {search: rate}\nslo: {error_rate: 0}":             unknown,
	} {
		got, known := onlyCell(t, "server: {url: x}\n"+text).Time()
		if !known {
			got = unknown
		}
		if got != want {
			t.Errorf("%s\ngave %v, want %v", text, got, want)
		}
	}
}

func TestOf(t *testing.T) {
	p, err := Of(Values{"engine": "sim", "concurrency": []int{1, 2}, "ec2.instance_type": "g5.xlarge"})
	if err != nil {
		t.Fatal(err)
	}
	cells := mustExpand(t, p)
	if !slices.Equal(namesOf(cells), []string{"concurrency=1", "concurrency=2"}) || cells[0].Host.Name != "g5.xlarge" {
		t.Errorf("%+v", cells)
	}

	_, err = Of(Values{"speling": 1})
	wantError(t, err, "a plan has no key speling")

	p, _ = Of(Values{"url": "x", "requests": 0})
	_, err = p.Cells()
	wantError(t, err, `--requests: "0" is not a whole number of 1 or more`)
	p.Origin("config.json")
	_, err = p.Cells()
	wantError(t, err, `config.json: requests: "0" is not a whole number of 1 or more`)
}
