package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// listName is a split's list of files. It is cached last, as the mark of a whole split.
const listName = "files.json"

// Dataset returns the local paths of a dataset's files. The spec is
// owner/name/config/split, for its Parquet files in order, or
// owner/name/path/of/file.ext.
func (c *Client) Dataset(ctx context.Context, spec string) ([]string, error) {
	paths, err := c.dataset(ctx, spec, false)
	if err != nil {
		return nil, fmt.Errorf("get the dataset %s: %w", spec, err)
	}
	return paths, nil
}

// FirstFile returns the local path of the first Parquet file of a split, and fetches no other.
func (c *Client) FirstFile(ctx context.Context, split string) (string, error) {
	paths, err := c.dataset(ctx, split, true)
	if err != nil {
		return "", fmt.Errorf("get the dataset %s: %w", split, err)
	}
	return paths[0], nil
}

func (c *Client) dataset(ctx context.Context, spec string, onlyFirst bool) ([]string, error) {
	parts := strings.Split(spec, "/")
	maybeSplit := len(parts) == 4
	maybeFile := len(parts) > 2 && path.Ext(spec) != ""
	if !maybeSplit && !maybeFile {
		return nil, errors.New("write it as owner/name/config/split or owner/name/path/of/file.ext")
	}
	r := repo{kind: "datasets", id: parts[0] + "/" + parts[1]}
	name := strings.Join(parts[2:], "/")
	if err := r.check(name); err != nil {
		return nil, err
	}
	dir := under(c.cache, r.folder(), "parquet", filepath.FromSlash(name))
	if paths := cachedSplit(dir); paths != nil {
		return paths, nil
	}
	first := shardPaths(dir, 1)
	if onlyFirst && isFile(first[0]) {
		return first, nil
	}
	var fileErr error
	if maybeFile {
		// A split's name may hold a dot too, as in train.clean, so a missing file may yet be a split.
		var file string
		file, fileErr = c.file(ctx, r, name)
		if !maybeSplit || !isMissing(fileErr) {
			return []string{file}, fileErr
		}
	}
	urls, list, err := c.list(ctx, r, name)
	if err != nil {
		return nil, cmp.Or(fileErr, err)
	}
	if onlyFirst {
		discard(list) // It would mark the split as whole.
		return first, c.save(ctx, c.rebase(urls[0]), spec+" (its first file)", first[0])
	}
	return c.saveSplit(ctx, spec, urls, list, dir)
}

// list returns the URLs of a split's files, and the partial file that holds them.
func (c *Client) list(ctx context.Context, r repo, name string) (urls []string, part string, err error) {
	address := c.endpoint + "/api/datasets/" + r.id + "/parquet/" + escape(name)
	part, err = c.fetch(ctx, address, newMeter(name, nil))
	if err != nil {
		return nil, "", err
	}
	urls, err = readList(part)
	if err != nil {
		discard(part)
		return nil, "", err
	}
	return urls, part, nil
}

// saveSplit downloads the files of a split that dir lacks, and then publishes their list.
func (c *Client) saveSplit(ctx context.Context, spec string, urls []string, list, dir string) ([]string, error) {
	defer discard(list)
	paths := shardPaths(dir, len(urls))
	for i, path := range paths {
		if isFile(path) {
			continue
		}
		name := fmt.Sprintf("%s (file %d of %d)", spec, i+1, len(paths))
		if err := c.save(ctx, c.rebase(urls[i]), name, path); err != nil {
			return nil, fmt.Errorf("file %d of %d: %w", i+1, len(paths), err)
		}
	}
	return paths, publish(list, filepath.Join(dir, listName))
}

// cachedSplit returns a split's files, or nil unless all are there.
func cachedSplit(dir string) []string {
	urls, err := readList(under(dir, listName))
	if err != nil {
		return nil
	}
	paths := shardPaths(dir, len(urls))
	if slices.ContainsFunc(paths, func(path string) bool { return !isFile(path) }) {
		return nil
	}
	return paths
}

func readList(path string) ([]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var urls []string
	if json.Unmarshal(data, &urls) != nil {
		return nil, fmt.Errorf("the reply is not a list of Parquet files: %.100q", data)
	}
	if len(urls) == 0 {
		return nil, errors.New("the Hub has no Parquet files for it: name a file, as in owner/name/path/of/file.ext")
	}
	return urls, nil
}

// shardPaths numbers the files itself, so that no name from a server becomes a path.
func shardPaths(dir string, n int) []string {
	paths := make([]string, n)
	for i := range paths {
		paths[i] = filepath.Join(dir, fmt.Sprintf("%04d.parquet", i))
	}
	return paths
}

// rebase points a listed URL at the endpoint: mirrors pass the Hub's list on unchanged.
func (c *Client) rebase(listed string) string {
	if u, err := url.Parse(listed); err == nil && (u.Host == publicHost || u.Host == "") {
		return c.endpoint + u.RequestURI()
	}
	return listed
}
