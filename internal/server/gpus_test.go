package server_test

import (
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/server"
)

func TestGPUsUsed(t *testing.T) {
	flag := func(name string) plan.Args { return plan.Args{{Name: name, Values: []string{"2"}}} }
	for _, c := range []struct {
		name          string
		server        plan.Server
		visible, want int
	}{
		{"vLLM takes one", plan.Server{Engine: "vllm"}, 8, 1},
		{"SGLang takes one", plan.Server{Engine: "sglang"}, 8, 1},
		{"Ollama may take any", plan.Server{Engine: "ollama"}, 8, 8},
		{"so may a command", plan.Server{Command: "serve"}, 8, 8},
		{"none is visible", plan.Server{Engine: "vllm"}, 0, 0},
		{"tensor_parallel", plan.Server{Engine: "vllm", TensorParallel: 4}, 8, 4},
		{"more than are visible", plan.Server{Engine: "vllm", TensorParallel: 4}, 2, 2},
		{"a command's tensor_parallel", plan.Server{Command: "serve", TensorParallel: 2}, 8, 2},
		{"another flag", plan.Server{Engine: "vllm", Args: flag("top-p")}, 8, 1},
		{"vLLM's long flag", plan.Server{Engine: "vllm", Args: flag("data_parallel_size")}, 8, 8},
		{"vLLM's short flag", plan.Server{Engine: "vllm", TensorParallel: 2, Args: flag("-pp")}, 8, 8},
		{"SGLang's flag", plan.Server{Engine: "sglang", Args: flag("--dp-size")}, 8, 8},
		{"a command's flag", plan.Server{Command: "serve", TensorParallel: 2, Args: flag("dp-size")}, 8, 8},
		{"copies", plan.Server{Engine: "ollama", Copies: 3}, 8, 3},
		{"a flag of copies", plan.Server{Engine: "vllm", Copies: 3, TensorParallel: 2, Args: flag("dp")}, 8, 6},
		{"copies without a GPU", plan.Server{Engine: "sim", Copies: 3}, 0, 0},
	} {
		if got := server.GPUsUsed(c.server, c.visible); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
