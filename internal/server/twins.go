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

// engineFlags turns the user's args into words, with each true and false in the engine's own spelling.
func (l *launch) engineFlags() []string {
	var words []string
	for _, arg := range l.Args {
		words = append(words, l.spell(arg)...)
	}
	return words
}

func (l *launch) spell(arg plan.Arg) []string {
	if twin := l.preset.twinOf(arg); twin != "" {
		return l.ifKnown(twin)
	}
	if arg.Switch && slices.Contains(l.preset.onOff, bare(arg.Name)) {
		word := "on"
		if arg.Off() {
			word = "off"
		}
		// A version that refuses the word has the flag as a plain switch.
		if values := l.ifKnown(word); values != nil {
			arg = plan.Arg{Name: arg.Name, Values: values}
		}
	}
	return flags(plan.Args{arg})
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

// leftOut returns the flags that the server runs without. A refused on or off is none, since its flag still works.
func (s Spec) leftOut() []string {
	return slices.DeleteFunc(slices.Clone(s.unknownFlags), func(word string) bool { return word[0] != '-' })
}

// EffectiveArgs returns a server's args as its command line has them, without those that it would have anyway.
func EffectiveArgs(s plan.Server) plan.Args {
	l := &launch{preset: presets[s.Engine]}
	var args plan.Args
	for _, arg := range s.Args {
		words := l.spell(arg)
		isOurs := len(words) == 1 && slices.Contains(l.preset.switches, "--"+bare(words[0]))
		if len(words) > 0 && !isOurs {
			args = append(args, plan.Arg{Name: words[0], Values: words[1:]})
		}
	}
	return args
}
