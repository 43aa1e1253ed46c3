package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/store"
)

func TestRunsAreMatchedByTheirDatasetsContents(t *testing.T) {
	url := clitest.Serve(t, clitest.Engine(t))
	runOn := func(dataset string) string {
		out := filepath.Join(t.TempDir(), "run")
		run(t, url, "--dataset", dataset, "--requests", "2", "--out", out).Wait().Want(0)
		return out
	}
	wantMatch := func(want bool, base, next string) string {
		t.Helper()
		p := clitest.Run(t, "compare", base, next)
		if p.Out == "" || strings.Contains(p.Out, "lacks this cell") == want {
			t.Errorf("want a match: %v, but got:\n%s", want, p.Out)
		}
		return p.Out
	}
	const rows = `{"prompt": "one"}` + "\n" + `{"prompt": "two"}` + "\n"
	mine := clitest.File(t, "rows.jsonl", rows)
	base := runOn(mine)
	wantMatch(true, base, runOn(clitest.File(t, "copy.jsonl", rows)))

	if err := os.WriteFile(mine, []byte(strings.Replace(rows, "two", "six", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	edited := runOn(mine)
	if out := wantMatch(false, base, edited); !strings.Contains(out, "differs in the contents of its dataset") {
		t.Errorf("the cause is not named:\n%s", out)
	}

	// The first release stored no digests, so its runs match by path.
	stored, err := store.ReadResults(base)
	if err != nil {
		t.Fatal(err)
	}
	stored.Run.Inputs = nil
	stored.Cells[0].Inputs = nil
	var text strings.Builder
	if err := store.EncodeJSON(&text, stored); err != nil {
		t.Fatal(err)
	}
	wantMatch(true, clitest.File(t, store.ResultsFile, text.String()), edited)
}
