//go:build lab && linux

package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/labtest"
)

func asTool(t *testing.T, args ...string) *clitest.Process {
	return clitest.Command(t, append([]string{"as"}, args...)...).
		With("TMPDIR="+os.Getenv("TMPDIR"), "HF_HUB_OFFLINE=1").Wait()
}

func TestVLLMRunsNMVLLMsConfigs(t *testing.T) {
	model := labtest.ManagedVLLM(t)
	config := clitest.File(t, "config.json", fmt.Sprintf(`{"configs": [
		{"description": "s", "script_name": "benchmark_serving", "models": [%q], "max_model_lens": [512],
		 "sparsity": [],
		 "script_args": {"num-input-tokens": [32], "num-output-tokens": [8], "nr-qps-pair_": ["6,inf"]}},
		{"description": "t", "script_name": "benchmark_throughput", "models": [%[1]q], "max_model_lens": [512],
		 "script_args": {"input-len": [32], "output-len": [8], "num-prompts": [6]}}]}`, model))
	p := asTool(t, "nm-vllm", "-i", config, "-o", "files", "--out", "out").Want(0)
	files, _ := filepath.Glob(filepath.Join(p.Dir, "files", "*.json"))
	cells := clitest.Run(t, "report", filepath.Join(p.Dir, "out"), "--json").Results().Cells
	if len(files) != 2 || len(cells) != 2 || !slices.Contains(cells[1].Server.Command, "--generation-config") {
		t.Fatalf("the files are %v, for the cells %+v", files, cells)
	}
	for _, c := range cells {
		if c.Requests.OK != 6 || c.Tokens.Output != 48 {
			t.Errorf("%s has %+v and %+v", c.Name, c.Requests, c.Tokens)
		}
	}
}

func TestVLLMRunsMMMUBench(t *testing.T) {
	model := filepath.Join(labtest.ManagedVLLM(t), "..", "vision")
	asTool(t, "mmmu-bench", "--model", model, "--images", "synthetic", "--num-prompts", "10", "--output-len", "4",
		"--image-hit-rate", "0.3", "--max-model-len", "2048").Want(0, "Total 10 requests with 7 unique images")
}

func TestVLLMBenchServe(t *testing.T) {
	url := labtest.VLLM(t, "--enable-lora", "--lora-modules", "a="+t.TempDir(), "b="+t.TempDir())
	rows := clitest.File(t, "qualitative.jsonl", strings.Repeat(
		`{"prompt": "Why?", "turns": ["How?"], "messages": [{"role": "user", "content": "When?"}]}`+"\n", 8))
	poem := clitest.File(t, "poem.txt", strings.Repeat("The sun goes down behind the hill\n", 40))
	for _, flags := range []string{
		"random --random-input 64 --trust-remote-code",
		"random --random-input 64 --lora-modules a b",
		"prefix_repetition --prefix-repetition-num-prefixes 2",
		"custom --dataset-path " + rows,
		"spec_bench --dataset-path " + rows,
		"speed_bench --dataset-path " + filepath.Dir(rows),
		"sonnet --dataset-path " + poem,
	} {
		args := "vllm-bench-serve --num-prompts 8 --output-len 4 --ignore-eos --save-result --result-filename r.json " +
			"--base-url " + url + " --tokenizer " + labtest.VLLMModel(t) + " --dataset-name " + flags
		p := asTool(t, strings.Fields(args)...).Want(0)
		result, _ := os.ReadFile(filepath.Join(p.Dir, "r.json"))
		if got := gjson.GetBytes(result, "[completed,total_output_tokens]").Raw; got != "[8,32]" {
			t.Errorf("%s gave %s\n%s", flags, got, p.Log)
		}
	}
}

func TestVLLMsClientHasNoFlagThatWeLack(t *testing.T) {
	labtest.ManagedVLLM(t)
	theirs, err := exec.Command("vllm", "bench", "serve", "--help").Output()
	if err != nil {
		t.Fatal(err)
	}
	ours := asTool(t, "vllm-bench-serve", "--help").Out
	flags := regexp.MustCompile(`(?m)^  (--[a-z-]+)`).FindAllStringSubmatch(string(theirs), -1)
	for _, flag := range flags {
		if !strings.Contains(ours, flag[1]+" ") {
			t.Errorf("%s is neither taken nor refused with a reason", flag[1])
		}
	}
	if refused := strings.Count(ours, "refused: "); len(flags) < 60 || refused > 10 {
		t.Errorf("%d of %d flags are refused", refused, len(flags))
	}
}
