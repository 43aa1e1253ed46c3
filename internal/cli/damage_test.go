package cli_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/store"
)

// filesBelow returns the paths of a folder's files, relative to it.
func filesBelow(t *testing.T, dir string) []string {
	t.Helper()
	var names []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func copyOf(t *testing.T, dir, to string) string {
	t.Helper()
	if err := os.CopyFS(to, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	return to
}

func TestNoOneDamagedFileBlocksResuming(t *testing.T) {
	t.Parallel()
	server, url := spyOn(t, clitest.Engine(t))
	resume := func(out string, flags ...string) *clitest.Process {
		return run(t, url, append(flags, "--requests", "3,4", "--warmup", "0", "--usd-per-million-output", "1",
			"--out", out, "--json")...).Wait()
	}
	whole := filepath.Join(t.TempDir(), "run")
	want := resume(whole).Want(0).Results()

	for _, name := range filesBelow(t, whole) {
		if strings.HasPrefix(name, want.Cells[1].Dir) {
			continue
		}
		out := copyOf(t, whole, t.TempDir())
		write(t, filepath.Join(out, name), []byte(`{"cut": "off`))
		p := resume(out).Want(0)
		got := p.Results()
		if got.Run.ID != want.Run.ID || len(got.Cells) != 2 || got.Cells[0].E2E.Mean != want.Cells[0].E2E.Mean {
			t.Errorf("with %s damaged, the results are others:\n%s", name, p.Log)
		}
		switch filepath.Base(name) {
		case store.ResultsFile, store.CellFile, store.SpendFile:
			p.Want(0, filepath.Base(name)+" was damaged")
			if _, err := os.Stat(filepath.Join(out, name+".damaged")); err != nil {
				t.Error(err)
			}
		}
	}
	if sent := len(server.seen()); sent != 7 {
		t.Errorf("%d requests were sent for two cells of 3 and 4", sent)
	}

	out := copyOf(t, whole, t.TempDir())
	write(t, filepath.Join(out, want.Cells[0].Dir, store.OutcomesFile), []byte("{\x00\n"))
	resume(out, "--slo", "e2e_p50=1m").Want(0, "requests=3 is measured again")
	if sent := len(server.seen()); sent != 10 {
		t.Errorf("%d requests were sent, where only the cell of 3 had to be measured again", sent)
	}

	write(t, filepath.Join(out, store.SpendFile), nil)
	resume(out, "--max-usd", "1").Want(2, "--max-usd cannot hold")
}

func TestResumingWithoutWholeResults(t *testing.T) {
	t.Parallel()
	server, url := spyOn(t, clitest.Engine(t))
	resume := func(out string) *clitest.Process {
		return run(t, url, "--requests", "3", "--warmup", "0", "--out", out, "--json").Wait()
	}
	whole := filepath.Join(t.TempDir(), "run")
	want := resume(whole).Want(0).Results()
	wantResumed := func(out, message string) {
		t.Helper()
		p := resume(out).Want(0, message)
		got := p.Results()
		if got.Run.ID != want.Run.ID || len(got.Cells) != 1 || len(server.seen()) != 3 {
			t.Fatalf("the run was not kept:\n%s", p.Log)
		}
	}
	copyWithout := func(name string) string {
		out := copyOf(t, whole, t.TempDir())
		if err := os.Remove(filepath.Join(out, name)); err != nil {
			t.Fatal(err)
		}
		return out
	}

	for _, name := range []string{store.ResultsFile, filepath.Join(want.Cells[0].Dir, store.CellFile)} {
		for _, text := range []string{"null", "{}", `{"schema": 1}`} {
			out := copyOf(t, whole, t.TempDir())
			write(t, filepath.Join(out, name), []byte(text))
			wantResumed(out, filepath.Base(name)+" was damaged")
		}
	}
	wantResumed(copyWithout(store.ResultsFile), "results.json was missing")

	// A CI system's archive of a folder often leaves out hidden files.
	out := copyWithout(".inferbench.lock")
	write(t, filepath.Join(out, store.ResultsFile), []byte("null"))
	clitest.Run(t, "report", out).Want(2, "the same --out makes it again")
	wantResumed(out, "results.json was damaged")

	write(t, filepath.Join(out, store.ResultsFile), []byte("null"))
	write(t, filepath.Join(out, store.RunFile), []byte("null"))
	resume(out).Want(2, "results.json is cut off or damaged", "name another folder with --out")
}

func TestADamagedRunSpoilsNoHistory(t *testing.T) {
	t.Parallel()
	url := clitest.Serve(t, clitest.Engine(t))
	history := t.TempDir()
	whole := filepath.Join(history, "whole")
	run(t, url, "--requests", "3", "--out", whole).Wait().Want(0)
	damaged := copyOf(t, whole, filepath.Join(history, "damaged"))
	write(t, filepath.Join(damaged, store.ResultsFile), nil)
	next := filepath.Join(t.TempDir(), "next")
	run(t, url, "--requests", "3", "--out", next).Wait().Want(0)

	clitest.Run(t, "report", history, "--format", "text").Want(0, "A run is left out", damaged)
	if p := clitest.Run(t, "compare", history, next); p.Code == 2 || !strings.Contains(p.Log, "A run is left out") {
		t.Errorf("compare exits with %d: %s", p.Code, p.Log)
	}
	clitest.Run(t, "report", damaged).Want(2, "the same --out makes it again")
	clitest.Run(t, "compare", next, history).Want(2, "cut off or damaged")
}
