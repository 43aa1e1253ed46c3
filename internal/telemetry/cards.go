package telemetry

import (
	"context"
	"slices"
	"strings"
)

// Cards reads gpu_percent, the mean over gpus, and gpu_memory_mib and gpu_watts, their sums. Each
// is absent unless every card reports it. A MIG slice reports none: its card's figures include
// its neighbours' work.
func Cards(gpus []GPU) Source {
	if len(gpus) == 0 || slices.ContainsFunc(gpus, func(g GPU) bool { return strings.HasPrefix(g.UUID, "MIG-") }) {
		return func(context.Context, map[string]float64) {}
	}
	args := query("uuid", "utilization.gpu", "memory.used", "power.draw")
	names := []string{gpuPercent, gpuMemoryMiB, gpuWatts}
	return func(ctx context.Context, into map[string]float64) {
		out, err := smi(ctx, args...)
		if err != nil {
			return
		}
		cards := map[string][]string{}
		for _, row := range rows(out, 1+len(names)) {
			cards[row[0]] = row[1:]
		}
		for column, name := range names {
			if sum, ok := sumColumn(cards, gpus, column); ok {
				if name == gpuPercent {
					sum /= float64(len(gpus))
				}
				into[name] = sum
			}
		}
	}
}

// sumColumn adds up one column over gpus. It fails unless each of them has a number there.
func sumColumn(cards map[string][]string, gpus []GPU, column int) (float64, bool) {
	var sum float64
	for _, g := range gpus {
		row, ok := cards[g.UUID]
		if !ok {
			return 0, false
		}
		v, ok := number(row[column])
		if !ok {
			return 0, false
		}
		sum += v
	}
	return sum, true
}
