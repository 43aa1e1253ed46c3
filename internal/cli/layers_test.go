package cli_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers are those of docs/architecture.md, from the top. A package may import only its own layer and those below.
var layers = []string{
	"golden clitest labtest cli",
	"compat",
	"campaign",
	"report compare archive fleet server",
	"store results cost load transport torchserve",
	"measure workload telemetry",
	"plan",
	"api pace dataset hub tokenizer sim",
	"wire metric record secret shell term textfile yamlfile",
}

// leaves are the only importers of the heavy SDKs.
var leaves = map[string]string{"github.com/aws/": "fleet/ec2", "k8s.io/": "fleet/kube", "github.com/parquet-go/": "dataset"}

func TestImportsPointDown(t *testing.T) {
	const module = "github.com/inferbench/inferbench/internal/"
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	layer := func(path string) int {
		top, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
		return slices.IndexFunc(layers, func(names string) bool { return slices.Contains(strings.Fields(names), top) })
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		if strings.HasSuffix(paths[0], "test") {
			continue // a helper of tests
		} else if layer(paths[0]) < 0 {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && layer(imported) < layer(paths[0]) {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
			for sdk, leaf := range leaves {
				if strings.HasPrefix(imported, sdk) && paths[0] != module+leaf {
					t.Errorf("%s imports %s, which is for %s alone", paths[0], imported, leaf)
				}
			}
		}
	}
}
