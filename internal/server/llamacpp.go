package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func init() { presets["llama.cpp"] = llamaCpp }

var llamaCpp = preset{
	program:      "llama-server",
	imageProgram: "/app/llama-server",
	health:       "/health",
	reservedFlags: map[string]string{
		"m": "model", "model": "model", "hf": "model", "hfr": "model", "hf-repo": "model",
		"ts": "tensor_parallel", "tensor-split": "tensor_parallel",
	},
	configure: configureLlamaCpp,
	switches:  []string{"--metrics"},
	twin:      llamaCppTwin,
	onOff:     []string{"flash-attn", "fa", "fit", "reasoning", "rea", "log-colors"},
}

// llamaCppPairs are the switches that llama-server also has with "no-" in front.
var llamaCppPairs = []string{
	"cache-idle-slots", "cache-prompt", "cont-batching", "context-shift", "direct-io", "escape", "jinja", "kv-offload",
	"kv-unified", "log-prefix", "log-timestamps", "mmap", "mmproj-auto", "mmproj-offload", "models-autoload",
	"op-offload", "perf", "prefill-assistant", "repack", "skip-chat-parsing", "slots", "ui", "ui-mcp-proxy", "warmup",
	"webui", "webui-mcp-proxy",
}

// llamaCppShort gives the long names of those pairs' short ones.
var llamaCppShort = map[string]string{
	"cb": "cont-batching", "nocb": "no-cont-batching", "dio": "direct-io", "ndio": "no-direct-io",
	"kvo": "kv-offload", "nkvo": "no-kv-offload", "kvu": "kv-unified", "no-kvu": "no-kv-unified",
	"e": "escape", "nr": "no-repack",
}

func llamaCppTwin(name string) string {
	name = cmp.Or(llamaCppShort[name], name)
	if !slices.Contains(llamaCppPairs, strings.TrimPrefix(name, "no-")) {
		return ""
	}
	return opposite(name)
}

func configureLlamaCpp(l *launch) ([]string, error) {
	sourceFlag := "--model"
	name := l.modelStem()
	switch {
	case l.modelIsFolder:
		return nil, fmt.Errorf("model: %s is a folder, and llama.cpp takes a .gguf file", l.Model)
	case l.modelPath == "" && strings.Count(l.Model, "/") != 1:
		return nil, fmt.Errorf("model: %s is neither a .gguf file nor a Hugging Face id, such as owner/name:Q4_K_M",
			l.Model)
	case l.modelPath == "":
		sourceFlag = "--hf-repo"
		name = l.Model
	}
	words := slices.Concat([]string{sourceFlag, l.model}, l.listenFlags(), l.defaultSwitches())
	if l.arg("alias", "a") == "" { // otherwise the server knows best which of the aliases is the name
		l.served = strings.ReplaceAll(name, ",", "-")
		words = append(words, "--alias", l.served)
	}
	split, err := splitLlamaCpp(l)
	if err != nil {
		return nil, err
	}
	return append(words, split...), nil
}

// splitLlamaCpp returns the flags that spread the model over tensor_parallel GPUs.
func splitLlamaCpp(l *launch) ([]string, error) {
	gpus := int(l.TensorParallel)
	if gpus == 0 {
		return nil, nil
	}
	mode := l.arg("split-mode", "sm")
	if gpus > 1 && mode == "none" {
		return nil, fmt.Errorf("args: split-mode none keeps to one GPU, and tensor_parallel is %d", gpus)
	}

	var words []string
	if mode == "" {
		// The default mode, layer, has the GPUs take turns, and recent CUDA builds lack the mode row.
		mode = "tensor"
		if gpus == 1 {
			mode = "none"
		}
		words = append(words, "--split-mode", mode)
	}
	if mode == "tensor" && l.arg("device", "dev") == "" {
		l.keepGPUs(gpus) // this mode joins every GPU that it sees, whatever its share
	}
	// An equal share for each of the first GPUs leaves none for the rest.
	return append(words, "--tensor-split", "1"+strings.Repeat(",1", gpus-1)), nil
}
