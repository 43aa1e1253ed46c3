package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/torchbench"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/textfile"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// A keyFlag gathers the uses of the flag of one plan key.
type keyFlag struct {
	key    *plan.Key
	values []string
}

func (f *keyFlag) Set(v string) error {
	f.values = append(f.values, v)
	return nil
}

func (f *keyFlag) String() string { return f.key.Default }
func (f *keyFlag) Type() string   { return f.key.Kind() }

// planFlags are the flags that describe the work.
type planFlags struct {
	keys         []*keyFlag
	placeholders []string
	apiKey       string
	// then is what the reader of another tool's config wants done with the results, such as writing its files.
	then func(*compat.Run) error
}

// addPlanFlags adds a flag for each key of a plan.
func addPlanFlags(cmd *cobra.Command) *planFlags {
	all := &planFlags{}
	flags := cmd.Flags()
	flags.SortFlags = false
	cmd.SetUsageFunc(usageBySection)
	for _, k := range plan.Keys {
		if k.Flag != "" {
			all.keys = append(all.keys, addKeyFlag(cmd, k))
		}
	}
	flags.StringArrayVarP(&all.placeholders, "placeholder", "A", nil,
		"fill a placeholder of another tool's config, as `key=value`")
	// This flag exists only to be refused with an explanation. The error for an unknown flag might quote the key.
	flags.StringVar(&all.apiKey, "api-key", "", "")
	flags.Lookup("api-key").Hidden = true
	return all
}

func addKeyFlag(cmd *cobra.Command, k *plan.Key) *keyFlag {
	value := &keyFlag{key: k}
	flag := cmd.Flags().VarPF(value, k.Flag, "", k.Usage())
	flag.Annotations = map[string][]string{sectionAnnotation: {cmp.Or(k.Section, topLevel)}}
	if k.Kind() == "bool" {
		flag.NoOptDefVal = "true"
	}
	if len(k.Words) > 0 {
		words := cobra.FixedCompletions(k.Words, cobra.ShellCompDirectiveNoFileComp)
		_ = cmd.RegisterFlagCompletionFunc(k.Flag, words) // It fails only for a flag that is missing or has one.
	}
	return value
}

const (
	// sectionAnnotation gives the section of a flag's key. A flag that is no plan key has none.
	sectionAnnotation = "section"
	// topLevel is that annotation for a key that stands in no section.
	topLevel = "top"
)

// commonFlags are those that most runs need. The help leads with them.
var commonFlags = []string{
	"url", "engine", "model", "input-tokens", "output-tokens", "dataset",
	"concurrency", "rate", "duration", "slo", "search", "out",
}

// commonTuneFlags take their place for tune, which starts the server and chooses the load itself.
var commonTuneFlags = []string{
	"engine", "model", "args", "input-tokens", "output-tokens", "dataset", "slo", "duration", "budget", "out",
}

var usageSections = []struct{ annotation, heading string }{
	{"", "Flags of this command"},
	{"load", "Load"},
	{topLevel, "SLO, repeats and money"},
	{"workload", "Workload"},
	{"server", "Server"},
	{"hosts", "Hosts"},
}

// usageBySection lists the flags under the sections of a plan, since there are too many for one list.
func usageBySection(cmd *cobra.Command) error {
	out := cmd.OutOrStderr()
	width := term.Open(os.Stdout).Width()
	fmt.Fprintf(out, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
	leading := commonFlags
	if cmd.Name() == "tune" {
		leading = commonTuneFlags
	}
	var common pflag.FlagSet
	for _, name := range leading {
		if f := cmd.Flags().Lookup(name); f != nil {
			common.AddFlag(f)
		}
	}
	fmt.Fprintf(out, "\nMost runs need only these:\n%s", common.FlagUsagesWrapped(width))
	for _, section := range usageSections {
		var flags pflag.FlagSet
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			inSection := strings.Join(f.Annotations[sectionAnnotation], "") == section.annotation
			if inSection && common.Lookup(f.Name) == nil {
				flags.AddFlag(f)
			}
		})
		fmt.Fprintf(out, "\n%s:\n%s", section.heading, flags.FlagUsagesWrapped(width))
	}
	return nil
}

// planArgs allows one file, and catches the "false" of "--stream false", which would be taken for that file.
func planArgs(cmd *cobra.Command, args []string) error {
	if slices.Contains(args, "false") || slices.Contains(args, "true") {
		return errors.New("a switch takes its value after '=', as in --stream=false")
	}
	return cobra.MaximumNArgs(1)(cmd, args)
}

// read returns the plan of the file, if there is one, with the flags that were given over its keys.
func (all *planFlags) read(cmd *cobra.Command, files []string) (*plan.Plan, error) {
	if all.apiKey != "" {
		return nil, errors.New("a key on the command line shows in process lists and shell history\n" +
			"Put it in OPENAI_API_KEY, or name its place with --api-key-env or --api-key-file")
	}
	p := plan.New()
	if len(files) > 0 {
		var err error
		p, err = all.readFile(cmd, files[0])
		if err != nil {
			return nil, err
		}
	}
	for _, f := range all.keys {
		if f.values == nil {
			continue
		}
		if err := p.Set(f.key, f.values...); err != nil {
			return nil, err
		}
	}
	urls := all.urls()
	if len(urls) > 1 && p.Interleaves() {
		return p, p.SetURLs(urls)
	}
	if len(slices.Compact(urls)) > 1 {
		fmt.Fprintln(cmd.ErrOrStderr(), "Only the last --url is used. To measure each, add --interleave --repeat 12, "+
			"or list the servers in a plan.")
	}
	return p, nil
}

// urls returns the addresses of every --url. Only an interleaved run takes several. In any other the last one counts.
func (all *planFlags) urls() []string {
	i := slices.IndexFunc(all.keys, func(f *keyFlag) bool { return f.key.Flag == "url" })
	var urls []string
	for _, use := range all.keys[i].values {
		// A comma may be part of an address, so it parts two only before a scheme.
		urls = append(urls, strings.Fields(commaBeforeScheme.ReplaceAllString(use, " $1"))...)
	}
	return urls
}

var commaBeforeScheme = regexp.MustCompile(`,\s*(https?://)`)

// readFile reads a plan, or the config of another tool, which it tells by its top-level keys.
func (all *planFlags) readFile(cmd *cobra.Command, path string) (*plan.Plan, error) {
	placeholders, err := all.parsePlaceholders()
	if err != nil {
		return nil, err
	}
	text, err := textfile.Read(path, yamlfile.MaxBytes)
	if err != nil {
		return nil, err
	}
	documents, parseErr := yamlfile.Parse(path, text)
	for _, config := range configs {
		hasKey := len(documents) > 0 && yamlfile.Get(documents[0], config.Key) != nil
		if parseErr != nil { // Some tools' files are not YAML until their placeholders are filled.
			hasKey = hasLineWithPrefix(text, config.Key+":")
		}
		if hasKey {
			return config.Read(cmd.Context(), compat.File{
				Path:         path,
				Placeholders: placeholders,
				ToRun:        cmd.Name() == "run",
				Log:          cmd.ErrOrStderr(),
				Then:         func(do func(*compat.Run) error) { all.then = do },
			})
		}
	}
	if parseErr != nil {
		return nil, parseErr
	}
	if len(documents) == 1 && torchbench.IsModelFile(documents[0]) {
		return nil, fmt.Errorf("%s is a TorchServe model file: name the suite file that lists it under models", path)
	}
	return plan.FromFile(path, documents)
}

func (all *planFlags) parsePlaceholders() (map[string]string, error) {
	placeholders := map[string]string{}
	for _, given := range all.placeholders {
		name, value, ok := strings.Cut(given, "=")
		if !ok {
			return nil, fmt.Errorf("-A: %q is not key=value", given)
		}
		placeholders[name] = value
	}
	return placeholders, nil
}

func hasLineWithPrefix(text []byte, prefix string) bool {
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(line, []byte(prefix)) {
			return true
		}
	}
	return false
}
