package compat

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/store"
)

// Cache keeps a text that a tool has made or fetched, and returns its file. The path depends only on the names and the
// text, so that the same command resumes its run.
func Cache(tool, name, text string) (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(text))
	path := filepath.Join(dir, "inferbench", tool, fmt.Sprintf("%x", sum[:8]), name)
	if kept, err := os.ReadFile(path); err == nil && string(kept) == text {
		return path, nil
	}
	return path, store.WriteFile(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}
