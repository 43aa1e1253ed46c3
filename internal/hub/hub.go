// Package hub downloads files from the Hugging Face Hub into a cache.
package hub

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const publicHost = "huggingface.co"

// Client downloads from one endpoint into one cache. Make one with FromEnv.
type Client struct {
	// Progress, if set, hears of each download about five times a second, and
	// last with done == total. Until then, an unknown total is -1.
	Progress func(name string, done, total int64)

	endpoint string
	token    string
	offline  bool
	cache    string // ours; empty if the user has no home
	hubCache string // huggingface_hub's, which is only read

	backOff time.Duration // the first wait before a retry
	stall   time.Duration // the longest silence from a server
}

// FromEnv returns a client set up by the variables that huggingface_hub reads.
func FromEnv() *Client {
	offline := strings.ToLower(os.Getenv("HF_HUB_OFFLINE"))
	c := &Client{
		endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://"+publicHost), "/"),
		token:    strings.TrimSpace(os.Getenv("HF_TOKEN")),
		offline:  slices.Contains([]string{"1", "on", "yes", "true"}, offline),
		backOff:  500 * time.Millisecond,
		stall:    10 * time.Second,
	}
	userHome, _ := os.UserHomeDir() // its lack is reported if a download needs it
	// folder returns the path in a variable, or else the default: name in parent.
	folder := func(variable, parent, name string) string {
		value := os.Getenv(variable)
		if rest, ok := strings.CutPrefix(value, "~/"); ok { // .env files and containers leave ~ as it is
			return under(userHome, rest)
		}
		return cmp.Or(value, under(parent, name))
	}
	userCache := folder("XDG_CACHE_HOME", userHome, ".cache")
	home := folder("HF_HOME", userCache, "huggingface")
	c.cache = under(home, "inferbench")
	c.hubCache = folder("HF_HUB_CACHE", home, "hub")
	if c.token == "" {
		saved, _ := os.ReadFile(folder("HF_TOKEN_PATH", home, "token")) // most users have none
		c.token = strings.TrimSpace(string(saved))
	}
	return c
}

// ModelFile returns the local path of one file of a model.
func (c *Client) ModelFile(ctx context.Context, id, name string) (string, error) {
	path, err := c.file(ctx, repo{kind: "models", id: id}, name)
	if err != nil {
		return "", fmt.Errorf("get %s of the model %s: %w", name, id, err)
	}
	return path, nil
}

// file returns a file of a repository's main branch. A cached copy is taken
// without asking for a newer one, so that a workload stays the same between runs.
func (c *Client) file(ctx context.Context, r repo, name string) (string, error) {
	if err := r.check(name); err != nil {
		return "", err
	}
	path := under(c.cache, r.folder(), "main", filepath.FromSlash(name))
	if isFile(path) {
		return path, nil
	}
	if theirs := c.inHubCache(r, name); isFile(theirs) {
		return theirs, nil
	}
	return path, c.save(ctx, c.endpoint+r.filePath(name), r.id+"/"+name, path)
}

// Token returns the user's token, if there is one.
func (c *Client) Token() string { return c.token }
