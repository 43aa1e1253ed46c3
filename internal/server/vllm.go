package server

import (
	"cmp"
	"regexp"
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
		words = append(words, l.unlessGiven("--enable-prompt-tokens-details")...)
		if l.TensorParallel > 0 {
			words = append(words, "--tensor-parallel-size", strconv.Itoa(int(l.TensorParallel)))
		}
		return words, nil
	},
	defaultGPUs:   1,
	parallelFlags: regexp.MustCompile(`^(tensor|data|pipeline)[-_]parallel|^[tdp]p$`),
}
