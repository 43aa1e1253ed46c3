package server

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// flags turns args into the words of a command line. It leaves out those that are false.
func flags(args plan.Args) []string {
	var words []string
	for _, arg := range args {
		switch {
		case arg.Off():
			continue
		case strings.HasPrefix(arg.Name, "-"):
			words = append(words, arg.Name)
		case len(arg.Name) == 1:
			words = append(words, "-"+arg.Name)
		default:
			words = append(words, "--"+arg.Name)
		}
		if !arg.Switch {
			words = append(words, arg.Values...)
		}
	}
	return words
}

// bare returns a flag's name without leading dashes and with - for _, since engines accept several spellings.
func bare(name string) string { return strings.ReplaceAll(strings.TrimLeft(name, "-"), "_", "-") }

// arg returns the first value that the user gave to a flag of any of these names.
func (l *launch) arg(names ...string) string {
	for _, arg := range l.Args {
		if slices.Contains(names, bare(arg.Name)) && !arg.Off() && len(arg.Values) > 0 {
			return arg.Values[0]
		}
	}
	return ""
}

// defaultSwitches returns those of the preset's switches that the user's args turn neither on nor off.
func (l *launch) defaultSwitches() []string {
	var words []string
	for _, flag := range l.preset.switches {
		decides := func(arg plan.Arg) bool { return strings.TrimPrefix(bare(arg.Name), "no-") == bare(flag) }
		if !slices.ContainsFunc(l.Args, decides) {
			words = append(words, l.ifKnown(flag)...)
		}
	}
	return words
}

func (l *launch) listenFlags() []string { return []string{"--host", l.host, "--port", l.port} }

// checkArgs refuses a flag that we give the engine ourselves.
func (l *launch) checkArgs() error {
	for _, arg := range l.Args {
		name := bare(arg.Name)
		key := l.preset.reservedFlags[name]
		switch {
		case arg.Off(), key == "tensor_parallel" && l.TensorParallel == 0:
			continue // nothing of ours to clash with
		case name == "host":
			return fmt.Errorf("args: %s clashes with ours: a server that inferbench starts listens on loopback",
				arg.Name)
		case name == "port":
			return fmt.Errorf("args: %s clashes with ours: leave it out for a free port, or use the key port",
				arg.Name)
		case key != "":
			return fmt.Errorf("args: %s clashes with the key %s", arg.Name, key)
		}
	}
	return nil
}
