package server

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// largeCardMiB is the memory from which vLLM gives a card its larger batch.
const largeCardMiB = 70 << 10

// otherAccelerators match the devices of ROCm, TPUs, Gaudi and Neuron, which nvidia-smi does not list.
var otherAccelerators = []string{"/dev/kfd", "/dev/accel*", "/dev/vfio/[0-9]*", "/dev/neuron*"}

// offlineDefaults returns the flags that give vLLM's server the defaults of its LLM class, less any that the user sets.
func (l *launch) offlineDefaults() ([]string, error) {
	// A version without this flag has one set of defaults for both, and refuses a batch shorter than the context.
	if !l.OfflineDefaults || l.ifKnown("--generation-config") == nil {
		return nil, nil
	}
	given := &launch{Spec: l.Spec, preset: l.preset}
	if err := given.addConfig(); err != nil {
		return nil, err
	}
	var words []string
	add := func(name, value string) {
		if !slices.ContainsFunc(given.Args, func(arg plan.Arg) bool { return bare(arg.Name) == name }) {
			words = append(words, "--"+name, value)
		}
	}
	add("generation-config", "vllm")
	tokens, sequences := given.offlineBatch()
	if tokens > 0 {
		add("max-num-batched-tokens", strconv.Itoa(tokens))
	}
	if sequences > 0 {
		add("max-num-seqs", strconv.Itoa(sequences))
	}
	return words, nil
}

// offlineBatch returns the LLM class's limits on a step. One is 0 where the server has the same, or it is not known.
func (l *launch) offlineBatch() (tokens, sequences int) {
	switch {
	case l.CardMiB >= largeCardMiB && !strings.Contains(strings.ToLower(l.Card), "a100"):
		return 16384, 0
	case l.Card != "":
		return 8192, 0
	case l.GPUs > 0 || slices.ContainsFunc(otherAccelerators, matchesFile):
		return 0, 0
	}
	tensor := max(int(l.TensorParallel), l.number(1, "tensor-parallel-size", "tp"))
	ranks := tensor * l.number(1, "pipeline-parallel-size", "pp")
	return 4096 * ranks, 256 * ranks
}

func matchesFile(pattern string) bool {
	matches, _ := filepath.Glob(pattern) // Only a malformed pattern is an error.
	return matches != nil
}
