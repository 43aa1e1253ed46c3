package server

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
)

// CountNeuronDevices returns how many Inferentia or Trainium devices the machine has.
func CountNeuronDevices(ctx context.Context) (int, error) {
	program, err := exec.LookPath("neuron-ls")
	if err != nil {
		program = "/opt/aws/neuron/bin/neuron-ls" // Only a login's PATH has its folder.
	}
	out, err := exec.CommandContext(ctx, program, "-j").Output()
	if err != nil {
		return 0, fmt.Errorf("neuron-ls: %w", err)
	}
	var devices []json.RawMessage
	if err := json.Unmarshal(out, &devices); err != nil {
		return 0, fmt.Errorf("neuron-ls -j printed no list of devices: %w", err)
	}
	return len(devices), nil
}

// neuronFlags give a copy's container its own devices, which it counts from 0.
func (l *launch) neuronFlags() []string {
	var words []string
	each := int(l.NeuronDevices)
	for i := range each {
		words = append(words, "--device", fmt.Sprintf("/dev/neuron%d:/dev/neuron%d", l.Copy*each+i, i))
	}
	return words
}
