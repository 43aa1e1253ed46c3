//go:build linux

package server_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/server"
)

// engines returns a folder with a model and every engine's program, on a machine with four GPUs.
func engines(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{"vllm", "sglang", "python3", "llama-server", "ollama", "Tiny.gguf"} {
		writeProgram(t, dir, name, "#!/bin/sh\n")
	}
	mockDocker(t, dir)
	t.Setenv("PATH", dir)
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	os.Unsetenv("CUDA_VISIBLE_DEVICES") //nolint:errcheck // The name is valid.
	return dir
}

func TestCommandLines(t *testing.T) {
	dir := engines(t)
	const (
		listen  = " --host 127.0.0.1 --port 1234"
		details = " --enable-prompt-tokens-details"
		docker  = "docker run --rm --init --name ID --publish 127.0.0.1:1234:"
		cache   = " --volume hf:/root/.cache/huggingface"
	)
	for _, c := range []struct {
		server              plan.Server
		command, model, env string
	}{
		{
			server: plan.Server{
				Engine: "vllm", Model: "a/b", TensorParallel: 4,
				Args: args("max-model-len=9", "eager=true", "headless=false", "q=awq", "-dp=2"),
			},
			command: "vllm serve a/b" + listen + details +
				" --tensor-parallel-size 4 --max-model-len 9 --eager -q awq -dp 2",
			model: "a/b",
		},
		{
			server: plan.Server{
				Engine: "vllm", Model: "a/b", Args: args("served_model_name=c", "tensor-parallel-size=2"),
			},
			command: "vllm serve a/b" + listen + details + " --served_model_name c --tensor-parallel-size 2",
			model:   "c",
		},
		{
			server:  plan.Server{Engine: "sglang", Model: "a/b", TensorParallel: 2},
			command: "sglang serve --model-path a/b" + listen + " --enable-metrics --enable-cache-report --tp-size 2",
			model:   "a/b",
		},
		{
			server: plan.Server{
				Engine: "sglang", Model: "a/b", Program: "python3", Args: args("enable-metrics=false"),
			},
			command: "python3 -m sglang.launch_server --model-path a/b" + listen + " --enable-cache-report",
			model:   "a/b",
		},
		{
			server: plan.Server{Engine: "llama.cpp", Model: "Tiny.gguf", TensorParallel: 3},
			command: "llama-server --model Tiny.gguf" + listen +
				" --metrics --alias Tiny --split-mode tensor --tensor-split 1,1,1",
			model: "Tiny",
			env:   "CUDA_VISIBLE_DEVICES=0,1,2",
		},
		{
			server:  plan.Server{Engine: "llama.cpp", Model: "a/b", TensorParallel: 2, Args: args("-sm=layer")},
			command: "llama-server --hf-repo a/b" + listen + " --metrics --alias a/b --tensor-split 1,1 -sm layer",
			model:   "a/b",
		},
		{
			server:  plan.Server{Engine: "llama.cpp", Model: "a/b:Q8_0", TensorParallel: 1, Args: args("a=c")},
			command: "llama-server --hf-repo a/b:Q8_0" + listen + " --metrics --split-mode none --tensor-split 1 -a c",
		},
		{
			server:  plan.Server{Engine: "ollama", Model: "qwen3", TensorParallel: 2},
			command: "ollama serve",
			model:   "qwen3:latest",
			env:     "OLLAMA_VULKAN=0 OLLAMA_SCHED_SPREAD=1 CUDA_VISIBLE_DEVICES=0,1",
		},
		{
			server: plan.Server{
				Command: "x {host}:{port} {model} {tensor_parallel} ${port}\n", Model: "it's", Args: args("a=$b; c"),
			},
			command: `/bin/sh -c x 127.0.0.1:1234 "${INFERBENCH_MODEL}" 1 ${port} -a '$b; c'`,
			env:     "PORT=1234 INFERBENCH_MODEL=it's",
		},
		{
			server: plan.Server{Engine: "llama.cpp", Image: "i", Model: "Tiny.gguf"},
			command: docker + "1234 --ipc host --gpus all --volume Tiny.gguf:/models/Tiny.gguf:ro" + cache +
				" --entrypoint /app/llama-server i --model /models/Tiny.gguf" +
				" --host 0.0.0.0 --port 1234 --metrics --alias Tiny",
			model: "Tiny",
		},
		{
			server: plan.Server{Image: "i", Command: "x {host}", Env: args("CUDA_VISIBLE_DEVICES=2,3")},
			command: docker + `1234 --ipc host --gpus "device=2,3"` + cache +
				" -e PORT=1234 --entrypoint /bin/sh i -c x 0.0.0.0",
		},
		{
			server: plan.Server{
				Image: "i", Port: 80, Model: "a/b", Args: args("id={model}"),
				DockerArgs: plan.List{"--gpus=1", "--shm-size", "1g"},
			},
			command: docker + "80" + cache + " -e PORT=80 --gpus=1 --shm-size 1g i --id a/b",
		},
	} {
		command, env, model, err := server.Planned(server.Spec{Server: c.server, Dir: dir, GPUs: 4})
		got := strings.ReplaceAll(strings.Join(command, " "), dir+"/", "")
		got = containerName.ReplaceAllString(got, "ID")
		if err != nil || got != c.command || model != c.model || !strings.HasSuffix(strings.Join(env, " "), c.env) {
			t.Errorf("got  %s\nwant %s\nwith the model %q, %v, %v", got, c.command, model, env, err)
		}
	}
}

var containerName = regexp.MustCompile(`inferbench-\w{16}`)

func TestCheckRefuses(t *testing.T) {
	dir := engines(t)
	for want, s := range map[string]plan.Server{
		"nothing to start":        {},
		"program: ":               {Engine: "vllm", Model: "a/b", Program: "bin/vllm"},
		"vllm is not on the PATH": {Engine: "vllm", Model: "a/b", Env: args("PATH=/nowhere")},
		"gone.gguf: no such file": {Engine: "ollama", Model: "gone.gguf"},
		"gone: no such file":      {Engine: "vllm", Model: "./gone"},
		"neither a .gguf":         {Engine: "llama.cpp", Model: "tiny"},
		"is a folder":             {Engine: "llama.cpp", Model: "."},
		"NOT_SET_HERE, which":     {Engine: "sim", Env: args("A=${NOT_SET_HERE}")},
		"--port clashes":          {Engine: "sim", Args: args("--port=1")},
		"host clashes with ours":  {Engine: "sim", Args: args("host=0.0.0.0")},
		"the key tensor_parallel": {
			Engine: "vllm", Model: "a/b", TensorParallel: 2, Args: args("tensor_parallel_size=1"),
		},
		"the key model":    {Engine: "llama.cpp", Model: "a/b", Args: args("m=x")},
		"split-mode none":  {Engine: "llama.cpp", Model: "a/b", TensorParallel: 2, Args: args("-sm=none")},
		"sim uses no GPUs": {Engine: "sim", TensorParallel: 2},
		"leaves 1": {
			Engine: "vllm", Model: "a/b", TensorParallel: 2, Env: args("CUDA_VISIBLE_DEVICES=3"),
		},
		"ollama takes no flags":    {Engine: "ollama", Model: "a", Args: args("x=1")},
		"OLLAMA_HOST clashes":      {Engine: "ollama", Model: "a", Env: args("OLLAMA_HOST=x")},
		"PORT clashes":             {Command: "x", Env: args("PORT=1")},
		"would not reach":          {Command: "x", TensorParallel: 2},
		"model: missing":           {Command: "x {model}"},
		"where the server will be": {Command: "x", Args: args("port=9")},
		"port: missing":            {Image: "i"},
		"docker_args: --name":      {Image: "i", Port: 80, DockerArgs: plan.List{"--name=x"}},
		"docker_args: -d":          {Image: "i", Port: 80, DockerArgs: plan.List{"-d"}},
		"with the network host":    {Image: "i", Port: 80, DockerArgs: plan.List{"--network", "host"}},
	} {
		t.Run(want, func(t *testing.T) { wantError(t, server.Check(server.Spec{Server: s, Dir: dir, GPUs: 4}), want) })
	}
	t.Setenv("PATH", t.TempDir())
	wantError(t, server.Check(server.Spec{Server: plan.Server{Image: "i", Port: 80}}), "docker is not on the PATH")
}

func TestSim(t *testing.T) {
	s := start(t, newSpec(t, plan.Server{Engine: "sim", Model: "m", Args: args("max-batch=2")}))
	if s.Model != "m" {
		t.Errorf("the model is %q", s.Model)
	}
}

func TestOllamaPullsOnlyWhatIsMissing(t *testing.T) {
	for model, want := range map[string]string{
		"present": "/api/version\n/api/show\n/api/generate\n",
		"absent":  "/api/version\n/api/show\n/api/pull\n/api/generate\n",
	} {
		spec := newSpec(t, plan.Server{Engine: "ollama", Program: self, Model: model})
		start(t, spec)
		if got := read(spec.Dir, "requests"); got != want {
			t.Errorf("%s: got %q", model, got)
		}
	}
}

func TestDocker(t *testing.T) {
	spec := newSpec(t, plan.Server{
		Engine: "vllm", Image: "i", Model: "a/b", Health: "/v1/models", Env: args("OTHER=${MINE}"),
	})
	mockDocker(t, spec.Dir)
	t.Setenv("HF_TOKEN", "hush-one")
	t.Setenv("MINE", "hush-two")
	t.Setenv("CUDA_VISIBLE_DEVICES", "3,1,9")
	spec.GPUs = 2
	if err := start(t, spec).Leftover(); err != nil {
		t.Error(err)
	}
	calls := read(spec.Dir, "calls")
	removal := "\nrm -f " + containerName.FindString(calls) + "\n"
	for _, want := range []string{`"device=3,1"`, "-e HF_TOKEN -e OTHER --entrypoint vllm i serve", removal} {
		if !strings.Contains(calls, want) || strings.Contains(calls, "hush") {
			t.Errorf("want %q and no secret in %s", want, calls)
		}
	}
	if got := read(spec.Dir, "passed"); got != "hush-one hush-two\n" {
		t.Errorf("docker's environment had %q", got)
	}
	wantNoneLeft(t, spec.Dir)

	t.Setenv("RM_FAILS", "1")
	wantError(t, start(t, spec).Leftover(), "docker rm -f inferbench-")
}
