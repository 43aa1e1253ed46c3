package server

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/secret"
)

// A variable is one that the server has beyond, or instead of, our own.
type variable struct {
	name, value string
	secret      bool // it holds something from our environment, or what looks like a secret
}

func (v variable) String() string { return v.name + "=" + v.value }

// readEnv fills in the plan's env, and gathers the secrets that the server may print.
func (l *launch) readEnv() error {
	var err error
	written := plan.Cell{Server: l.Server}.Secrets()
	hidden := append(ambientSecrets(l.Header), written...)
	for _, arg := range l.Env {
		v := variable{name: arg.Name}
		v.value = plan.Variable.ReplaceAllStringFunc(strings.Join(arg.Values, ","), func(reference string) string {
			name := plan.Variable.FindStringSubmatch(reference)[1]
			value := os.Getenv(name)
			if value == "" {
				err = fmt.Errorf("env: %s needs the environment variable %s, which is not set", arg.Name, name)
			}
			v.secret = true
			hidden = append(hidden, value)
			return value
		})
		v.secret = v.secret || slices.ContainsFunc(written, func(s string) bool { return strings.Contains(v.value, s) })
		l.variables = append(l.variables, v)
	}
	l.job.Secrets = secret.New(hidden...)

	if list, ok := l.lookupEnv(visibleDevices); ok {
		l.devices = parseDevices(list)
	}
	if err == nil && l.given(visibleDevices) && int(l.TensorParallel) > len(l.devices) {
		return fmt.Errorf("tensor_parallel is %d, but env's %s leaves %d",
			l.TensorParallel, visibleDevices, len(l.devices))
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

// given reports whether the plan's env has the variable.
func (l *launch) given(name string) bool {
	return slices.ContainsFunc(l.Env, func(arg plan.Arg) bool { return arg.Name == name })
}

// lookupEnv returns a variable as the server will have it.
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
