package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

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

// parseDevices splits a value of CUDA_VISIBLE_DEVICES. The result is never nil, which would mean all GPUs.
func parseDevices(list string) []string {
	devices := []string{}
	for device := range strings.SplitSeq(list, ",") {
		device = strings.TrimSpace(device)
		if device == "" || device[0] == '-' { // CUDA reads no further either
			break
		}
		devices = append(devices, device)
	}
	return devices
}

// takeShare hides the other copies' GPUs from one of them.
func (l *launch) takeShare() error {
	switch {
	case l.Copies > 1 && l.Port != 0 && l.Image == "":
		return errors.New("port: the copies cannot share one: leave it out")
	case l.Copies == 0 || l.GPUs == 0:
		return nil
	case l.dockerArg("--gpus", "--privileged") != "":
		return errors.New("docker_args: with --gpus or --privileged, the copies would see each other's GPUs")
	}
	if l.devices == nil {
		for i := range l.GPUs {
			l.devices = append(l.devices, strconv.Itoa(i))
		}
	}
	each := l.Footprint().Each()
	needed := int(l.Copies) * each
	if len(l.devices) < needed {
		return fmt.Errorf("copies: %d of them need %d GPUs, and %d are visible", l.Copies, needed, len(l.devices))
	}
	first := l.Copy * each
	l.devices = l.devices[first : first+each]
	l.GPUs = each
	return nil
}

// keepGPUs hides all but the first n of the visible GPUs from the server.
func (l *launch) keepGPUs(n int) {
	if l.devices == nil && n < l.GPUs {
		for i := range n {
			l.devices = append(l.devices, strconv.Itoa(i))
		}
	}
	l.devices = l.devices[:min(n, len(l.devices))]
}
