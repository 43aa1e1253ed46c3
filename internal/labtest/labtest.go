//go:build lab

// Package labtest starts the real servers that lab/install.sh installs.
//
// Tests that use it carry the lab build tag and are named TestLab…, or TestVLLM… if only lab/vllm.sh runs them.
// A missing part fails the test: a skip would let CI pass without having checked anything.
package labtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Dir returns the folder that lab/install.sh installs into.
func Dir(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("INFERBENCH_LAB"); dir != "" {
		return dir
	}
	home, err := os.UserHomeDir()
	if err != nil {
		t.Fatalf("find the lab: %v; set INFERBENCH_LAB", err)
	}
	return filepath.Join(home, ".cache", "inferbench", "lab")
}

// Path returns a path in the lab, such as Path(t, "model", "tokenizer.json").
// It fails the test if the path is missing, or its part is only half installed.
func Path(t testing.TB, elem ...string) string {
	t.Helper()
	dir := Dir(t)
	path := filepath.Join(dir, filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run lab/install.sh", err)
	}
	if len(elem) > 0 {
		part, _, _ := strings.Cut(filepath.ToSlash(elem[0]), "/")
		if _, err := os.Stat(filepath.Join(dir, part, ".installed")); err != nil {
			t.Fatalf("the install of %s did not finish: run lab/install.sh", part)
		}
	}
	return path
}
