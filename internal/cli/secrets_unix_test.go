//go:build unix

package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/plan"
)

const planted = "p1anted0secret0value"

// wantNothingPlanted looks in what a process printed, and in every file of its folder.
func wantNothingPlanted(t *testing.T, p *clitest.Process) {
	t.Helper()
	outputs := map[string]string{"the output": p.Out, "the log": p.Log}
	for _, name := range filesBelow(t, p.Dir) {
		text, _ := os.ReadFile(filepath.Join(p.Dir, name))
		outputs[name] = name + "\n" + string(text)
	}
	for where, text := range outputs {
		// Half of it is enough, since a message may have been cut short.
		if at := strings.Index(text, planted[:len(planted)/2]); at >= 0 {
			t.Errorf("%s has the secret in %s: %.200s", p.Args[1], where, text[max(0, at-100):])
		}
	}
}

// textFor returns a value of the key's kind that holds the text, or nil if the key takes none.
func textFor(k *plan.Key, text string) any {
	switch k.Kind() {
	case "string", "file":
		return text
	case "list":
		return []string{text}
	case "name=value", "object", "headers":
		return map[string]string{"Note": text}
	case "objects":
		return []map[string]string{{"name": text}}
	case "json":
		return []map[string]string{{"name": "a", "model": text}}
	}
	return nil
}

// The secret is known only as a variable's value, which a shell has filled in.
func TestASecretInAnyKeyReachesNoOutput(t *testing.T) {
	t.Parallel()
	url := clitest.Serve(t, clitest.Engine(t))
	program, _ := os.Executable()
	for _, k := range plan.Keys {
		value := textFor(k, "x-"+planted)
		if value == nil {
			continue
		}
		t.Run(k.Name, func(t *testing.T) {
			for i := len(k.Path) - 1; i > 0; i-- {
				value = map[string]any{k.Path[i]: value}
			}
			sections := map[string]map[string]any{
				"": {}, "hosts": {}, "workload": {"output_tokens": 2}, "load": {"requests": 2},
				"server": {"url": url, "check_model": false},
			}
			switch k.Name {
			case "args", "env", "health":
				sections["server"] = map[string]any{"command": "echo $Note; exec '" + program + "' sim --port {port} #"}
				sections["server"]["start_timeout"] = "2s"
			case "command":
				sections["server"] = map[string]any{}
			case "url":
				value = url + "/?key=" + planted
			}
			sections[k.Section][k.Path[0]] = value
			document := sections[""]
			for _, name := range []string{"hosts", "server", "workload", "load"} {
				if len(sections[name]) > 0 {
					document[name] = sections[name]
				}
			}
			text, _ := json.Marshal(document)
			file := clitest.File(t, "plan.yaml", string(text))

			commands := [][]string{{"plan", file, "--yaml"}, {"plan", file, "--json"}}
			// The others would have to reach another machine, or a registry.
			if len(k.Path) == 1 && k.Name != "image" {
				commands = append(commands, []string{"run", file, "--dry-run"}, []string{"run", file})
			}
			for _, args := range commands {
				wantNothingPlanted(t, clitest.Command(t, args...).With("TEAM_TOKEN="+planted).Wait())
			}
		})
	}
}

// Here no variable gives the secret away, but only the name that it is written under.
func TestSecretsWrittenIntoFlagsReachNoOutput(t *testing.T) {
	t.Parallel()
	program, _ := os.Executable()
	command := "HF_TOKEN=" + planted + "; echo $HF_TOKEN $AZURE_OPENAI_KEY; exec '" + program + "' sim --port {port}"
	p := clitest.Run(t, "run", "--command", command, "--env", "AZURE_OPENAI_KEY="+planted,
		"--path", "/v1/chat/completions?code="+planted, "--extra-body", `{"api_key": "`+planted+`"}`,
		"--requests", "2", "--output-tokens", "2", "--out", "out").Want(0)
	wantNothingPlanted(t, p)
	clitest.Run(t, "run", filepath.Join(p.Dir, "out", "plan.yaml")).Want(2, "plan.yaml:", "give it again")

	for _, format := range []string{"--yaml", "--json"} {
		wantNothingPlanted(t, clitest.Run(t, "plan", format, "--engine", "vllm", "--image", "vllm", "--requests", "2",
			"--model", "https://bucket.example/m?X-Amz-Signature="+planted, "--docker-args=--env=HF_TOKEN="+planted,
		).Want(0))
	}
}

func TestCellsThatDifferOnlyInASecretStayApart(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	measure := func(keys ...string) *clitest.Process {
		var documents []string
		for _, key := range keys {
			documents = append(documents, "version: 1\nworkload: {extra_body: {api_key: "+planted+key+"}}\n")
		}
		file := clitest.File(t, "plan.yaml", strings.Join(documents, "---\n"))
		return clitest.Run(t, "run", file, "--url", url, "--requests", "2", "--output-tokens", "2",
			"--out", "run", "--json")
	}
	base, next := measure("a", "b"), measure("c", "b")
	wantNothingPlanted(t, base)
	cells := base.Results().Cells
	if cells[0].Name == cells[1].Name {
		t.Errorf("both are called %s", cells[0].Name)
	}
	p := clitest.Run(t, "compare", filepath.Join(base.Dir, "run"), filepath.Join(next.Dir, "run"), "--json")
	// Only b is on both sides.
	if names := gjson.Get(p.Out, "cells.#.name").Array(); len(names) != 3 {
		t.Errorf("compared %v: %s", names, p.Log)
	}
}

func TestAModelsNameIsNeverRunAsCode(t *testing.T) {
	t.Parallel()
	program, _ := os.Executable()
	const name = "a $(touch ran) 'b' `touch ran`"
	command := `printf '%s\n' {model} "{model}" '{model}' > names; exec '` + program + "' sim --port {port}"
	p := clitest.Run(t, "run", "--command", command, "--model", name, "--check-model=false",
		"--requests", "1", "--output-tokens", "2")
	names, _ := os.ReadFile(filepath.Join(p.Dir, "names"))
	if _, err := os.Stat(filepath.Join(p.Dir, "ran")); err == nil || string(names) != strings.Repeat(name+"\n", 3) {
		t.Errorf("the command got %q\n%s", names, p.Log)
	}
}
