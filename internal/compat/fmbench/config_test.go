package fmbench_test

import (
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
)

// unusedURL is the server of the tests that send no request.
const unusedURL = "http://127.0.0.1:1/x"

// planYAML prints the native plan of the test config, with those changes.
func planYAML(t *testing.T, container string, changes ...string) *clitest.Process {
	return clitest.Run(t, withPlaceholders(unusedURL, container, "plan", config(t, changes...), "--yaml")...)
}

func TestPlanNeedsNoData(t *testing.T) {
	clitest.Run(t, withPlaceholders(unusedURL, "vllm", "plan", config(t))...).
		Want(0, "6 cells", "tiny en_none c=2", "Warning", "config.yml:11: source_data_files")
}

func TestContainers(t *testing.T) {
	deployed := func(container string, changes ...string) *clitest.Process {
		return planYAML(t, container, append([]string{"deploy: no", "deploy: yes"}, changes...)...)
	}
	for container, phrases := range map[string][]string{
		"vllm_gpu": {
			"engine: vllm", "image: lab/image", "eager: true", "-tp:",
			"do_sample: true", "output_tokens: 8", "e2e_p95: 606",
		},
		"sglang": {"engine: sglang", "trust-remote-code: true", "api: chat"},
		"ollama": {"engine: ollama", "api: ollama-generate"},
		"djl": {
			"OPTION_ENGINE: MPI", `OPTION_MAX_ROLLING_BATCH_SIZE: "8"`, `CUDA_VISIBLE_DEVICES: "0"`,
			"parameters:\n      do_sample: true",
		},
		"llama_server": {"api: llamacpp", "path: /x"},
	} {
		deployed(container, "parameter_set: ec2", "parameter_set: ec2\n    cli_params: --port 8000 -tp 2 --eager").
			Want(0, phrases...)
	}
	planYAML(t, "triton", "{url}", "http://127.0.0.1:1/v2/models/ensemble/generate").
		Want(0, "model: ensemble", "stream: false")
	deployed("vllm", "deploy_model.ipynb: yes", "deploy_model.ipynb: no").Want(0, "url: http://127.0.0.1:1")

	deployed("djl", "parameter_set: ec2", "model_copies: max").
		Want(0, "health: /ping", "copies: max\n", "tensor_parallel: 1")
	deployed("djl", "parameter_set: ec2", "model_copies: 3\n    tp_degree: 2").
		Want(0, "copies: max 3", "tensor_parallel: 2")
	deployed("djl", "parameter_set: ec2", "model_copies: many").Want(2, "config.yml:45: model_copies")

	deployed("ollama", "lab/image", "None").Want(0, "image: ollama/ollama")
	deployed("vllm", "lab/image", "None").Want(2, "config.yml:40: image_uri")
}

func TestWhatCannotRunIsListedAndRefused(t *testing.T) {
	for what, changes := range map[string][]string{
		"embeddings on Bedrock":    {"ec2_predictor", "bedrock_predictor", "{url}", "cohere.embed-english-v3"},
		"a new SageMaker endpoint": {"ec2_predictor", "sagemaker_predictor", "deploy: no", "deploy: yes"},
		"endpoint in ep_name":      {"ec2_predictor", "sagemaker_predictor"},
		"EKS":                      {"ec2_predictor", "eks_predictor"},
		"TensorRT-LLM":             {"deploy: no", "deploy: yes", "{container}", "triton"},
		"Neuron":                   {"deploy: no", "deploy: yes", "g5.xlarge", "inf2.xlarge", "{container}", "triton"},
	} {
		native := planYAML(t, "djl", changes...).Want(0, what)
		clitest.Run(t, "run", clitest.File(t, "plan.yaml", native.Out)).Want(2, "cannot be run", what)
		command(t, withPlaceholders(unusedURL, "djl", "run", config(t, changes...))...).Wait().
			Want(2, "config.yml:35", what, "without --native")
	}
}

func TestBadInputIsReportedWithItsLine(t *testing.T) {
	planYAML(t, "vllm", "lab/image", "{image}").Want(2, "config.yml:40: the placeholder {image} has no value")
	planYAML(t, "vllm", "  - payload_en_none", "  - payload_en_other").
		Want(2, "config.yml:53: payload_files", "payload_en_other.jsonl")
	planYAML(t, "vllm", "[1, 2]", "[1, many]").Want(2, "config.yml:54: concurrency_levels")
	planYAML(t, "vllm", "parameter_set: ec2", "parameter_set: other").Want(2, "config.yml:45: parameter_set")
	command(t, withPlaceholders(unusedURL, "vllm", "run", config(t, "own.jsonl", "lost.jsonl"))...).Wait().
		Want(2, "config.yml:11", "lost.jsonl")
}
