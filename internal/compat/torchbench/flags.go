package torchbench

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/argparse"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A parser reads as click does: a flag takes the next word, whatever that starts with.
type parser struct{ *argparse.Parser }

func newParser(tool, about string) parser { return parser{argparse.New(tool, about)} }

// runOptions are the flags that the scripts do not have.
type runOptions struct {
	compat.Options
	startTimeout string
}

func (o runOptions) apply(p *plan.Plan) error {
	if o.startTimeout == "" {
		return nil
	}
	if err := p.Set(plan.Lookup("start_timeout"), o.startTimeout); err != nil {
		return err
	}
	_, err := p.Cells()
	return err
}

func (p parser) addRunFlags(o *runOptions) {
	defaultTimeout := plan.Lookup("start_timeout").Default
	p.StringVar(&o.startTimeout, "start_timeout", "",
		"the `time` that the server may take to start and load the model (default "+defaultTimeout+")")
	p.StringVar(&o.Out, "out", "", "the run `folder`; the same one resumes (default runs/<time>)")
	p.StringVar(&o.Label, "label", "", "a name for this run, such as a commit")
	p.BoolVar(&o.Quiet, "quiet", false, "show no progress")
}

// parse reads a command line, in which at most maxPositional words may belong to no flag.
func (p parser) parse(args []string, maxPositional int, help io.Writer) error {
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		_, err := p.Read(args, help)
		return err
	}
	p.acceptDashOrUnderscore()
	p.SetOutput(io.Discard)
	if err := p.Parse(args); err != nil {
		return p.Misuse(err)
	}
	if p.NArg() > maxPositional {
		return p.Misuse(fmt.Errorf("%.100q follows no flag", p.Arg(maxPositional)))
	}
	return nil
}

// acceptDashOrUnderscore lets - and _ stand for each other in the names of the flags declared so far.
func (p parser) acceptDashOrUnderscore() {
	spellings := map[string]string{}
	p.VisitAll(func(f *pflag.Flag) { spellings[strings.ReplaceAll(f.Name, "-", "_")] = f.Name })
	p.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if declared, known := spellings[strings.ReplaceAll(name, "-", "_")]; known {
			name = declared
		}
		return pflag.NormalizedName(name)
	})
}

// readSettings reads benchmark-ab's command line. A flag overrides the JSON config, and that overrides the test plan.
func readSettings(args []string, o *runOptions, env compat.Env) (settings, error) {
	p := newParser(abName, "A drop-in for "+abShort+".\nOne word may name a test plan: "+testPlanNames()+".")
	for _, option := range options {
		if len(option.short) == 1 {
			p.StringP(option.name, option.short, option.defaultValue, option.help)
		} else {
			p.String(option.name, option.defaultValue, "(-"+option.short+") "+option.help)
		}
	}
	config := p.String("config", "", "a JSON `file` with these flags' names as its keys")
	p.addRunFlags(o)
	if err := p.parse(longForms(args), 1, env.Out); err != nil {
		return nil, err
	}

	s := defaults()
	if p.NArg() > 0 {
		testPlan, ok := testPlans[p.Arg(0)]
		if !ok {
			return nil, fmt.Errorf("%.100q is no test plan: those are %s", p.Arg(0), testPlanNames())
		}
		maps.Copy(s, testPlan)
	}
	if *config != "" {
		if err := s.readConfig(*config, env.Log); err != nil {
			return nil, err
		}
	}
	for _, option := range options {
		flag := p.Lookup(option.name)
		if !flag.Changed {
			continue
		}
		if err := s.set(option.name, flag.Value.String()); err != nil {
			return nil, p.Misuse(fmt.Errorf("--%w", err))
		}
	}
	return s, nil
}

// longForms replaces each short flag with its long form, since pflag would take one such as -bs for several flags.
func longForms(args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		at := slices.IndexFunc(options, func(o option) bool { return name == "-"+o.short })
		if at >= 0 {
			args[i] = "--" + options[at].name + args[i][len(name):]
		}
		takesValue := strings.HasPrefix(args[i], "--") && name != "--quiet"
		if takesValue && !hasValue {
			i++ // The next word is the value, even if it looks like a flag.
		}
	}
	return args
}

func (s settings) readConfig(path string, log io.Writer) error {
	root, err := readMapping(path, `a config is one JSON object, such as {"requests": 1000}`)
	if err != nil {
		return err
	}
	for key, value := range yamlfile.Pairs(root) {
		if findOption(key.Value) == nil {
			fmt.Fprintf(log, "%s:%d: ignoring %.100q, which is no flag's name\n", path, key.Line, key.Value)
			continue
		}
		if err := s.setFrom(path, key.Value, value); err != nil {
			return err
		}
	}
	return nil
}

// readMapping reads a file of one mapping. If it holds anything else, the error says what was expected.
func readMapping(path, expected string) (*yaml.Node, error) {
	documents, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 || documents[0].Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s: %s", path, expected)
	}
	return documents[0], nil
}
