package server

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

func init() { presets["sglang"] = sglang }

var sglang = preset{
	program:      "sglang",
	imageProgram: "python3",
	health:       "/health",
	reservedFlags: map[string]string{
		"model": "model", "model-path": "model",
		"tp": "tensor_parallel", "tp-size": "tensor_parallel", "tensor-parallel-size": "tensor_parallel",
	},
	configure: func(l *launch) ([]string, error) {
		l.served = cmp.Or(l.arg("served-model-name"), l.model)
		words := []string{"serve"}
		if strings.HasPrefix(filepath.Base(l.program), "python") { // older releases have no program of their own
			words = []string{"-m", "sglang.launch_server"}
		}
		words = append(words, "--model-path", l.model)
		words = slices.Concat(words, l.listenFlags(), l.defaultSwitches())
		if l.TensorParallel > 0 {
			words = append(words, "--tp-size", strconv.Itoa(int(l.TensorParallel)))
		}
		return words, nil
	},
	defaultGPUs: 1,
	switches:    []string{"--enable-metrics", "--enable-cache-report"},
}
