package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
)

const repository = "../.."

// pages returns the text of the README and of each page of the docs, by its path.
func pages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob(repository + "/docs/*.md")
	all := map[string]string{}
	for _, path := range append(paths, repository+"/README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all[path] = string(text)
	}
	return all
}

func TestCommandsOfTheManual(t *testing.T) {
	codeBlock := regexp.MustCompile("(?s)```.*?```")
	root := readCommands(t)
	found := 0
	for page, text := range pages(t) {
		code := strings.Join(codeBlock.FindAllString(text, -1), "\n")
		for _, args := range commandLines(code) {
			found++
			if err := root.checkLine(args); err != nil {
				t.Errorf("%s: %q: %v", page, args, err)
			}
			wantValidPlan(t, root, args)
		}
	}
	if found < 30 {
		t.Errorf("only %d commands were found", found)
	}
}

func TestPlansOfTheManual(t *testing.T) {
	planBlock := regexp.MustCompile("(?s)```yaml\n((?:version|hosts|server):.*?)```")
	found := 0
	for _, text := range pages(t) {
		for _, match := range planBlock.FindAllStringSubmatch(text, -1) {
			found++
			plan := match[1]
			if !strings.Contains("\n"+plan, "\nserver:") {
				plan += "server: {engine: sim}"
			}
			clitest.Run(t, "plan", clitest.File(t, "plan.yaml", plan)).Want(0)
		}
	}
	if found < 3 {
		t.Errorf("only %d plans were found", found)
	}
}

var punctuation = regexp.MustCompile(`[^-a-z0-9_ ]`)

// hasAnchor reports whether a page has a heading to which GitHub gives that anchor.
func hasAnchor(page, anchor string) bool {
	for section := range strings.SplitSeq(page, "\n#") {
		heading, _, _ := strings.Cut(section, "\n")
		heading = punctuation.ReplaceAllString(strings.ToLower(heading), "")
		if strings.ReplaceAll(strings.TrimSpace(heading), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestLinksOfTheManual(t *testing.T) {
	localLink := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	all := pages(t)
	for page, text := range all {
		for _, match := range localLink.FindAllStringSubmatch(text, -1) {
			file, anchor := match[1], match[2]
			target := page
			if file != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(page), file))
			}
			_, err := os.Stat(target)
			if err != nil || anchor != "" && !hasAnchor(all[target], anchor) {
				t.Errorf("%s: %s leads nowhere", page, match[0])
			}
		}
	}
}

func TestCompletionAndVersion(t *testing.T) {
	clitest.Run(t, "--version").Want(0, "inferbench version")
	clitest.Run(t, "completion", "bash").Want(0, "complete ")
	clitest.Run(t, "__complete", "run", "--engine", "").Want(0, "llama.cpp")
}

func TestEachWarningHasAHeading(t *testing.T) {
	code := regexp.MustCompile(`(?:Code: +|\.warn\()"(\w+)"`)
	page := pages(t)[repository+"/docs/verdicts.md"]
	sources, _ := filepath.Glob(repository + "/internal/*/*.go")
	found := 0
	for _, source := range sources {
		text, _ := os.ReadFile(source)
		for _, match := range code.FindAllStringSubmatch(string(text), -1) {
			if strings.HasSuffix(source, "_test.go") {
				break
			}
			found++
			if !hasAnchor(page, match[1]) {
				t.Errorf("%s: the manual does not explain %s", source, match[1])
			}
		}
	}
	if found < 30 {
		t.Errorf("only %d warnings were found", found)
	}
}
