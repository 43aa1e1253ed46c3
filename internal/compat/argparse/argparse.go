// Package argparse reads a command line as vLLM's Python tools do: _ may stand
// for - in a name, a name may be cut short, and a list takes every word up to the next flag.
package argparse

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/inferbench/inferbench/internal/plan"
)

// A Parser is one tool's flags. Those declared with StringArrayVar are lists.
type Parser struct {
	*pflag.FlagSet
	about string
	own   []string
}

// Own marks flags that the tool itself does not have. They must be spelt in full, so that they take no prefix from it.
func (p *Parser) Own(names ...string) { p.own = append(p.own, names...) }

// New returns the parser of a tool, whose help starts with about.
func New(tool, about string) *Parser {
	flags := pflag.NewFlagSet("inferbench as "+tool, pflag.ContinueOnError)
	flags.SortFlags = false
	return &Parser{FlagSet: flags, about: about}
}

// An Arg is a flag and the words that follow it. The words may be secret.
type Arg struct {
	Name  string // with its dashes
	Words []string
}

// flagWord needs a letter after the dashes, so that a negative number is a value.
var flagWord = regexp.MustCompile(`^--?[A-Za-z][-\w.]*\+?(=|$)`)

// split groups a command line into flags, each with the words that follow it.
func split(words []string) ([]Arg, error) {
	var args []Arg
	for _, word := range words {
		switch {
		case flagWord.MatchString(word):
			args = append(args, parseFlag(word))
		case args == nil:
			return nil, errors.New("the first argument is not a flag")
		default:
			last := &args[len(args)-1]
			last.Words = append(last.Words, word)
		}
	}
	return args, nil
}

// parseFlag reads a word such as --name, --name=value or --name.key=value.
// It turns the name's underscores into dashes, but a JSON key after a dot keeps its spelling.
func parseFlag(word string) Arg {
	name, value, hasValue := strings.Cut(word, "=")
	flag, key, hasKey := strings.Cut(name, ".")
	arg := Arg{Name: strings.ReplaceAll(flag, "_", "-")}
	if hasKey {
		arg.Name += "." + key
	}
	if hasValue {
		arg.Words = []string{value}
	}
	return arg
}

// Read sets the flags that were declared, and returns the others. It returns
// pflag.ErrHelp once it has printed the help on out.
func (p *Parser) Read(words []string, out io.Writer) (others []Arg, err error) {
	if slices.Contains(words, "--help") || slices.Contains(words, "-h") {
		fmt.Fprintf(out, "%s\n\nUsage:\n  %s [flags]\n\nFlags:\n%s", p.about, p.Name(), p.FlagUsages())
		return nil, pflag.ErrHelp
	}
	args, err := split(words)
	if err != nil {
		return nil, p.Misuse(err)
	}
	for _, arg := range args {
		name, key, dotted := strings.Cut(arg.Name, ".")
		flag, err := p.find(name)
		switch {
		case err != nil:
		case flag == nil:
			others = append(others, arg)
		case dotted:
			err = setMember(flag, key, arg.Words)
		default:
			err = set(flag, arg.Words)
		}
		if err != nil {
			return nil, p.Misuse(fmt.Errorf("%s: %w", arg.Name, err))
		}
	}
	return others, nil
}

// find returns the flag for a name such as -i, --input or --inp, or nil.
func (p *Parser) find(name string) (*pflag.Flag, error) {
	if len(name) == 2 {
		return p.ShorthandLookup(name[1:]), nil
	}
	prefix, long := strings.CutPrefix(name, "--")
	if flag := p.Lookup(prefix); flag != nil || !long {
		return flag, nil
	}
	var names []string
	p.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, prefix) && !slices.Contains(p.own, flag.Name) {
			names = append(names, flag.Name)
		}
	})
	switch len(names) {
	case 0:
		return nil, nil
	case 1:
		return p.Lookup(names[0]), nil
	}
	return nil, fmt.Errorf("is ambiguous: it could be --%s", strings.Join(names, " or --"))
}

func set(flag *pflag.Flag, words []string) error {
	flag.Changed = true
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		// A repeated flag adds to the list. Python would keep only the last, and so ignore what the user gave.
		return list.Replace(append(list.GetSlice(), words...))
	}
	kind := flag.Value.Type()
	if kind == "bool" {
		if len(words) > 0 {
			return errors.New("takes no value")
		}
		return flag.Value.Set("true")
	}
	if len(words) != 1 {
		return fmt.Errorf("takes one value, not %d", len(words))
	}
	word := words[0]
	if kind == objectKind {
		return flag.Value.Set(word)
	}
	if kind == "int" {
		if err := flag.Value.Set(trimZeros(word)); err != nil {
			return fmt.Errorf("%q is not a whole number", word)
		}
		return nil
	}
	if err := flag.Value.Set(word); err != nil {
		return fmt.Errorf("%q is not a number", word) // A string flag takes any word, so this one is a float.
	}
	return nil
}

var leadingZeros = regexp.MustCompile(`^0+(\d)`)

// trimZeros keeps pflag from reading 010 as octal.
func trimZeros(word string) string { return leadingZeros.ReplaceAllString(word, "$1") }

// Misuse adds to an error where the help can be found.
func (p *Parser) Misuse(err error) error { return fmt.Errorf("%w\nSee '%s --help'", err, p.Name()) }

// Names lists the flags of args, without their values.
func Names(args []Arg) string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Name
	}
	return strings.Join(names, ", ")
}

// Plan returns the checked plan of those documents. toolFlags maps our flags' names to the
// tool's own, so that an error about one of ours names the flag that the user gave.
func Plan(toolFlags map[string]string, documents ...plan.Values) (*plan.Plan, error) {
	p, err := plan.Of(documents...)
	if err != nil {
		return nil, err
	}
	if _, err := p.Cells(); err != nil {
		return nil, renameFlag(err, toolFlags)
	}
	return p, nil
}

func renameFlag(err error, toolFlags map[string]string) error {
	ourFlag, problem, _ := strings.Cut(err.Error(), ": ")
	if toolFlag := toolFlags[ourFlag]; toolFlag != "" {
		return fmt.Errorf("%s: %s", toolFlag, problem)
	}
	return err
}
