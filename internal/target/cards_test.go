package target

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/server"
	"github.com/inferbench/inferbench/internal/telemetry/gputest"
)

// pairs reads names and values in turn.
func pairs(text string) plan.Args {
	var args plan.Args
	words := strings.Fields(text)
	for i := 0; i < len(words); i += 2 {
		args = append(args, plan.Arg{Name: words[i], Values: words[i+1 : i+2]})
	}
	return args
}

func TestPowerComesFromTheServersCards(t *testing.T) {
	t.Setenv("PATH", gputest.Install(t, 6))
	t.Setenv("CUDA_VISIBLE_DEVICES", "1,2,3,4,5")
	dir := t.TempDir()
	config := "tensor-parallel-size: 2\ndevice-ids: [3, 4]\n"
	if err := os.WriteFile(filepath.Join(dir, "c.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	engine := func(name, args string) plan.Server { return plan.Server{Engine: name, Args: pairs(args)} }
	docker := func(args string) plan.Server {
		return plan.Server{Engine: "vllm", Image: "i", DockerArgs: strings.Fields(args)}
	}
	machine := Inspect(t.Context())
	for _, c := range []struct {
		server plan.Server
		want   string // the cards' indexes, or nothing where they cannot be known
	}{
		{engine("vllm", "top-p 2"), "1"},
		{engine("ollama", ""), "12345"},
		{plan.Server{Command: "serve"}, "12345"},
		{plan.Server{Command: "serve", TensorParallel: 2}, "12"},
		{plan.Server{Engine: "vllm", TensorParallel: 2, Args: pairs("-pp 2")}, "1234"},
		{plan.Server{Engine: "vllm", Copies: 2, TensorParallel: 2}, "1234"},
		{engine("vllm", "data_parallel_size 3"), "123"},
		{engine("vllm", "device-ids 2,4 tp 2"), "35"},
		{engine("vllm", "device-ids GPU-00000004"), "4"},
		{engine("vllm", "device-ids 7"), ""},
		{engine("vllm", "config c.yaml"), "45"},
		{engine("vllm", "config c.yaml device-ids 0,1"), "12"},
		{engine("vllm", "config missing.yaml"), ""},
		{engine("sglang", "base-gpu-id 1 gpu-id-step 2 tp-size 2"), "24"},
		{engine("sglang", "tp 2 dp 2 enable-dp-attention true"), "12"},
		{engine("llama.cpp", "device CUDA1,CUDA2"), "23"},
		{engine("llama.cpp", "split-mode none main-gpu 3"), "4"},
		{plan.Server{Command: "CUDA_VISIBLE_DEVICES=3 serve"}, ""},
		{docker("--shm-size 1g"), "1"},
		{docker("--gpus all"), "0"},
		{docker("--gpus=2"), "0"},
		{docker(`--gpus "device=5,3"`), "3"},
		{docker("-e NVIDIA_VISIBLE_DEVICES=3"), ""},
	} {
		gpus, notes := machine.gpusUsed(t.Context(), server.Spec{Server: c.server, Dir: dir})
		var got string
		for _, gpu := range gpus {
			got += fmt.Sprint(gpu.Index)
		}
		if got != c.want || (len(notes) > 0) != (c.want == "") {
			t.Errorf("%v %v %q: got %q and %v, want %q",
				c.server.Args, c.server.DockerArgs, c.server.Command, got, notes, c.want)
		}
	}
}

func TestTensorParallelWithoutNvidiaSMI(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	machine := Inspect(t.Context())
	s := plan.Server{Engine: "vllm", TensorParallel: 2}
	if err := machine.Fit(t.Context(), &s); err != nil || s.TensorParallel != 2 {
		t.Errorf("got %d, %v", s.TensorParallel, err)
	}
	for _, s := range []plan.Server{
		{Engine: "vllm", TensorParallel: plan.AllGPUs},
		{Engine: "vllm", TensorParallel: 2, Copies: 2},
		{Engine: "ollama", TensorParallel: 2},
	} {
		if machine.Fit(t.Context(), &s) == nil {
			t.Errorf("%+v was accepted", s)
		}
	}
}
