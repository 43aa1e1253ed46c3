package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/server"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// A Machine is the one that this process runs on.
type Machine struct {
	Hardware telemetry.Hardware
	// noGPUs says why the GPUs could not be listed, if they could not.
	noGPUs error
	// visible holds the GPUs that each CUDA_VISIBLE_DEVICES of the plan shows.
	visible map[string][]telemetry.GPU
}

// Inspect describes this machine.
func Inspect(ctx context.Context) *Machine {
	hardware, err := telemetry.Describe(ctx)
	return &Machine{Hardware: hardware, noGPUs: err, visible: map[string][]telemetry.GPU{}}
}

// Fit checks that the machine has the GPUs that a server asks for, and turns "all" and "max" into numbers.
func (m *Machine) Fit(ctx context.Context, s *plan.Server) error {
	if s.NeuronDevices != 0 {
		return fitNeuron(ctx, s)
	}
	list, hasOwn := deviceList(*s)
	if _, known := m.visible[list]; hasOwn && !known && m.noGPUs == nil {
		m.visible[list], m.noGPUs = telemetry.Visible(ctx, list)
	}
	visible := m.gpuCount(*s)
	switch {
	case visible == 0 && (countsItsOwnGPUs(*s) || mayRunOnACPU(*s)):
		return nil
	case s.TensorParallel != 0 && visible == 0:
		cause := cmp.Or(m.noGPUs, errors.New("see nvidia-smi and CUDA_VISIBLE_DEVICES"))
		return fmt.Errorf("tensor_parallel needs a GPU, and none is visible: %w", cause)
	case int(s.TensorParallel) > visible:
		return fmt.Errorf("tensor_parallel is %d, and must lie between 1 and the %d GPUs that are visible",
			s.TensorParallel, visible)
	case s.Copies < 0 && visible == 0:
		cause := cmp.Or(m.noGPUs, errors.New("give a number"))
		return fmt.Errorf("copies: max needs a GPU, and none is visible: %w", cause)
	case s.Copies > 0 && visible == 0 && m.noGPUs != nil:
		return fmt.Errorf("the GPUs cannot be shared out among the copies: %w", m.noGPUs)
	}
	size := s.Footprint().Among(visible)
	s.TensorParallel = size.TensorParallel
	s.Copies = size.Copies
	return nil
}

// fitNeuron is Fit for a server whose copies share out Neuron devices.
func fitNeuron(ctx context.Context, s *plan.Server) error {
	present, err := server.CountNeuronDevices(ctx)
	if err != nil {
		return fmt.Errorf("neuron_devices needs a machine with Inferentia or Trainium: %w", err)
	}
	size := plan.Footprint{TensorParallel: s.NeuronDevices, Copies: s.Copies}.Among(present)
	if needed := size.Each() * max(1, int(size.Copies)); needed > present {
		return fmt.Errorf("neuron_devices: %d are needed, and the machine has %d", needed, present)
	}
	if s.TensorParallel == plan.AllGPUs {
		return errors.New("tensor_parallel: all counts GPUs, so with neuron_devices give a number")
	}
	s.NeuronDevices = size.TensorParallel
	s.Copies = size.Copies
	return nil
}

// countsItsOwnGPUs reports whether a number in tensor_parallel is left for the server to check, on a machine that has
// no nvidia-smi, such as one with ROCm. Ollama and llama.cpp would run on fewer GPUs without a word, and copies
// could not be kept apart.
func countsItsOwnGPUs(s plan.Server) bool {
	_, err := exec.LookPath("nvidia-smi")
	return err != nil && s.TensorParallel > 0 && s.Copies == 0 && s.Engine != "ollama" && s.Engine != "llama.cpp"
}

// mayRunOnACPU reports whether tensor_parallel asks for a single rank of a server that can have it on a CPU.
// A vLLM that was built for GPUs fails by itself.
func mayRunOnACPU(s plan.Server) bool {
	return s.TensorParallel == 1 && s.Copies == 0 && (s.Engine == "vllm" || strings.Contains(s.Command, "vllm"))
}

// deviceList returns the CUDA_VISIBLE_DEVICES that a server is given in place of ours, if any.
func deviceList(s plan.Server) (string, bool) {
	i := slices.IndexFunc(s.Env, func(a plan.Arg) bool { return a.Name == "CUDA_VISIBLE_DEVICES" })
	if i < 0 {
		return "", false
	}
	return os.ExpandEnv(strings.Join(s.Env[i].Values, ",")), true
}

// gpusOf returns the GPUs that a server can see.
func (m *Machine) gpusOf(s plan.Server) []telemetry.GPU {
	if list, hasOwn := deviceList(s); hasOwn {
		return m.visible[list]
	}
	return m.Hardware.GPUs
}

// gpuCount is how many a server has. A pod has what it asked for, though its image may have no nvidia-smi to say so.
func (m *Machine) gpuCount(s plan.Server) int {
	if _, hasOwn := deviceList(s); !hasOwn && s.Pod.GPUs > 0 {
		return s.Pod.GPUs
	}
	return len(m.gpusOf(s))
}
