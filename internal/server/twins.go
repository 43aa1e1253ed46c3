package server

import (
	"regexp"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
)

// opposite returns the name of a switch with "no-" added or taken away.
func opposite(name string) string {
	if positive, ok := strings.CutPrefix(name, "no-"); ok {
		return positive
	}
	return "no-" + name
}

// twinOf returns the flag that spells a false arg for the engine, or "" where the arg is just left out.
func (p preset) twinOf(arg plan.Arg) string {
	if p.twin == nil || !arg.Off() {
		return ""
	}
	name := bare(arg.Name)
	if p.reservedFlags[name] != "" || name == "host" || name == "port" {
		return ""
	}
	if twin := p.twin(name); twin != "" {
		return "--" + twin
	}
	return ""
}

// engineFlags turns the user's args into words, with each false in the engine's own spelling.
func (l *launch) engineFlags() []string {
	var words []string
	for _, arg := range l.Args {
		words = append(words, flags(plan.Args{arg})...)
		if twin := l.preset.twinOf(arg); twin != "" {
			words = append(words, l.ifKnown(twin)...)
		}
	}
	return words
}

// ifKnown returns a flag of our own choosing, unless this version of the engine has refused it.
func (l *launch) ifKnown(flag string) []string {
	if slices.Contains(l.unknownFlags, flag) {
		return nil
	}
	l.optionalFlags = append(l.optionalFlags, flag)
	return []string{flag}
}

// refusal matches how Python's argparse and llama.cpp name the flags that they do not know.
var refusal = regexp.MustCompile(`error: (?:unrecognized arguments|invalid argument): (.*)`)

// refusedFlags returns those of the flags that the end of a failed start's log calls unknown.
func refusedFlags(tail string, flags []string) []string {
	match := refusal.FindStringSubmatch(tail)
	if match == nil {
		return nil
	}
	return slices.DeleteFunc(strings.Fields(match[1]), func(word string) bool { return !slices.Contains(flags, word) })
}

// EffectiveArgs returns a server's args without those that leave its command line as it would be without them.
func EffectiveArgs(s plan.Server) plan.Args {
	p := presets[s.Engine]
	return slices.DeleteFunc(slices.Clone(s.Args), func(arg plan.Arg) bool {
		if arg.Switch && slices.Contains(p.switches, "--"+bare(arg.Name)) {
			return !arg.Off()
		}
		return arg.Off() && p.twinOf(arg) == ""
	})
}
