package target

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/server"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// gpusUsed returns the GPUs whose power is a managed server's, or a note that says why they are not known.
func (m *Machine) gpusUsed(ctx context.Context, spec server.Spec) ([]telemetry.GPU, []results.Finding) {
	if len(m.Hardware.GPUs) == 0 && len(m.gpusOf(spec.Server)) == 0 {
		return nil, nil
	}
	gpus, err := m.findUsed(ctx, spec)
	if err == nil {
		return gpus, nil
	}
	return nil, []results.Finding{{Warning: measure.Warning{
		Code:    "gpus_unknown",
		Verdict: measure.Valid,
		Message: "GPU power and use are left out, since it is not known which GPUs are the server's: " + err.Error(),
		Fix:     "Choose the GPUs with CUDA_VISIBLE_DEVICES in env.",
	}}}
}

func (m *Machine) findUsed(ctx context.Context, spec server.Spec) ([]telemetry.GPU, error) {
	seen, err := m.seenBy(ctx, spec)
	if err != nil {
		return nil, err
	}
	spec.GPUs = len(seen)
	ids, err := server.GPUsUsed(spec)
	if err != nil {
		return nil, err
	}
	var used []telemetry.GPU
	for _, id := range ids {
		place, err := strconv.Atoi(id)
		if err != nil {
			place = slices.IndexFunc(seen, func(gpu telemetry.GPU) bool { return strings.HasPrefix(gpu.UUID, id) })
		}
		if place < 0 || place >= len(seen) {
			return nil, fmt.Errorf("its settings name the GPU %s, which is not among the %d visible", id, len(seen))
		}
		used = append(used, seen[place])
	}
	return used, nil
}

// seenBy returns the GPUs that a server sees, in the order that it numbers them.
func (m *Machine) seenBy(ctx context.Context, spec server.Spec) ([]telemetry.GPU, error) {
	list, err := server.ContainerGPUs(spec.Server)
	if err != nil {
		return nil, err
	}
	gpus := slices.Clone(m.gpusOf(spec.Server))
	if list == server.AllCards {
		gpus, err = telemetry.AllCards(ctx)
	} else if list != "" {
		gpus, err = telemetry.Visible(ctx, list)
	}
	inContainer := spec.Image != "" && !spec.Pod.InImage
	if inContainer && spec.Copies == 0 { // A container numbers its cards as the machine does, however they were listed.
		slices.SortStableFunc(gpus, func(a, b telemetry.GPU) int { return a.Index - b.Index })
	}
	return gpus, err
}
