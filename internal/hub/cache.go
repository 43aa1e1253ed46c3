package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// abandonedAfter is how long a partial file may lie untouched before we take it for that of a killed process.
const abandonedAfter = 24 * time.Hour

// under joins a path to a folder. An unknown folder gives an unknown path,
// not one in the working directory.
func under(folder string, elem ...string) string {
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, filepath.Join(elem...))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// inHubCache returns where huggingface_hub would keep a file, or "".
func (c *Client) inHubCache(r repo, name string) string {
	ref, err := os.ReadFile(under(c.hubCache, r.folder(), "refs", "main"))
	commit := strings.TrimSpace(string(ref))
	if err != nil || !filepath.IsLocal(commit) {
		return ""
	}
	return under(c.hubCache, r.folder(), "snapshots", commit, filepath.FromSlash(name))
}

// save downloads url to path.
func (c *Client) save(ctx context.Context, url, name, path string) error {
	part, err := c.fetch(ctx, url, newMeter(name, c.Progress))
	if err != nil {
		return err
	}
	defer discard(part)
	return publish(part, path)
}

// newPart creates a file that no other download shares. Only publish gives it
// a name that is looked up, so two processes need no lock.
func (c *Client) newPart() (*os.File, error) {
	if c.cache == "" {
		return nil, errors.New("there is no home folder to cache it in: set HF_HOME")
	}
	dir := filepath.Join(c.cache, "partial")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(dir) // tidying is optional
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			discard(filepath.Join(dir, entry.Name()))
		}
	}
	// Not CreateTemp, whose private mode would defeat a cache that a team shares.
	return os.OpenFile(filepath.Join(dir, rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func publish(part, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.Rename(part, path)
}

// discard removes a partial file, unless publish has already moved it.
func discard(part string) { _ = os.Remove(part) }
