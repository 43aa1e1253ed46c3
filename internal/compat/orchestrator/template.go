package orchestrator

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/compat/fmbench"
	"github.com/inferbench/inferbench/internal/compat/pyconfig"
	"github.com/inferbench/inferbench/internal/textfile"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// tokenMark stands for the Hugging Face token in a startup script.
const tokenMark = "__HF_TOKEN__"

const upstreamRepo = "https://github.com/aws-samples/foundation-model-benchmarking-tool.git"

// readScript reads the script that a value names. Like Python, it turns Windows line ends into \n.
func readScript(v pyconfig.Value) (string, error) {
	if v.Text() == "" {
		return "", v.Errorf("missing")
	}
	text, err := textfile.Read(v.Text(), yamlfile.MaxBytes)
	if err != nil {
		return "", v.Errorf("%w", err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), nil
}

// startup returns an instance's startup script, if it has one, with all but the token filled in.
func (c *config) startup(in *instance) (string, error) {
	if in.Get("startup_script").Null() {
		return "", nil
	}
	text, err := readScript(in.Get("startup_script"))
	if err != nil {
		return "", err
	}
	latest, repo := "None", "None"
	if c.latest != "" || c.repo != "" {
		latest, repo = "True", cmp.Or(c.repo, upstreamRepo)
	}
	marks := strings.NewReplacer(
		"__neuron__", "True",
		"__fmbench_latest__", latest,
		"__fmbench_repo__", repo,
	)
	return marks.Replace(text), nil
}

func (in *instance) param(name string) pyconfig.Value {
	return in.Get("post_startup_script_params", name)
}

// localMode returns the value of FMBench's --local-mode. Any YAML boolean is spelled yes or no.
func (in *instance) localMode() string {
	mode := in.param("local_mode")
	switch mode.JSON() {
	case true:
		return "yes"
	case false:
		return "no"
	}
	return cmp.Or(mode.Text(), "yes")
}

// postStartup fills the post-startup script for a config at that path.
func (in *instance) postStartup(template, configPath string) (string, error) {
	values := map[string]string{
		"config_file":     configPath,
		"local_mode":      in.localMode(),
		"additional_args": in.param("additional_args").Text(),
		"write_bucket":    cmp.Or(in.param("write_bucket").Text(), "placeholder"),
	}
	var firstUnknown error
	text := pyconfig.Format(template, values, func(field string, line int) string {
		if firstUnknown == nil {
			firstUnknown = fmt.Errorf("%s:%d: the placeholder %s is unknown; write {%s} for the braces themselves",
				in.Get("post_startup_script").Text(), line, field, field)
		}
		return field
	})
	return text, firstUnknown
}

// placeholders returns the values that FMBench would have on the instance.
func (in *instance) placeholders() (map[string]string, error) {
	args := in.param("additional_args")
	words, err := pyconfig.Words(args.Text())
	if err != nil {
		return nil, args.Errorf("%w", err)
	}
	given := map[string]string{
		"read_tmpdir":  readDir,
		"write_bucket": cmp.Or(in.param("write_bucket").Text(), "placeholder"),
	}
	for i, word := range words {
		// A value is given as either "-A name=value" or "-Aname=value".
		pair, joined := strings.CutPrefix(word, "-A")
		followsFlag := i > 0 && words[i-1] == "-A"
		name, value, isPair := strings.Cut(pair, "=")
		if isPair && (joined || followsFlag) {
			given[name] = value
		}
	}
	return fmbench.Placeholders(in.region, "/tmp", given), nil
}

var (
	placeholderFlag = regexp.MustCompile(`-A\s*["']?([\w-]+)=`)
	experimentsKey  = regexp.MustCompile(`(?m)^experiments:`)
)

// checkConfig finds the errors in a config that FMBench would meet only once the instance is paid for.
// A file that is no FMBench config passes, because the user's script may take any kind of file.
func (in *instance) checkConfig(name, text, template string) error {
	values, err := in.placeholders()
	if err != nil {
		return err
	}
	if !experimentsKey.MatchString(text) {
		return nil
	}
	// The script may pass -A itself. Only it knows those values, so the check uses a made-up one.
	for _, match := range placeholderFlag.FindAllStringSubmatch(template, -1) {
		placeholder := match[1]
		values[placeholder] = cmp.Or(values[placeholder], "1")
	}
	_, err = fmbench.Parse(fmbench.Public(name), text, values)
	return err
}

var (
	runsFMBench = regexp.MustCompile(`(?m)^(?:[^#\n]*[\s;&|(/])?fmbench[ \t]+(?:-|\\$)`)
	// givesCredentials matches what a script or an upload may do in place of a role.
	givesCredentials = regexp.MustCompile(`AWS_ACCESS_KEY_ID|AWS_PROFILE|AWS_\w+_FILE|aws +configure|\.aws\b`)
)

// checkRole refuses to run FMBench without credentials: it asks AWS who it is before it reads its flags.
func (j *job) checkRole() error {
	if !j.hasNoRole() {
		return nil
	}
	startup, err := j.c.startup(j.instance)
	if err != nil {
		return err
	}
	texts := []string{startup, j.template}
	for _, u := range j.uploads {
		texts = append(texts, u.remote)
	}
	if runsFMBench.MatchString(j.template) && !slices.ContainsFunc(texts, givesCredentials.MatchString) {
		return j.Get("post_startup_script").Errorf("it runs fmbench, which fails at once without a role\n" +
			"Name an instance profile in FMBENCH_ROLE_ARN, or pass --native")
	}
	j.c.Warn("the instances get no AWS role; if the scripts call AWS, name an instance profile in FMBENCH_ROLE_ARN")
	return nil
}
