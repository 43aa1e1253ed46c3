package nmvllm_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/nmvllm"
	"github.com/inferbench/inferbench/internal/plan"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// config writes a config file. The first entry's keys are on line 2, and its script_args on line 3.
func config(t *testing.T, entries ...string) string {
	return clitest.File(t, "config.json", "{\"configs\": [\n"+strings.Join(entries, ",\n")+"]}")
}

func entry(script, keys, args string) string {
	const layout = `	{"description": "Café", "script_name": "benchmark_%s", %s,
	"script_args": {%s}}`
	return fmt.Sprintf(layout, script, keys, args)
}

const (
	oneModel = `"models": ["org/m"], "max_model_lens": [4096]`
	dense    = oneModel + `, "sparsity": []`
	lengths  = `"num-input-tokens": [16], "num-output-tokens": [4]`
	onePair  = lengths + `, "nr-qps-pair_": ["4,inf"]`
)

func cells(t *testing.T, entries ...string) []plan.Cell {
	t.Helper()
	p, err := nmvllm.Config.Read(t.Context(), compat.File{Path: config(t, entries...), Log: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	all, err := p.Cells()
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// wantParams checks params against a list of name=value, in which an empty value means that there is none.
func wantParams(t *testing.T, params plan.Params, want string) {
	t.Helper()
	for _, pair := range strings.Fields(want) {
		name, value, _ := strings.Cut(pair, "=")
		if params.Text(name) != value {
			t.Errorf("%s is %q, want %q, in %v", name, params.Text(name), value, params)
		}
	}
}

func TestEachCellHasItsOwnValues(t *testing.T) {
	keys := `"models": ["org/a", "org/b"], "sparsity": ["s1", "s2"], "max_model_lens": [1024, 4096, 1024],
		"use_all_available_gpus": ""`
	args := `"num-prompts": [5, 10], "trust-remote-code": [], "request-rate_": [0.5, "inf"], "dataset": ["sharegpt"]`
	all := cells(t, entry("serving", keys, args))
	if len(all) != 32 {
		t.Fatalf("%d cells", len(all))
	}
	// There are five axes of two values, outermost first, so each bit of a cell's index picks a value of one axis.
	axes := [][2]string{
		{"model=org/a", "model=org/b"},
		{"args.sparsity=s1", "args.sparsity=s2"},
		{"args.max-model-len=1024 max_total_tokens=1008", "args.max-model-len=4096 max_total_tokens=2048"},
		{"requests=5 sample_space=10", "requests=10 sample_space=20"},
		{"rate=0.5", "rate=inf"},
	}
	for i, c := range all {
		for depth, axis := range axes {
			bit := len(axes) - 1 - depth
			wantParams(t, c.Params(), axis[(i>>bit)&1])
		}
		wantParams(t, c.Params(), `engine=vllm api=completions tensor_parallel=all args.trust-remote-code=true
			dataset=sharegpt max_input_tokens=2048`)
	}
	if want := "a len=1024 tp=all sparsity=s1 sharegpt prompts=5 rate=0.5"; all[0].Name != want {
		t.Errorf("the first cell is %q, want %q", all[0].Name, want)
	}
}

func TestThroughputArgs(t *testing.T) {
	args := `"dataset": ["sharegpt"], "output-len": [7], "n": [2], "q": ["awq"], "sparsity": ["s"], "dtype": ["half"],
		"enforce-eager": [""], "tensor-parallel-size": [2], "max-model-len": [512], "num-warmup-prompts": [0]`
	all := cells(t, entry("throughput", oneModel, args))
	wantParams(t, all[0].Params(), `offline=true stream=false requests=1000 warmup=0 output_tokens=7 tensor_parallel=2
		extra_body={"n":2,"temperature":1,"top_p":1}
		args.quantization=awq args.sparsity=s args.dtype=half args.enforce-eager=true args.max-model-len=512`)
}

func TestRunningServer(t *testing.T) {
	all := cells(t, entry("serving", dense, onePair+`, "backend": ["tgi"], "base-url": ["http://127.0.0.1:1"]`))
	wantParams(t, all[0].Params(), "api=tgi engine= args.max-model-len=")
}

func TestRepeatedEntriesStayApart(t *testing.T) {
	same := entry("serving", dense, onePair)
	all := cells(t, same, same)
	if len(all) != 2 || all[1].Name != all[0].Name+" #2" {
		t.Errorf("the cells are %v", all)
	}
}

func TestBadConfigs(t *testing.T) {
	many := strings.Join(slices.Repeat([]string{"1"}, 400), ",")
	tests := []struct {
		want  string // the line's number, and the start of the message
		entry string
	}{
		{`1: configs: must list`, ``},
		{`2: an entry must be an object`, `7`},
		{`2: script_name: "benchmark_latency"`, entry("latency", dense, onePair)},
		{`2: this entry has no sparsity`, entry("serving", oneModel, onePair)},
		{`2: models: must be a list`, entry("throughput", `"models": "m", "max_model_lens": [1]`, ``)},
		{`2: max_model_lens: needs at least one`, entry("throughput", `"models": ["m"], "max_model_lens": []`, ``)},
		{
			`2: use_all_available_gpus: cannot go with`,
			entry("serving", dense+`, "tensor_parallel_size": 2, "use_all_available_gpus": ""`, onePair),
		},
		{
			`2: use_all_available_gpus: nm-vllm takes`,
			entry("serving", dense+`, "use_all_available_gpus": false`, onePair),
		},
		{`2: tensor_parallel_size: "0" is not`, entry("serving", dense+`, "tensor_parallel_size": 0`, onePair)},
		{`2: this entry's script_args needs nr-qps`, entry("serving", dense, lengths+`, "num-prompts_": [1]`)},
		{`2: this entry's script_args needs a dataset`, entry("throughput", oneModel, `"input-len": [1]`)},
		{
			`2: this entry brings the cells to 160000`,
			entry("throughput", oneModel, `"input-len": [`+many+`], "output-len": [`+many+`]`),
		},
		{`3: seed: must be a list`, entry("serving", dense, onePair+`, "seed": 1`)},
		{`3: seed: needs at least one value`, entry("serving", dense, onePair+`, "seed": []`)},
		{`3: nr-qps-pair_: "50,0" is not`, entry("serving", dense, lengths+`, "nr-qps-pair_": ["50,0"]`)},
		{`3: request-rate_: "nan" is not`, entry("serving", dense, `"request-rate_": ["nan"]`)},
		{`3: script_args: nr-qps-pair_ is given twice`, entry("serving", dense, onePair+`, "nr-qps-pair": ["1,1"]`)},
		{`3: script_args: "num" could be`, entry("serving", dense, `"num": [1]`)},
		{`3: script_args: benchmark_serving has no flag`, entry("serving", dense, `"datset": ["sharegpt"]`)},
		{`3: num-input-tokens: cannot go with a dataset`, entry("serving", dense, onePair+`, "dataset": ["sharegpt"]`)},
		{`3: backend: only vLLM is started`, entry("serving", dense, onePair+`, "backend": ["tgi"]`)},
		{`3: best-of: above 1 needs nm-vllm's own server`, entry("serving", dense, onePair+`, "best-of": [1, 2]`)},
	}
	for _, test := range tests {
		path := config(t, test.entry)
		_, err := nmvllm.Config.Read(t.Context(), compat.File{Path: path, Log: io.Discard})
		if err == nil || !strings.HasPrefix(err.Error(), path+":"+test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func TestPlanCommand(t *testing.T) {
	path := config(t, entry("serving", dense, lengths+`, "nr-qps-pair_": ["50,0.5", "100,1"]`))
	clitest.Run(t, "plan", path).Want(0, "100")
}
