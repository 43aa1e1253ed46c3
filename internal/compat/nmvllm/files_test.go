package nmvllm_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/compat/nmvllm"
	"github.com/inferbench/inferbench/internal/measure"
)

func export(t *testing.T, in, out string) *clitest.Process {
	return clitest.Run(t, "as", "nm-vllm-gha", "--input-directory", in,
		"--bigger-is-better-metrics-output-file-path", filepath.Join(out, "bigger.json"),
		"--smaller-is-better-metrics-output-file-path", filepath.Join(out, "smaller.json"))
}

// Python's json.dumps made the expected file, from the same result.
func TestExportHasPythonsBytes(t *testing.T) {
	in, _ := filepath.Abs(filepath.Join("testdata", "v2"))
	out := t.TempDir()
	export(t, in, out).Want(0)
	want, _ := os.ReadFile(filepath.Join("testdata", "bigger.json"))
	got, err := os.ReadFile(filepath.Join(out, "bigger.json"))
	if err != nil || string(got) != string(want) {
		t.Errorf("%v: got\n%s\nwant\n%s", err, got, want)
	}
	if files, _ := os.ReadDir(out); len(files) != 1 {
		t.Errorf("a type without metrics has a file: %v", files)
	}
}

func TestBadExports(t *testing.T) {
	for content, want := range map[string]string{
		"{\n\"metrics\": {":                      "r.json:2:",
		resultV1:                                 "only the second",
		`{"metrics": {"x": {"type": "Faster"}}}`: "metrics.x: the type",
	} {
		dir := filepath.Dir(clitest.File(t, "r.json", content))
		export(t, dir, t.TempDir()).Want(2, want)
	}
	export(t, t.TempDir(), t.TempDir()).Want(2, "holds no result file")
}

// resultV1 is a result file of the first, flat version.
const resultV1 = `{
	"benchmarking_context": {}, "script_name": "benchmark_serving.py", "date": "20240229-101500",
	"model": "org/m", "dataset": "sharegpt", "tensor_parallel_size": 2, "num_prompts": 50, "request_rate": "inf",
	"duration": 10.0, "completed": 49, "total_input_tokens": 900, "total_output_tokens": 700,
	"request_inthroughput": 4.9, "input_throughput": 90.0, "output_throughput": 70.0,
	"median_request_latency": 800.0, "mean_ttft_ms": 30.0, "mean_tpot_ms": 9.0,
	"script_args": {
		"nr_qps_pair_": [50, Infinity], "num_prompts_": null, "seed": 0, "port": 9000, "save_directory": "out",
		"server_args": "{'model': 'org/m', 'max-model-len': 4096, 'port': 9000, 'sparsity': 'sparse_w16a16'}"
	}
}`

func TestReadV1(t *testing.T) {
	runs, err := nmvllm.ReadResult(clitest.File(t, "r.json", resultV1))
	if err != nil {
		t.Fatal(err)
	}
	c := runs[0].Cells[0]
	wantParams(t, c.Params, `requests=50 rate=inf max_model_len=4096 sparsity=sparse_w16a16 tensor_parallel=2
		port= save_directory=`)
	if *c.Throughput.Requests != 4.9 || *c.Throughput.Input != 90 || c.Throughput.Total != nil {
		t.Errorf("the throughput is %+v", c.Throughput)
	}
	if c.Tokens.Input != 900 || c.Tokens.Output != 700 {
		t.Errorf("the tokens are %+v", c.Tokens)
	}
	if c.E2E.P50 != 800 || c.E2E.Mean != 0 || c.TTFT.Mean != 30 || c.ITL != nil {
		t.Errorf("the figures are %+v", c.Figures)
	}
	if c.Requests.Failed != 1 || c.Verdict != measure.Suspect || c.Params["tpot_over"] == nil {
		t.Errorf("the cell is %+v", c)
	}
}

func TestReadV2(t *testing.T) {
	path := filepath.Join("testdata", "v2", "result.json")
	runs, err := nmvllm.Reader(path)
	if err != nil {
		t.Fatal(err)
	}
	c := runs[0].Cells[0]
	if *c.Throughput.Requests != 12 || *c.Throughput.Total != 1536.25 || c.Requests.OK != 8 || c.TTFT != nil {
		t.Errorf("the figures are %+v", c.Figures)
	}
	if _, err := nmvllm.ReadResult(clitest.File(t, "r.json", `{"model": "m"}`)); err == nil {
		t.Error("a file without figures was read")
	}
}
