package server

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/secret"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES"

// A variable is one that the server has beyond, or instead of, our own.
type variable struct {
	name, value string
	secret      bool // it holds something from our environment
}

func (v variable) String() string { return v.name + "=" + v.value }

// readEnv fills in the plan's env, and gathers the secrets that the server may print.
func (l *launch) readEnv() (err error) {
	hidden := ambientSecrets(l.Header)
	for _, arg := range l.Env {
		v := variable{name: arg.Name}
		v.value = plan.Variable.ReplaceAllStringFunc(strings.Join(arg.Values, ","), func(reference string) string {
			name := plan.Variable.FindStringSubmatch(reference)[1]
			value := os.Getenv(name)
			if value == "" {
				err = fmt.Errorf("env: %s needs the environment variable %s, which is not set", arg.Name, name)
			}
			v.secret, hidden = true, append(hidden, value)
			return value
		})
		l.variables = append(l.variables, v)
	}
	l.job.Secrets = secret.New(hidden...)

	if list, ok := l.lookupEnv(visibleDevices); ok {
		l.devices = []string{}
		for device := range strings.SplitSeq(list, ",") {
			if device = strings.TrimSpace(device); device == "" || device[0] == '-' { // CUDA reads no further either
				break
			}
			l.devices = append(l.devices, device)
		}
		if l.given(visibleDevices) && err == nil && int(l.TensorParallel) > len(l.devices) {
			return fmt.Errorf("tensor_parallel is %d, but env's %s leaves %d", l.TensorParallel, visibleDevices, len(l.devices))
		}
	}
	return err
}

// checkEnv refuses a variable of the user's that we had to set otherwise.
func (l *launch) checkEnv() error {
	for _, v := range l.variables[:len(l.Env)] {
		if value, _ := l.lookupEnv(v.name); value != v.value {
			return fmt.Errorf("env: %s clashes with the one that inferbench sets: leave it out", v.name)
		}
	}
	return nil
}

func (l *launch) given(name string) bool {
	return slices.ContainsFunc(l.Env, func(arg plan.Arg) bool { return arg.Name == name })
}

func (l *launch) lookupEnv(name string) (string, bool) {
	for _, v := range slices.Backward(l.variables) {
		if v.name == name {
			return v.value, true
		}
	}
	return os.LookupEnv(name)
}

func (l *launch) set(name, value string) {
	l.variables = append(l.variables, variable{name: name, value: value})
}

func (l *launch) setDefault(name, value string) {
	if !l.given(name) {
		l.set(name, value)
	}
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
	each := l.Footprint().Each()
	if l.devices == nil {
		for i := range l.GPUs {
			l.devices = append(l.devices, strconv.Itoa(i))
		}
	}
	if len(l.devices) < int(l.Copies)*each {
		return fmt.Errorf("copies: %d of them need %d GPUs, and %d are visible", l.Copies, int(l.Copies)*each, len(l.devices))
	}
	l.devices, l.GPUs = l.devices[l.Copy*each:][:each], each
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
