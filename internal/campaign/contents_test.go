package campaign

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
)

// contentsAt writes one file in a folder of its own, and returns the digests of a cell that is given that folder.
func contentsAt(t *testing.T, name, text string, use func(*plan.Cell, string)) map[string]string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cell := plan.Default()
	cell.Server.Engine = "llama.cpp"
	use(&cell, dir+"/")
	contents, err := digester{}.contentsOf(cell)
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func TestACopyHasTheSameContentsAndAnEditHasNot(t *testing.T) {
	for _, test := range []struct {
		key, file string
		use       func(*plan.Cell, string)
	}{
		{"dataset", "d.jsonl", func(c *plan.Cell, dir string) { c.Workload.Dataset = dir + "d.jsonl" }},
		{"trace", "t.csv", func(c *plan.Cell, dir string) { c.Workload.Trace = dir + "t.csv" }},
		{"body", "b.json", func(c *plan.Cell, dir string) { c.Workload.Body = dir + "b.json" }},
		{"images", "i.png", func(c *plan.Cell, dir string) { c.Workload.Images = dir }},
		{"model", "m.gguf", func(c *plan.Cell, dir string) { c.Server.Model = dir + "m.gguf" }},
		{"model", "m.safetensors", func(c *plan.Cell, dir string) { c.Server.Model = dir }},
		{"more_datasets", "d.txt", func(c *plan.Cell, dir string) {
			c.Workload.MoreDatasets = plan.List{"sharegpt", dir + "d.txt"}
		}},
	} {
		first := contentsAt(t, test.file, "one", test.use)[test.key]
		copied := contentsAt(t, test.file, "one", test.use)[test.key]
		edited := contentsAt(t, test.file, "two", test.use)[test.key]
		if first == "" || first != copied || first == edited {
			t.Errorf("%s: the digest is %q, its copy's %q and its edit's %q", test.key, first, copied, edited)
		}
	}
}

func TestMembersOfOneArchiveDiffer(t *testing.T) {
	member := func(name string) string {
		use := func(c *plan.Cell, dir string) { c.Workload.Dataset = dir + "all.zip/" + name }
		return contentsAt(t, "all.zip", "bytes", use)["dataset"]
	}
	if member("a.json") == member("b.json") {
		t.Error("two members have one digest")
	}
}

func TestProgramsAndAHubsNamesHaveNoContents(t *testing.T) {
	contents := contentsAt(t, "server", "a build", func(c *plan.Cell, dir string) {
		c.Server.Program = dir + "server"
		c.Server.Model = "owner/model"
		c.Workload.Dataset = "sharegpt"
	})
	if contents != nil {
		t.Errorf("got %v", contents)
	}
}
