package mmmu

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/compat/argparse"
	"github.com/inferbench/inferbench/internal/plan"
)

// setServer sets the plan keys of the server: the one at --url, or else a vLLM that the run starts.
func (o options) setServer(v plan.Values) error {
	if o.model != "" {
		v["model"] = o.model
	}
	switch {
	case o.url == "" && o.model == "":
		return errors.New("--model: missing: name a vision model for vLLM to serve, or give a running server's --url")
	case o.url == "":
		return o.setVLLM(v)
	case o.serverDefaults:
		return errors.New("--server-defaults: cannot go with --url, whose server has the settings that you gave it")
	case len(o.engineFlags) > 0:
		return fmt.Errorf("%s: not supported with --url\n"+
			"The server is already running: give it the engine's flags when you start it",
			argparse.Names(o.engineFlags))
	}
	v["url"] = o.url
	if o.tokenizer != "" {
		v["tokenizer"] = o.tokenizer
	}
	return nil
}

// setVLLM sets the plan keys that start vLLM with the engine's flags.
func (o options) setVLLM(v plan.Values) error {
	args := map[string]any{}
	if o.tokenizer != "" {
		args["tokenizer"] = o.tokenizer
	}
	if o.seed != 0 {
		args["seed"] = o.seed
	}
	for _, arg := range o.engineFlags {
		name := strings.TrimPrefix(arg.Name, "--")
		switch {
		case name == "tensor-parallel-size" || name == "-tp":
			if len(arg.Words) != 1 {
				return fmt.Errorf("%s: takes one value, not %d", arg.Name, len(arg.Words))
			}
			v["tensor_parallel"] = arg.Words[0]
		case len(arg.Words) == 0:
			args[name] = true
		default:
			args[name] = map[string]any{"literal": arg.Words} // A plan would take a plain list for an axis.
		}
	}
	v["engine"] = "vllm"
	v["offline_defaults"] = !o.serverDefaults
	v["args"] = args
	return nil
}

// sequences returns the engine's --max-num-seqs, or 0 where that was not given as a number.
func (o options) sequences() int {
	var count int
	for _, arg := range o.engineFlags {
		if slices.Contains([]string{"--max-num-seqs", "--max-num-seq", "--max-num-se", "--max-num-s"}, arg.Name) {
			count, _ = strconv.Atoi(strings.Join(arg.Words, " ")) // vLLM itself refuses any other value.
		}
	}
	return count
}
