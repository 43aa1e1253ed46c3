package hub

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// mockHub starts a server, and points a clean environment at it.
func mockHub(t *testing.T, handler http.HandlerFunc) (server *httptest.Server, home string) {
	home = t.TempDir()
	server = httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for _, name := range []string{"HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "XDG_CACHE_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HF_ENDPOINT", server.URL+"/")
	t.Setenv("HF_HOME", home)
	return server, home
}

// pages serves bodies by path.
func pages(bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if body, ok := bodies[r.URL.Path]; ok {
			fmt.Fprint(w, body)
		} else {
			http.NotFound(w, r)
		}
	}
}

func noRequests(t *testing.T) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) { t.Errorf("unexpected request for %s", r.URL) }
}

// impatient returns a client that hardly waits between tries.
func impatient() *Client {
	c := FromEnv()
	c.backOff = time.Microsecond
	return c
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantModelFile(t *testing.T, c *Client, want string) {
	t.Helper()
	path, err := c.ModelFile(t.Context(), "o/m", "f.json")
	got, _ := os.ReadFile(path)
	if err != nil || string(got) != want {
		t.Errorf("got %d bytes, %.20q, %v; want %d, %.20q", len(got), got, err, len(want), want)
	}
}

func wantDataset(t *testing.T, spec, ext string, want ...string) {
	t.Helper()
	paths, err := impatient().Dataset(t.Context(), spec)
	var got []string
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		got = append(got, string(data))
		if !strings.HasPrefix(path, filepath.Join(os.Getenv("HF_HOME"), "inferbench")) || filepath.Ext(path) != ext {
			t.Errorf("%s is at %s", spec, path)
		}
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%s: got %q, %v; want %q", spec, got, err, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func wantFiles(t *testing.T, dir string, want int) {
	t.Helper()
	var files []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	})
	if err != nil || len(files) != want {
		t.Errorf("the cache holds %q, %v; want %d files", files, err, want)
	}
}

func TestDownloadsOnceThenNeedsNoNetwork(t *testing.T) {
	server, _ := mockHub(t, pages(map[string]string{
		"/o/m/resolve/main/f.json":                  "model",
		"/datasets/o/d/resolve/main/a b#.csv":       "top",
		"/datasets/o/d/resolve/main/data/x.jsonl":   "nested",
		"/api/datasets/o/d/parquet/c/test":          `["https://huggingface.co/z.parquet","/a.parquet"]`,
		"/api/datasets/o/d/parquet/c/train.clean.1": `["/a.parquet"]`,
		"/z.parquet": "first",
		"/a.parquet": "second",
	}))
	for range 2 {
		wantModelFile(t, impatient(), "model")
		wantDataset(t, "o/d/a b#.csv", ".csv", "top")
		wantDataset(t, "o/d/data/x.jsonl", ".jsonl", "nested")
		wantDataset(t, "o/d/c/test", ".parquet", "first", "second")
		wantDataset(t, "o/d/c/train.clean.1", ".parquet", "second")
		server.Close()
	}
}

func TestHalfASplitIsNotASplit(t *testing.T) {
	bodies := map[string]string{"/api/datasets/o/d/parquet/c/s": `["/0","/1"]`, "/0": "first"}
	mockHub(t, pages(bodies))
	for range 2 {
		_, err := impatient().Dataset(t.Context(), "o/d/c/s")
		wantError(t, err, "file 2 of 2")
	}
	delete(bodies, "/0")
	bodies["/1"] = "second"
	wantDataset(t, "o/d/c/s", ".parquet", "first", "second")
}

func TestBadListsAreNotCached(t *testing.T) {
	_, home := mockHub(t, pages(map[string]string{
		"/api/datasets/o/d/parquet/c/empty": `[]`,
		"/api/datasets/o/d/parquet/c/odd":   `{"c":1}`,
	}))
	for split, want := range map[string]string{
		"empty": "no Parquet files", "odd": "not a list", "none": "404", "no.csv": "404",
	} {
		_, err := impatient().Dataset(t.Context(), "o/d/c/"+split)
		wantError(t, err, want)
	}
	wantFiles(t, home, 0)
}

func TestOfflineUsesTheHubsCache(t *testing.T) {
	_, home := mockHub(t, noRequests(t))
	t.Setenv("HF_HUB_OFFLINE", "True")
	_, err := FromEnv().Dataset(t.Context(), "o/d/c/s")
	wantError(t, err, "HF_HUB_OFFLINE")

	other := t.TempDir()
	for variable, dir := range map[string]string{"": filepath.Join(home, "hub"), other: other} {
		t.Setenv("HF_HUB_CACHE", variable)
		_, err := FromEnv().ModelFile(t.Context(), "o/m", "f.json")
		wantError(t, err, "HF_HUB_OFFLINE")
		write(t, filepath.Join(dir, "models--o--m", "refs", "main"), "abc")
		write(t, filepath.Join(dir, "models--o--m", "snapshots", "abc", "f.json"), dir)
		wantModelFile(t, FromEnv(), dir)
	}
}

func TestCacheFolder(t *testing.T) {
	mockHub(t, noRequests(t))
	for _, c := range []struct{ home, xdg, hfHome, want string }{
		{"/u", "", "", "/u/.cache/huggingface/inferbench"},
		{"/u", "/x", "", "/x/huggingface/inferbench"},
		{"/u", "/x", "~/hf", "/u/hf/inferbench"},
		{"", "", "", ""},
	} {
		t.Setenv("HOME", c.home)
		t.Setenv("XDG_CACHE_HOME", c.xdg)
		t.Setenv("HF_HOME", c.hfHome)
		if got := FromEnv().cache; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	_, err := FromEnv().ModelFile(t.Context(), "o/m", "f.json")
	wantError(t, err, "set HF_HOME")
}

func TestBadNamesAreRefused(t *testing.T) {
	_, home := mockHub(t, noRequests(t))
	for _, spec := range []string{
		"", "o/d", "o/d/c", "o/d/c/s/t",
		"o/d/../x.csv", "../d/c/s", "o/d/c/..", "o/d//s", "o/d/c/", "o--p/d/x.csv",
	} {
		_, err := FromEnv().Dataset(t.Context(), spec)
		wantError(t, err, "get the dataset "+spec)
	}
	for _, c := range []struct{ id, name string }{
		{"..", "f"}, {"a/b/c", "f"}, {"o/m?x", "f"}, {"o/m", "../f"}, {"o/m", "/f"}, {"o/m", ""},
	} {
		_, err := FromEnv().ModelFile(t.Context(), c.id, c.name)
		wantError(t, err, "is not a")
	}
	t.Setenv("HF_ENDPOINT", strings.TrimPrefix(os.Getenv("HF_ENDPOINT"), "http://"))
	_, err := FromEnv().ModelFile(t.Context(), "o/m", "f")
	wantError(t, err, "HF_ENDPOINT must be")
	wantFiles(t, home, 0)
}

func TestTokenGoesOnlyToTheEndpoint(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "[%s]", r.Header.Get("Authorization")) }
	cdn := httptest.NewServer(http.HandlerFunc(echo))
	defer cdn.Close()
	_, home := mockHub(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api/datasets/o/d/parquet/c/s":
			fmt.Fprintf(w, `["/moved","/away",%q]`, cdn.URL)
		case "/moved":
			http.Redirect(w, r, "/here", http.StatusFound)
		case "/away":
			http.Redirect(w, r, cdn.URL, http.StatusFound)
		default:
			echo(w, r)
		}
	})
	write(t, filepath.Join(home, "token"), "saved\n")
	wantModelFile(t, impatient(), "[Bearer saved]")
	t.Setenv("HF_TOKEN", "set")
	wantDataset(t, "o/d/c/s", ".parquet", "[Bearer set]", "[]", "[]")
}
