//go:build linux || darwin

package torchbench_test

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/compat/torchbench"
	"github.com/inferbench/inferbench/internal/torchserve/torchtest"
)

func TestMain(m *testing.M) {
	torchtest.Main()
	clitest.Main(m)
}

const properties = "job_queue_size=1000\n"

// A checkout is a working directory with a mock for TorchServe on the PATH.
type checkout struct {
	*testing.T
	dir, mockDir string
}

func newCheckout(t *testing.T, o torchtest.Options, files map[string]string) checkout {
	c := checkout{T: t, dir: t.TempDir(), mockDir: torchtest.Install(t, o)}
	torchbench.WriteFiles(t, c.dir, map[string]string{
		"in.jpg":                       "x",
		"config.properties":            properties,
		"benchmarks/config.properties": properties,
	})
	torchbench.WriteFiles(t, c.dir, files)
	return c
}

func (c checkout) run(args string) *clitest.Process {
	p := clitest.Command(c.T, strings.Fields(args)...)
	p.Dir = c.dir
	return p.With("PATH="+c.mockDir+":"+os.Getenv("PATH"), "TMPDIR="+c.TempDir()).Wait()
}

func (c checkout) read(name string) string {
	c.Helper()
	text, err := os.ReadFile(filepath.Join(c.dir, name))
	if err != nil {
		c.Fatal(err)
	}
	return string(text)
}

func (c checkout) want(name, text string) {
	c.Helper()
	if got := c.read(name); got != text {
		c.Errorf("%s:\n got %q\nwant %q", name, got, text)
	}
}

func (c checkout) glob(pattern string) []string {
	var names []string
	paths, _ := filepath.Glob(filepath.Join(c.dir, pattern))
	for _, path := range paths {
		names = append(names, strings.TrimPrefix(path, c.dir+"/"))
	}
	return names
}

// unpack returns the files of a .tar.gz. Those from within the checkout are named relative to it.
func (c checkout) unpack(name string) map[string]string {
	zipped, err := gzip.NewReader(strings.NewReader(c.read(name)))
	if err != nil {
		c.Fatal(err)
	}
	files := map[string]string{}
	archive := tar.NewReader(zipped)
	for {
		header, err := archive.Next()
		if err != nil {
			return files
		}
		text, _ := io.ReadAll(archive)
		files[strings.TrimPrefix("/"+header.Name, c.dir+"/")] = string(text)
	}
}
