// Package golden_test holds the product's outputs against files that a release wrote: request bodies, cell ids,
// and the results and reports of fixed records. A change that alters one of them on purpose rewrites its file with
//
//	go test ./internal/golden -update
//
// and says why in its commit. Cell ids may never change, since stored runs are matched by them.
package golden_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) { clitest.Main(m) }

func testdata(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// wantGolden reports the first line in which got differs from the golden file of that name.
func wantGolden(t *testing.T, name, got string) {
	t.Helper()
	path := testdata(t, name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	gotLines := append(strings.Split(got, "\n"), "(the end)")
	wantLines := append(strings.Split(string(want), "\n"), "(the end)")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s:%d:\n got %s\nwant %s", name, i+1, gotLines[i], wantLines[i])
		}
	}
}

func TestCellIDs(t *testing.T) {
	wantGolden(t, "ids.json", clitest.Run(t, "plan", testdata(t, "ids.yaml"), "--json").Want(0).Out)
}
