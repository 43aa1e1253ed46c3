//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/store"
)

func TestResumeRefusesAnotherManagedServer(t *testing.T) {
	self, _ := os.Executable()
	script := filepath.Join(t.TempDir(), "serve.sh")
	out := filepath.Join(t.TempDir(), "run")
	again := func(step string) *clitest.Process {
		write(t, script, []byte("exec '"+self+"' sim --port $1 --step "+step))
		return clitest.Run(t, "run", "--command", "sh "+script+" {port}", "--requests", "1,2", "--output-tokens", "2",
			"--out", out, "--json")
	}
	cells := again("1ms").Want(0).Results().Cells
	again("2ms").Want(2, "its program serve.sh has changed")

	// An upgrade may leave the script as it was. That shows only once the server has started.
	cells[0].Server.Version = "older"
	if err := (&store.Folder{Dir: out}).SaveCell(cells[0]); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(filepath.Join(out, cells[1].Dir)); err != nil {
		t.Fatal(err)
	}
	if r := again("1ms").Want(1, "measured version older of the server").Results(); len(r.Cells) != 1 {
		t.Errorf("%d cells", len(r.Cells))
	}
}
