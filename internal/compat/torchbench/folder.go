package torchbench

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/store"
)

// The working folder, and its files.
const (
	workFolder = "benchmark"
	resultFile = "result.txt"
	serverLog  = "logs/model_metrics.log"
	statsFile  = "logs/stats_metrics.json"
)

// folders are where one cell's files go. By default they are the same one.
type folders struct{ work, report string }

// clear removes an earlier cell's figures, so that none is taken for the next one's. It removes nothing else.
func (f folders) clear() error {
	names := []string{resultFile, serverLog, statsFile}
	for _, m := range allMetrics {
		names = append(names, m.file+".txt")
	}
	return errors.Join(remove(f.work, names...), remove(f.report, reportFile, latencyPlot, profilePlot))
}

// A writer writes the content of one file.
type writer func(io.Writer) error

// save writes a cell's files, and returns their paths.
func (f folders) save(c *cell, s *sample, r *row) ([]string, error) {
	files := f.files(c, s, r)
	paths := slices.Sorted(maps.Keys(files))
	for _, path := range paths {
		if err := store.WriteFile(path, files[path]); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// files returns the writer of each of a cell's files, by its path.
func (f folders) files(c *cell, s *sample, r *row) map[string]writer {
	work := func(name string) string { return filepath.Join(f.work, name) }
	report := func(name string) string { return filepath.Join(f.report, name) }
	files := map[string]writer{
		report(reportFile): r.write,
		work(resultFile):   func(w io.Writer) error { return s.writeResult(w, c) },
		work(serverLog):    fileContents(filepath.Join(s.dir, store.ServerLog)),
	}
	for _, m := range c.metrics() {
		files[work(m.file+".txt")] = numberLines(s.server[m.file])
	}
	if c.on("generate_graphs") {
		files[report(latencyPlot)] = s.plotLatency
		files[report(profilePlot)] = s.plotProfile
	}
	if c.name != "" {
		files[work(statsFile)] = r.writeStats
	}

	// The input and the properties are copied, unless the user's own file is already at the copy's path.
	input := c.settings["input"]
	inputCopy := work("input")
	if !sameFile(inputCopy, input) {
		files[inputCopy] = fileContents(input)
	}
	properties := c.settings["config_properties"]
	propertiesCopy := work(filepath.Join("conf", filepath.Base(properties)))
	if !sameFile(propertiesCopy, properties) {
		files[propertiesCopy] = c.writeProperties
	}
	return files
}

func (c *cell) writeProperties(w io.Writer) error {
	if err := copyTo(w, c.settings["config_properties"]); err != nil {
		return err
	}
	if !c.cpuLauncher {
		return nil
	}
	_, err := fmt.Fprintf(w, "\n%s\n", strings.Join(cpuLauncherProperties, "\n"))
	return err
}

// numberLines writes one value a line.
func numberLines(values []float64) writer {
	return func(w io.Writer) error {
		buffer := bufio.NewWriter(w)
		for _, v := range values {
			fmt.Fprintln(buffer, formatFloat(v))
		}
		return buffer.Flush()
	}
}

func fileContents(path string) writer {
	return func(w io.Writer) error { return copyTo(w, path) }
}

func copyTo(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

func copyFile(to, from string) error { return store.WriteFile(to, fileContents(from)) }

func sameFile(a, b string) bool {
	one, _ := os.Stat(a)
	other, _ := os.Stat(b)
	return os.SameFile(one, other)
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// remove removes those of the files that exist.
func remove(dir string, names ...string) error {
	for _, name := range names {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// tarball writes a .tar.gz. files maps each name in the archive to the path of the file to pack.
func tarball(files map[string]string) writer {
	return func(w io.Writer) error {
		zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // Only a bad level is an error.
		archive := tar.NewWriter(zipped)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if err := addToTar(archive, name, files[name]); err != nil {
				return err
			}
		}
		return errors.Join(archive.Close(), zipped.Close())
	}
}

// addToTar packs one file. As with the tar command, its name loses any leading slash.
func addToTar(archive *tar.Writer, name, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	header := &tar.Header{
		Name:    strings.TrimPrefix(filepath.ToSlash(name), "/"),
		Size:    info.Size(),
		Mode:    0o644,
		ModTime: info.ModTime(),
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	return copyTo(archive, path)
}
