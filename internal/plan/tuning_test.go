package plan

import (
	"fmt"
	"strings"
	"testing"
)

const tuningSLO = "\nslo: {ttft_p99: 1s}"

func tuningOf(t *testing.T, text string) []Cell {
	t.Helper()
	servers, err := mustRead(t, text).Tuning(Bounds{})
	if err != nil {
		t.Fatal(err)
	}
	return servers
}

func axesOf(c Cell) string {
	var all []string
	for _, a := range c.Tuning.Axes {
		all = append(all, fmt.Sprint(a.Name, a.Texts()))
	}
	return strings.Join(all, " ")
}

func TestATunedSettingIsTheCellThatRunWouldMake(t *testing.T) {
	text := `
server: {engine: vllm, model: a/b, tensor_parallel: [1, 2], args: {n: [8, 16], fixed: 1}, env: {K: [a, b]}}
load: {search: rate}` + tuningSLO
	server := tuningOf(t, text)[0]
	if got := axesOf(server); got != "tensor_parallel[1 2] args.n[8 16] env.K[a b]" {
		t.Errorf("the axes are %s", got)
	}
	for _, want := range mustExpand(t, mustRead(t, text)) {
		setting := Setting{}
		for _, a := range server.Tuning.Axes {
			setting[a.Name] = want.Params().Text(a.Name)
		}
		if got := server.With(setting).Params(); got.ID() != want.Params().ID() {
			t.Errorf("got %v, want %v", got, want.Params())
		}
	}
	if defaults := server.With(nil).Server; len(defaults.Args) != 1 || len(defaults.Env) != 0 {
		t.Errorf("the defaults are %+v", defaults)
	}
}

func TestEnginesAreServersOfOneTuning(t *testing.T) {
	servers := tuningOf(t, `
server:
  - {engine: vllm, model: a/b, args: {n: [1, 2]}}
  - {engine: sglang, model: a/b, args: {n: [1, 2], m: [3, 4]}}
exclude: [{engine: sglang, args: {n: 2}}]`+tuningSLO)
	two := Setting{"args.n": "2", "args.m": "3"}
	if len(servers) != 2 || servers[1].Tuning.Server != "engine=sglang" {
		t.Fatalf("%+v", servers)
	}
	if servers[0].Tuning.Excludes(two) || !servers[1].Tuning.Excludes(two) {
		t.Errorf("%v, %v", servers[0].Tuning.Excluded, servers[1].Tuning.Excluded)
	}
}

func TestBuiltInAxesLeaveOutWhatThePlanFixes(t *testing.T) {
	for engine := range builtInAxes {
		if c := tuningOf(t, "server: {model: m, engine: "+engine+"}"+tuningSLO)[0]; len(c.Tuning.Axes) < 3 {
			t.Errorf("%s has the axes %s", engine, axesOf(c))
		}
	}
	c := tuningOf(t, "server: {model: m, engine: llama.cpp, args: {-np: 4, batch-size: 512}}"+tuningSLO)[0]
	if got := axesOf(c); got != "args.ubatch-size[64 128 256 512]" || !c.Tuning.BuiltIn {
		t.Errorf("the axes are %s", got)
	}
}

func TestWhatCannotBeTuned(t *testing.T) {
	const server = "server: {engine: sim, args: {n: [1, 2]}}\n"
	for text, want := range map[string]string{
		server: "--slo ttft_p99=500ms",
		"server: {url: 'http://127.0.0.1:1'}" + tuningSLO:                           "needs engine, command or image",
		"server: {engine: sim}" + tuningSLO:                                         "nothing to tune",
		server + "workload: {input_tokens: [8, 16]}" + tuningSLO:                    "input_tokens has several values",
		server + "workload: [{mix: [{name: a}]}, {mix: [{name: b}]}]" + tuningSLO:   "mix has several values",
		server + "load: {concurrency: [1, 2]}" + tuningSLO:                          "concurrency has several values",
		server + "slo: {ttft_p99: 1s}\n---\n" + server:                              "has 2 documents",
		"server: {engine: sim, env: {HF_TOKEN: [hunter2, hunter3]}}" + tuningSLO:    "would put a secret",
		"server: {engine: sim, env: {MY_TOKEN: [a, abcdefgh12345678]}}" + tuningSLO: "would put a secret",
		server + "exclude: [{args: {n: [1, 2]}}]\nload: {search: rate}" + tuningSLO: "exclude leaves",
	} {
		if _, err := mustRead(t, text).Tuning(Bounds{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", text, err, want)
		}
	}
}
