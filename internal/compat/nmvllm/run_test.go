package nmvllm_test

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/compat/nmvllm"
	"github.com/inferbench/inferbench/internal/telemetry/gputest"
)

// mockVLLM records its command line and becomes the simulated engine. Like today's vLLM, it knows no --sparsity.
const mockVLLM = `#!/bin/sh
echo "$*" >> %q
case "$*" in *--sparsity*|*api_server*) echo "unrecognized arguments"; exit 2 ;; esac
model=$2
while [ "$1" != --port ]; do shift; done
exec %q sim --model "$model" --port "$2"
`

// A lab has four GPUs, a vllm, and a Hub whose models have a context of 2,048 tokens.
type lab struct {
	t        *testing.T
	dir, out string
	env      []string
}

func newLab(t *testing.T) *lab {
	l := &lab{t: t, dir: gputest.Install(t, 4)}
	l.out = filepath.Join(l.dir, "new", "out")
	program, _ := os.Executable()
	script := fmt.Appendf(nil, mockVLLM, filepath.Join(l.dir, "started"), program)
	for _, name := range []string{"vllm", "python3"} {
		if err := os.WriteFile(filepath.Join(l.dir, name), script, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	hub := http.NewServeMux()
	hub.HandleFunc("/org/{model}/resolve/main/config.json", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"max_position_embeddings": 2048}`)
	})
	l.env = []string{"PATH=" + l.dir + ":" + os.Getenv("PATH"), "HF_ENDPOINT=" + clitest.Serve(t, hub)}
	return l
}

func (l *lab) run(config string, flags ...string) *clitest.Process {
	p := clitest.Command(l.t, append([]string{"as", "nm-vllm", "-i", config, "-o", l.out}, flags...)...)
	p.Dir = l.dir
	return p.With(l.env...).Wait()
}

// wantStarted checks the command line of each server that was started, in order.
func (l *lab) wantStarted(patterns ...string) {
	l.t.Helper()
	lines, _ := os.ReadFile(filepath.Join(l.dir, "started"))
	want := "^" + strings.Join(patterns, "\n") + "\n$"
	if !regexp.MustCompile(want).Match(lines) {
		l.t.Errorf("started\n%swant\n%s", lines, want)
	}
}

// files returns the result files that match a pattern, of which there must be count.
func (l *lab) files(pattern string, count int) []string {
	l.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(l.out, pattern))
	if len(paths) != count {
		l.t.Fatalf("%s matches %q, want %d files", pattern, paths, count)
	}
	return paths
}

func read(t *testing.T, path string) gjson.Result {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil || !gjson.ValidBytes(text) {
		t.Fatalf("%v: %s", err, text)
	}
	return gjson.ParseBytes(text)
}

func wantValues(t *testing.T, file gjson.Result, want map[string]string) {
	t.Helper()
	for path, value := range want {
		if got := file.Get(path + "|@ugly").String(); got != value {
			t.Errorf("%s is %q, want %q", path, got, value)
		}
	}
}

func wantRatio(t *testing.T, file gjson.Result, a, b string, want float64) {
	t.Helper()
	got := file.Get(a).Num / file.Get(b).Num
	if math.IsNaN(got/want) || math.Abs(got/want-1) >= 1e-9 {
		t.Errorf("%s / %s is %v, want %v", a, b, got, want)
	}
}

func TestServing(t *testing.T) {
	l := newLab(t)
	keys := `"models": ["org/m"], "max_model_lens": [4096, 8192], "sparsity": [], "use_all_available_gpus": ""`
	args := lengths + `, "nr-qps-pair_": ["6,50", "4,inf"], "disable-tqdm": []`
	path := config(t, entry("serving", keys, args))
	l.run(path, "--out", "run").Want(0, "org/m has a context of 2048 tokens")
	l.run(path, "--out", "run").Want(0) // A resumed run starts nothing, and adds no file.
	l.wantStarted(`serve org/m --host 127.0.0.1 --port \d+ --enable-prompt-tokens-details ` +
		`--tensor-parallel-size 4 --max-model-len 2048`)
	l.files("*", 2)
	l.files("benchmark_serving-vllm-infqps-m-????????-??????.json", 1)

	saved := l.files("benchmark_serving-vllm-50.0qps-m-*", 1)[0]
	file := read(t, saved)
	const wantKeys = `["json_schema_version","vllm_version","benchmarking_context","description","gpu_description",` +
		`"date","epoch_time","script_name","tensor_parallel_size","model","tokenizer","dataset","script_args",` +
		`"metadata","metrics","inferbench"]`
	const wantDescription = `Café
model - org/m
max-model-len - 2048
sparsity - None
benchmark_serving {
  "disable-tqdm": "",
  "num-input-tokens": 16,
  "num-output-tokens": 4,
  "nr-qps-pair_": "6,50"
}`
	wantValues(t, file, map[string]string{
		"@keys":                wantKeys,
		"description":          wantDescription,
		"gpu_description":      "NVIDIA H100 80GB HBM3 x 4",
		"tensor_parallel_size": "4",
		"vllm_version":         "simulated",
		"dataset":              "synthetic",

		"benchmarking_context.cuda_device_names.#": "4",
		"script_args.nr_qps_pair_":                 `[6,"50.0"]`,
		"metadata.completed":                       "6",
		"metadata.total_output":                    "24",
		"metrics.@keys.#":                          "14",
		"metrics.p90_ttft_ms.type":                 "Observation",
	})
	wantRatio(t, file, "metadata.completed", "metrics.request_throughput.value", file.Get("metadata.duration").Num)
	wantRatio(t, file, "metrics.output_throughput.value", "metrics.request_throughput.value", 4)

	// The file's latencies are those of the run's own results.
	own := read(t, filepath.Join(l.dir, "run", "results.json")).Get("cells.0")
	wantValues(t, file, map[string]string{
		"metrics.mean_ttft_ms.value":           own.Get("ttft_ms.mean").String(),
		"metrics.p99_tpot_ms.value":            own.Get("tpot_ms.p99").String(),
		"metrics.median_request_latency.value": own.Get("e2e_ms.p50").String(),
	})

	// The file can be read back, and exported.
	runs, err := nmvllm.ReadResult(saved)
	if err != nil {
		t.Fatal(err)
	}
	cell := runs[0].Cells[0]
	wantParams(t, cell.Params, `model=org/m requests=6 rate=50 max_model_len=2048 tensor_parallel=4
		num_input_tokens=16 description=`)
	if cell.E2E.P50 != own.Get("e2e_ms.p50").Num || cell.Tokens.Output != 24 || cell.Requests.OK != 6 {
		t.Errorf("read back %+v", cell.Figures)
	}
	exported := filepath.Join(l.dir, "o.json")
	clitest.Run(t, "as", "nm-vllm-gha", "-i", l.out, "--observation-metrics-output-file-path", exported).Want(0)
	wantValues(t, read(t, exported), map[string]string{"#": "12"})
}

func TestThroughputFromAList(t *testing.T) {
	l := newLab(t)
	row := `{"conversations": [{"from": "human", "value": "one two three four five six"}, ` +
		`{"from": "gpt", "value": "and a reply of some length"}]}`
	dataset := filepath.Join(l.dir, "ShareGPT_V3_unfiltered_cleaned_split.json")
	if err := os.WriteFile(dataset, []byte("["+row+","+row+"]"), 0o600); err != nil {
		t.Fatal(err)
	}
	first := config(t, entry("throughput", oneModel,
		`"input-len": [1], "output-len": [1], "num-prompts": [1, 2, 3], "use-all-available-gpus_": []`))
	second := config(t, entry("throughput", `"models": ["org/n"], "max_model_lens": [512]`,
		`"dataset": ["sharegpt"], "output-len": [3], "num-prompts": [2],
		"tensor-parallel-size_": [2], "enforce-eager": []`))
	list := clitest.File(t, "list.txt", first+"\r\n\r\n"+second+"\r\n")
	l.run(list, "--out", "run").Want(0)
	l.wantStarted(
		`serve org/m .* --tensor-parallel-size 4 --max-model-len 2048`,
		`serve org/n .* --tensor-parallel-size 2 --enforce-eager --max-model-len 512`,
	)

	for i, path := range l.files("benchmark_throughput-vllm-org_m-*", 3) {
		wantValues(t, read(t, path), map[string]string{"script_args.num_prompts": fmt.Sprint(i + 1)})
	}
	file := read(t, l.files("benchmark_throughput-vllm-org_n-*", 1)[0])
	wantValues(t, file, map[string]string{
		"metadata":        "{}",
		"metrics.@keys":   `["request_throughput","token_throughput"]`,
		"dataset":         "sharegpt",
		"gpu_description": "NVIDIA H100 80GB HBM3 x 2",
	})
	input := read(t, filepath.Join(l.dir, "run", "results.json")).Get("cells.3.tokens.input").Num
	wantRatio(t, file, "metrics.token_throughput.value", "metrics.request_throughput.value", input/2+3)
}

func TestAFailedCellHasNoFile(t *testing.T) {
	l := newLab(t)
	path := config(t, entry("serving", oneModel+`, "sparsity": ["sparse_w16a16", null]`, onePair))
	l.run(path).Want(1, "Only nm-vllm's fork", "unrecognized arguments", "1 of 2 cells")
	description := read(t, l.files("*", 1)[0]).Get("description").Str
	if !strings.Contains(description, "sparsity - None") {
		t.Errorf("the file is of %s", description)
	}
}

func TestAPIServer(t *testing.T) {
	l := newLab(t)
	path := config(t, entry("serving", dense, onePair+`, "tokenizer": ["estimate"]`))
	l.run(path, "--api-server").Want(1, "0 of 1 cells")
	l.wantStarted(`-m vllm.entrypoints.api_server --model org/m --host 127.0.0.1 --port \d+ ` +
		`--tensor-parallel-size 1 --disable-log-requests --max-model-len 2048 .*`)
}

func TestBadRuns(t *testing.T) {
	l := newLab(t)
	l.run(config(t, entry("serving", dense+`, "tensor_parallel_size": 8`, onePair))).Want(2, "tensor_parallel")
	l.run(clitest.File(t, "list.txt", "\nnone.json\n")).Want(2, "list.txt:2:", "none.json")
	l.run(clitest.File(t, "c.json", "{}")).Want(2, "is not an nm-vllm config")
	l.run("c.json", "--verbose").Want(2, "--verbose: no such flag")
	clitest.Run(t, "as", "nm-vllm", "-i", "c.json").Want(2, "--output-directory: missing")
	l.files("*", 0)
}
