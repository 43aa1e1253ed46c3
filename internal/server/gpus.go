package server

import (
	"cmp"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// GPUsUsed returns how many of the visible GPUs, counted from the first, are the server's. Where that is not known,
// all of them are. The server's "all" and "max" must have been turned into numbers.
func GPUsUsed(s plan.Server, visible int) int {
	if s.Copies > 0 {
		return min(int(s.Copies)*s.Footprint().Each(), visible)
	}
	used := cmp.Or(int(s.TensorParallel), presets[s.Engine].defaultGPUs)
	if used == 0 || slices.ContainsFunc(s.Args, isParallelFlag) {
		return visible
	}
	return min(used, visible)
}

// isParallelFlag asks every preset, since a command, an image or a program of the user's may start any engine.
func isParallelFlag(arg plan.Arg) bool {
	name := strings.TrimLeft(arg.Name, "-")
	for _, p := range presets {
		if p.parallelFlags != nil && p.parallelFlags.MatchString(name) {
			return true
		}
	}
	return false
}
