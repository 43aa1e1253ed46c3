package shell_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/shell"
)

func TestQuotesOnlyWhatMayNeedIt(t *testing.T) {
	words := []string{"ssh", "me@host:/a_b,c+5%", "--slo=p99=1s", "=a", "", "it's"}
	want := `ssh me@host:/a_b,c+5% '--slo=p99=1s' '=a' '' 'it'\''s'`
	if got := shell.Join(words...); got != want {
		t.Errorf("Join: got %s, want %s", got, want)
	}
	want = `ssh me@host:/a_b,c+5% --slo=p99=1s '=a' '' 'it'\''s'`
	if got := shell.Args(words...); got != want {
		t.Errorf("Args: got %s, want %s", got, want)
	}
}

// run returns what a real shell prints for script. It runs in dir, which is also its PATH.
func run(t *testing.T, dir, script string) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell")
	}
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir, "PATH=" + dir}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestARealShellReadsTheWordsBack(t *testing.T) {
	words := []string{
		"", "two words", "it's", "''", "$HOME", "$(echo x)", "`echo x`", "*", "~", "a=~", "a=b", "{a,b}", "#x",
		"a\nb", "a\n", `a\`, `{"a": 1}`, "é", "\xff",
	}
	for c := range byte(127) {
		words = append(words, string(c+1), "a"+string(c+1)+"b")
	}
	const alphabet = "ab=-' \"\\\n$*~#"
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		word := make([]byte, random.IntN(8))
		for i := range word {
			word[i] = alphabet[random.IntN(len(alphabet))]
		}
		words = append(words, string(word))
	}

	for name, join := range map[string]func(...string) string{"Join": shell.Join, "Args": shell.Args} {
		out := run(t, t.TempDir(), `printf '%s\0' `+join(words...))
		got := strings.Split(strings.TrimSuffix(out, "\x00"), "\x00")
		if len(got) != len(words) {
			t.Fatalf("%s: the shell read %d words, want %d", name, len(got), len(words))
		}
		for i, word := range words {
			if got[i] != word {
				t.Errorf("%s: the shell read %q as %q", name, word, got[i])
			}
		}
	}
}

func TestAProgramIsNotTakenForAnAssignment(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a=b"), []byte("#!/bin/sh\necho ran\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := run(t, dir, shell.Join("a=b")); got != "ran\n" {
		t.Errorf("got %q", got)
	}
}
