package server

import "errors"

func init() { presets["sim"] = sim }

// sim names no program on the PATH, since it is a command of this binary.
var sim = preset{
	imageProgram:  "inferbench",
	health:        "/health",
	reservedFlags: map[string]string{"model": "model"},
	configure: func(l *launch) ([]string, error) {
		if l.TensorParallel > 1 {
			return nil, errors.New("tensor_parallel: sim uses no GPUs")
		}
		words := append([]string{"sim"}, l.listenFlags()...)
		l.served = l.Model
		if l.Model != "" {
			words = append(words, "--model", l.Model)
		}
		return words, nil
	},
}
