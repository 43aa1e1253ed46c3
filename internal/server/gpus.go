package server

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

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
