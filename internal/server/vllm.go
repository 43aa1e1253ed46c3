package server

import (
	"cmp"
	"slices"
	"strconv"
)

func init() { presets["vllm"] = vllm }

var vllm = preset{
	program: "vllm",
	health:  "/health",
	reservedFlags: map[string]string{
		"model":                "model",
		"tensor-parallel-size": "tensor_parallel", "tp": "tensor_parallel",
	},
	configure: func(l *launch) ([]string, error) {
		l.served = cmp.Or(l.arg("served-model-name"), l.model)
		words := append([]string{"serve", l.model}, l.listenFlags()...)
		words = append(words, l.defaultSwitches()...)
		defaults, err := l.offlineDefaults()
		if err != nil {
			return nil, err
		}
		words = append(words, defaults...)
		if l.TensorParallel > 0 {
			words = append(words, "--tensor-parallel-size", strconv.Itoa(int(l.TensorParallel)))
		}
		return words, nil
	},
	defaultGPUs: 1,
	switches:    []string{"--enable-prompt-tokens-details"},
	twin: func(name string) string {
		if len(name) <= 3 || slices.Contains(vllmWithoutTwin, name) { // A short flag has no twin either.
			return ""
		}
		return opposite(name)
	},
}

// vllmWithoutTwin has vLLM's plain switches, and the flags with a value that a sweep often leaves out with false.
// Any other that has no twin costs a start, which vLLM refuses.
var vllmWithoutTwin = []string{
	"disable-log-stats", "headless", "disable-async-output-proc", "disable-mm-preprocessor-cache",
	"enable-multimodal-encoder-data-parallel",
	"quantization", "speculative-config", "kv-cache-dtype", "compilation-config", "config",
}
