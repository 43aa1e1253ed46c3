package cli_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
)

var (
	commandLine = regexp.MustCompile(`(?m)^\s*(?:- run: |\$ |[A-Z_]+=\S+ )*inferbench (.*)$`)
	shellWord   = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	flagWord    = regexp.MustCompile(`^--?[A-Za-z][^=]*`)

	subcommandRow = regexp.MustCompile(`(?m)^  ([a-z][-a-z]*) +\S`)
	// flagRow matches a row of pflag's table of flags. It captures the short form, the long form, and
	// the short form of several letters with which benchmark-ab's descriptions start, such as "(-bs)".
	flagRow = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[-\w]+)(?: \S+  +\((-\w+)\))?`)
)

// commandLines returns the arguments of each line that starts with the program's name.
func commandLines(text string) [][]string {
	var all [][]string
	text = strings.ReplaceAll(text, "\\\n", " ")
	for _, match := range commandLine.FindAllStringSubmatch(text, -1) {
		var args []string
		for _, word := range shellWord.FindAllString(match[1], -1) {
			if strings.ContainsAny(word[:1], "#>|&") {
				break // the rest is the shell's
			}
			word = strings.Trim(word, `'"`)
			args = append(args, strings.ReplaceAll(word, "$URL", "localhost"))
		}
		all = append(all, args)
	}
	return all
}

// A command is what one --help says.
type command struct {
	path        []string // its name, after those of the commands above it
	flags       []string // each with its dashes
	examples    [][]string
	subcommands map[string]*command
}

// parseHelp returns a command, and the names of its subcommands. It takes flags only from the tables that are
// printed from the command's flag sets, so a flag that an example or a description merely mentions does not count.
func parseHelp(path []string, help string) (*command, []string) {
	c := &command{path: path, subcommands: map[string]*command{}}
	var subcommands []string
	_, afterUsage, _ := strings.Cut(help, "Usage:\n")
	for section := range strings.SplitSeq(afterUsage, "\n\n") {
		title, body, hasTitle := strings.Cut(section, ":\n")
		switch {
		case !hasTitle:
			continue
		case title == "Examples":
			c.examples = commandLines(body)
		case title == "Available Commands":
			for _, row := range subcommandRow.FindAllStringSubmatch(body, -1) {
				subcommands = append(subcommands, row[1])
			}
		default:
			for _, row := range flagRow.FindAllStringSubmatch(body, -1) {
				c.flags = append(c.flags, row[1:]...)
			}
		}
	}
	return c, subcommands
}

// readCommands asks the program for the help of a command, and of all below it.
func readCommands(t *testing.T, path ...string) *command {
	help := clitest.Run(t, slices.Concat(path, []string{"--help"})...).Want(0).Out
	c, subcommands := parseHelp(path, help)
	for _, name := range subcommands {
		c.subcommands[name] = readCommands(t, slices.Concat(path, []string{name})...)
	}
	return c
}

func (c *command) name() string { return strings.Join(c.path, " ") }

// all lists c and every command below it.
func (c *command) all() []*command {
	all := []*command{c}
	for _, sub := range c.subcommands {
		all = append(all, sub.all()...)
	}
	return all
}

func (c *command) defines(flag string) bool {
	if flag == "--help" || slices.Contains(c.flags, flag) {
		return true
	}
	// The drop-ins for other tools take _ and - alike.
	isDropIn := strings.HasPrefix(c.name(), "as ")
	return isDropIn && slices.ContainsFunc(c.flags, func(defined string) bool {
		return strings.ReplaceAll(defined, "_", "-") == strings.ReplaceAll(flag, "_", "-")
	})
}

// unknownFlags lists the flags among args that c does not define.
func (c *command) unknownFlags(args []string) []string {
	var unknown []string
	for _, arg := range args {
		if flag := flagWord.FindString(arg); flag != "" && !c.defines(flag) {
			unknown = append(unknown, flag)
		}
	}
	return unknown
}

// checkLine checks that args, which follow c's name, name only commands and flags that exist.
func (c *command) checkLine(args []string) error {
	if len(c.subcommands) > 0 && len(args) > 0 && !flagWord.MatchString(args[0]) {
		sub, ok := c.subcommands[args[0]]
		if !ok {
			return fmt.Errorf("there is no command %q", args[0])
		}
		return sub.checkLine(args[1:])
	}
	if c.name() == "as mmmu-bench" && !slices.Contains(args, "--url") {
		return nil // it starts an engine, and passes it every flag that it does not know
	}
	if unknown := c.unknownFlags(args); len(unknown) > 0 {
		return fmt.Errorf("%q has no flag %s", c.name(), strings.Join(unknown, ", "))
	}
	return nil
}

// checkExamples checks every example in c's help, and that one of them shows c itself with some arguments.
func checkExamples(root, c *command) error {
	shown := false
	for _, args := range c.examples {
		if err := root.checkLine(args); err != nil {
			return fmt.Errorf("the example %q: %w", args, err)
		}
		isOwn := len(args) >= len(c.path) && slices.Equal(args[:len(c.path)], c.path)
		hasArguments := len(args) > len(c.path)
		if isOwn && (hasArguments || c.name() == "demo") { // demo is meant to be run bare
			shown = true
		}
	}
	if !shown {
		return errors.New("no example shows this command with its arguments")
	}
	return nil
}

// wantValidPlan gives 'plan' the arguments of a run that flags alone describe, to check their values too.
func wantValidPlan(t *testing.T, root *command, args []string) {
	t.Helper()
	fromFlags := len(args) > 1 && args[0] == "run" && strings.HasPrefix(args[1], "--")
	if fromFlags && len(root.subcommands["plan"].unknownFlags(args)) == 0 {
		clitest.Run(t, append([]string{"plan"}, args[1:]...)...).Want(0)
	}
}

func TestExamplesOfTheHelp(t *testing.T) {
	root := readCommands(t)
	all := root.all()
	if len(all) < 20 {
		t.Fatalf("only %d commands were found", len(all))
	}
	for _, c := range all {
		if c.name() == "help" || strings.HasPrefix(c.name(), "completion ") {
			continue // cobra writes their help
		}
		if err := checkExamples(root, c); err != nil {
			t.Errorf("the help of %q: %v", c.name(), err)
		}
		for _, args := range c.examples {
			wantValidPlan(t, root, args)
		}
	}
}

// Each case takes a command's real help, and puts another example in it.
func TestWrongExamplesAreCaught(t *testing.T) {
	const noExample = "no example shows this command"
	examples := regexp.MustCompile(`\nExamples:\n(.+\n)+`)
	root := readCommands(t)
	for _, test := range []struct{ command, example, want string }{
		{"sim", "inferbench sim --port=8000 --max-batch 16", ""},
		{"as benchmark-ab", "inferbench as benchmark-ab soak -bs 4 -c 2 --batch-delay 5", ""},
		{"as mmmu-bench", "inferbench as mmmu-bench --model m --enforce-eager", ""},

		{"sim", "inferbench sim --bogus 1", "has no flag --bogus"},
		{"sim", "inferbench sim --max 1", "has no flag --max"},
		{"sim", "inferbench sim --max_batch 1", "has no flag --max_batch"},
		{"sim", "inferbench sim -z", "has no flag -z"},
		{"sim", "inferbench sim --port 1 \\\n      --bogus 1", "has no flag --bogus"},
		{"run", "inferbench run --url localhost --bogus=1", "has no flag --bogus"},
		{"fleet ls", "inferbench fleet ls --run a", "has no flag --run"},
		{"as fmbench", "inferbench as fmbench --bogus 1", "has no flag --bogus"},
		{"as mmmu-bench", "inferbench as mmmu-bench --url localhost --enforce-eager", "has no flag --enforce-eager"},

		{"sim", "inferbench simulate --port 1", `no command "simulate"`},
		{"fleet", "inferbench fleet list", `no command "list"`},
		{"as", "inferbench as bogus --out a", `no command "bogus"`},

		{"sim", "", noExample},
		{"as fmbench", "inferbench as fmbench ", noExample},
		{"sim", "inferbench report runs/", noExample},
		{"fleet ls", "inferbench fleet reap --json", noExample},
	} {
		path := strings.Fields(test.command)
		help := clitest.Run(t, append(path, "--help")...).Want(0).Out
		help = examples.ReplaceAllLiteralString(help, "\nExamples:\n  "+test.example+"\n")
		c, _ := parseHelp(path, help)

		// The command's flags must come from the changed help too, as they would if its source had that example.
		tree := root.with(c)
		err := checkExamples(tree, c)
		if test.want == "" && err != nil || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%q in the help of %q: got %v, want %q", test.example, test.command, err, test.want)
		}
	}
}

// with returns a copy of the tree of commands, in which the one at changed.path has changed's flags.
func (c *command) with(changed *command) *command {
	clone := &command{path: c.path, flags: c.flags, subcommands: map[string]*command{}}
	if c.name() == changed.name() {
		clone.flags = changed.flags
	}
	for name, sub := range c.subcommands {
		clone.subcommands[name] = sub.with(changed)
	}
	return clone
}
