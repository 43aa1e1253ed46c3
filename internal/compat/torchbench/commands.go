package torchbench

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/shell"
	"github.com/inferbench/inferbench/internal/textfile"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

const versionFile = "ts/version.txt"

// versionPrefixes start a version's label, for each key that ts_version can have.
var versionPrefixes = map[string]string{
	"branch":  "",
	"nightly": "torchserve-nightly==",
	"release": "torchserve==",
}

// version returns the label of the TorchServe under test. Where installing is skipped, that is the
// checkout's version, if there is one. Otherwise it is the suite's ts_version, or yesterday's nightly.
func (s *suite) version(skipInstall bool, now time.Time) (string, error) {
	label, err := s.givenVersion()
	if err != nil {
		return "", err
	}
	if !skipInstall {
		yesterday := now.AddDate(0, 0, -1).Format("2006.1.2")
		return cmp.Or(label, versionPrefixes["nightly"]+yesterday), nil
	}
	text, _ := textfile.Read(versionFile, 1<<10) // The working directory need not be a checkout.
	line, _, _ := strings.Cut(string(text), "\n")
	return cmp.Or(strings.TrimSpace(line), label, "unknown"), nil
}

// givenVersion returns the label for the suite's ts_version, or "" where it has none.
func (s *suite) givenVersion() (string, error) {
	given := yamlfile.Get(s.root, "ts_version")
	if yamlfile.IsNull(given) {
		return "", nil
	}
	for kind, value := range yamlfile.Pairs(given) {
		if prefix, ok := versionPrefixes[kind.Value]; ok && value.Value != "" {
			return prefix + value.Value, nil
		}
	}
	return "", errorAt(s.file, given, "ts_version: must have a branch, a nightly or a release")
}

// command puts metrics_cmd or report_cmd together from its list of pairs.
func (s *suite) command(key, version string, now time.Time) (string, error) {
	list := yamlfile.Get(s.root, key)
	if yamlfile.IsNull(list) {
		return "", nil
	}
	var words []string
	for _, item := range yamlfile.Items(list) {
		if item.Kind != yaml.MappingNode {
			return "", errorAt(s.file, item, `%s: must list pairs, such as - cmd: "aws s3 cp"`, key)
		}
		for name, value := range yamlfile.Pairs(item) {
			parts, err := s.texts(key, name.Value, value)
			if err != nil {
				return "", err
			}
			if key == "metrics_cmd" {
				words = append(words, metricsWords(name.Value, parts)...)
			} else {
				words = append(words, reportWords(name.Value, parts, version, now)...)
			}
		}
	}
	return strings.Join(words, " "), nil
}

// texts returns the value of one of a command's pairs, which is a text or a list of texts, without any nulls.
func (s *suite) texts(key, name string, value *yaml.Node) ([]string, error) {
	var texts []string
	for _, n := range yamlfile.Items(value) {
		if n.Kind != yaml.ScalarNode {
			return nil, errorAt(s.file, n, "%s: %.100s: must be text, or a list of texts", key, name)
		}
		if !yamlfile.IsNull(n) {
			texts = append(texts, n.Value)
		}
	}
	return texts, nil
}

// metricsWords returns the shell text for one pair of metrics_cmd. The parts of --namespace are joined
// into a name, which is quoted to stay one word. Any other value is the user's own shell text.
func metricsWords(name string, parts []string) []string {
	switch name {
	case "cmd":
		return parts
	case "--namespace":
		return []string{name, quoteName(strings.Join(parts, ""))}
	}
	return append([]string{name}, parts...)
}

// reportWords returns the shell text for one pair of report_cmd. The parts of dest and the version are
// joined into a path, which is quoted to stay one word. Any other value is the user's own shell text.
func reportWords(name string, parts []string, version string, now time.Time) []string {
	for i, part := range parts {
		if part == "today()" {
			parts[i] = now.Format("2006-1-2")
		}
	}
	if name == "dest" {
		return []string{quoteName(strings.Join(parts, "/")) + quote("/"+version)}
	}
	return parts
}

var expansion = regexp.MustCompile(`^~/|\$(\w+|\{\w+\})`)

// quote protects a part of an argument from the shell. An empty part needs no quotes.
func quote(part string) string {
	if part == "" {
		return ""
	}
	return shell.Args(part)
}

// quoteName quotes text as one word, in which the shell expands only a leading ~/ and variables.
func quoteName(text string) string {
	var word strings.Builder
	done := 0
	for _, at := range expansion.FindAllStringIndex(text, -1) {
		expanded := text[at[0]:at[1]]
		if expanded != "~/" {
			expanded = `"` + expanded + `"`
		}
		word.WriteString(quote(text[done:at[0]]))
		word.WriteString(expanded)
		done = at[1]
	}
	word.WriteString(quote(text[done:]))
	return word.String()
}

// runCommand runs a suite's command, if it has one, in a shell.
func runCommand(ctx context.Context, key, command string, env compat.Env) error {
	if command == "" {
		return nil
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Stdout = env.Out
	cmd.Stderr = env.Log
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s failed: %w", key, err) // The command itself is left out, since it may hold a secret.
	}
	return nil
}
