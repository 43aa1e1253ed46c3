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
	"campaign live",
	"shard tune",
	"trial",
	"target replay search",
	"report export compare archive fleet server",
	"store results cost load transport torchserve",
	"witness measure workload telemetry",
	"plan",
	"api awsauth grade pace dataset hub tokenizer sim",
	"wire audio interrupt metric record secret shell spend term textfile yamlfile",
}

// leaves are the only importers of the heavy SDKs.
var leaves = map[string]string{
	"github.com/aws/aws-sdk-go-v2/service/":                 "fleet/ec2",
	"github.com/aws/aws-sdk-go-v2/config":                   "awsauth",
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime":   "lab/vendors",
	"github.com/aws/aws-sdk-go-v2/service/sagemakerruntime": "lab/vendors",
	"google.golang.org/genai":                               "lab/vendors",
	"charm.land/":                                           "live",
	"github.com/prometheus/client_golang/":                  "live",
	"k8s.io/":                                               "fleet/kube",
	"github.com/parquet-go/":                                "dataset export",
}

// unknown holds, for a package behind a seam, what it must know nothing of.
var unknown = map[string][]string{
	"load":     {"net/http", "wire", "transport", "store", "plan"},
	"api":      {"wire"},
	"measure":  {"plan"},
	"target":   {"load"},
	"trial":    {"server", "torchserve"},
	"shard":    {"server", "torchserve"},
	"campaign": {"server", "torchserve", "load", "api"},
	"search":   {"store", "load"},
}

func TestImportsPointDown(t *testing.T) {
	const module = "github.com/inferbench/inferbench/internal/"
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	layer := func(path string) int {
		top, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
		holds := func(names string) bool { return slices.Contains(strings.Fields(names), top) }
		return slices.IndexFunc(layers, holds)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		if strings.HasSuffix(paths[0], "test") {
			continue // a helper of tests
		}
		if layer(paths[0]) < 0 {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && layer(imported) < layer(paths[0]) {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
			if slices.Contains(unknown[strings.TrimPrefix(paths[0], module)], strings.TrimPrefix(imported, module)) {
				t.Errorf("%s imports %s, which a seam is to keep from it", paths[0], imported)
			}
			for sdk, leaf := range leaves {
				allowed := slices.Contains(strings.Fields(leaf), strings.TrimPrefix(paths[0], module))
				if strings.HasPrefix(imported, sdk) && !allowed {
					t.Errorf("%s imports %s, which is for %s alone", paths[0], imported, leaf)
				}
			}
		}
	}
}
