package plan

import (
	"slices"
	"testing"
)

// A released identity must never change: resumes and comparisons rest on it.
func TestIdentityLeavesOutSettings(t *testing.T) {
	params := onlyCell(t, `
hosts: {usd_per_hour: 2}
server: {url: x, model: m}
salt: s
repeat: 3
slo: {ttft_p50: 1s}
load: {timeout: 1s}`).Params()
	const want = `{"api":"chat","concurrency":1,"duration":"30s","input_tokens":128,"model":"m","output_tokens":128}`
	if got := Format(params); got != want {
		t.Error(got)
	}
	if got := params.ID(); got != "ec7ea3e2f01b" { // the start of the SHA-256 of that text
		t.Error(got)
	}
}

// These also show the defaults that depend on other keys.
func TestParams(t *testing.T) {
	const lengths = "input_tokens=128 output_tokens=128"
	for _, test := range []struct{ plan, want string }{
		{
			"server: {url: x, stream: true}\nload: {rate: 2, arrival: poisson}\nseed: 0",
			"api=chat " + lengths + " rate=2 duration=30s",
		},
		{
			"server: {url: x}\nload: {offline: true}",
			"api=chat stream=false " + lengths + " rate=inf requests=1000 offline=true",
		},
		{
			"server: {url: x}\nload: {search: rate, rate: 5}\nslo: {ttft_p99: 1s, error_rate: 5%}",
			"api=chat " + lengths + " duration=30s search=rate slo=error_rate=0.05,ttft_p99=1s",
		},
		{
			"server: {url: x}\nworkload: {images: synthetic}",
			"api=chat " + lengths + " images=synthetic concurrency=1 requests=100",
		},
		{
			"server: {url: x}\nworkload: {trace: t.jsonl}",
			"api=chat trace=t.jsonl",
		},
		{
			"hosts: {ssh: {address: box, port: 2}}\nserver: {engine: sim, args: {b: 1, a: x}, env: {E: true}}\n" +
				"workload: {dataset: d}",
			"host=box engine=sim args.a=x args.b=1 env.E=true api=chat dataset=d concurrency=1 duration=30s",
		},
		{
			"server: {engine: torchserve, model: m.mar, torchserve: {workers: 2}}\nworkload: {body: b}",
			"model=m.mar engine=torchserve api=raw stream=false torchserve.workers=2 body=b concurrency=1 duration=30s",
		},
	} {
		params := onlyCell(t, test.plan).Params()
		if got := params.Describe(params.Names()); got != test.want {
			t.Errorf("%s\ngave %s\nwant %s", test.plan, got, test.want)
		}
	}
}

func TestAProbeKeepsItsLoad(t *testing.T) {
	cell := onlyCell(t, "server: {url: x}\nload: {search: rate, rate: 5}\nslo: {ttft_p99: 1s}")
	cell.Probe = 3
	params := cell.Params()
	if params["probe"] != 3 || params["rate"] != 5.0 {
		t.Error(params)
	}
	if slices.Contains(cell.Flags(), "--search") {
		t.Errorf("a probe's flags are %q", cell.Flags())
	}
}

func TestTextGivesTheDefaultsThatApply(t *testing.T) {
	closed, open := Params{"concurrency": 1}, Params{"rate": 0.5}
	got := []string{closed.Text("turns"), closed.Text("arrival"), open.Text("arrival"), open.Text("rate")}
	if !slices.Equal(got, []string{"1", "", "poisson", "0.5"}) {
		t.Errorf("%q", got)
	}
}

func TestVarying(t *testing.T) {
	a := Params{"model": "m", "concurrency": 1, "turns": 1}
	b := Params{"model": "n", "concurrency": 1, "args.x": true}
	if got := Varying([]Params{a, b}); !slices.Equal(got, []string{"model", "args.x"}) {
		t.Errorf("two cells are told apart by %q", got)
	}
	if got := Varying([]Params{a}); !slices.Equal(got, []string{"concurrency"}) {
		t.Errorf("one cell is named by %q", got)
	}
}
