// Package store keeps a run's folder. It knows nothing of statistics.
package store

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/textfile"
)

// The files of a run folder, and of each cell's.
const (
	PlanFile    = "plan.yaml"
	ResultsFile = "results.json"
	RunFile     = "run.json"
	ReportFile  = "report.html"
	lockFile    = ".inferbench.lock"
	SpendFile   = "spend.json"
	HostsDir    = "hosts"
	CellsDir    = "cells"

	CellFile      = "cell.json"
	SpecFile      = "spec.json"
	OutcomesFile  = "outcomes.jsonl"
	DetailFile    = "detail.json"
	RecordsFile   = "requests.jsonl"
	TelemetryFile = "telemetry.jsonl"
	ServerLog     = "server.log"
)

// A Folder is a run's folder, which one process at a time may write.
type Folder struct {
	Dir  string
	lock *flock.Flock
}

// Open takes dir, which must be new, empty or a run's.
func Open(dir string) (*Folder, error) {
	entries, _ := os.ReadDir(dir)
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == lockFile }) {
		if _, err := ReadResults(dir); err != nil && !hasRunFile(dir) {
			return nil, fmt.Errorf("%s is not empty, and holds no run: name another folder with --out", dir)
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("create the run folder: %w", err)
	}
	f := &Folder{dir, flock.New(filepath.Join(dir, lockFile))}
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the run folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf(
			"another inferbench is running in %s: wait for it, or name another folder with --out", dir)
	}
	return f, nil
}

// Close lets another process have the folder.
func (f *Folder) Close() { f.lock.Close() }

// Path returns the path of something in the folder.
func (f *Folder) Path(elem ...string) string { return filepath.Join(f.Dir, filepath.Join(elem...)) }

// Save replaces a file of the folder.
func (f *Folder) Save(name string, text []byte) error {
	return WriteFile(f.Path(name), func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}

// SaveJSON replaces a JSON file of the folder.
func (f *Folder) SaveJSON(name string, v any) error {
	return WriteFile(f.Path(name), func(w io.Writer) error { return EncodeJSON(w, v) })
}

// SaveCompactJSON is SaveJSON for a file of many numbers, which nobody reads by eye.
func (f *Folder) SaveCompactJSON(name string, v any) error {
	return WriteFile(f.Path(name), func(w io.Writer) error { return json.NewEncoder(w).Encode(v) })
}

// ResetCell gives a cell an empty folder.
func (f *Folder) ResetCell(cellDir string) error {
	if err := os.RemoveAll(f.Path(cellDir)); err != nil {
		return err
	}
	return os.MkdirAll(f.Path(cellDir), 0o777)
}

// SaveCell is a cell's last write: from then on a resumed run may keep it.
func (f *Folder) SaveCell(c results.Cell) error {
	return f.SaveJSON(filepath.Join(c.Dir, CellFile), c)
}

var errNoSchema = errors.New("it has no schema")

// ReadResults reads a run's folder, or its results.json.
func ReadResults(path string) (*results.Results, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, ResultsFile)
	}
	r := new(results.Results)
	err := ReadJSON(path, r)
	switch {
	case r.Schema > results.Schema:
		return nil, fmt.Errorf("%s has schema %d, and this inferbench reads up to %d: use a newer one",
			path, r.Schema, results.Schema)
	case err != nil:
		return nil, err
	case r.Schema < 1 && filepath.Base(path) == ResultsFile && hasRunFile(filepath.Dir(path)):
		return nil, fmt.Errorf("%s is %w: %w", path, ErrDamaged, errNoSchema)
	case r.Schema < 1:
		return nil, fmt.Errorf("%s is not the results of a run: %w", path, errNoSchema)
	}
	r.MarkSimulated() // The first release did not know the simulated engine by its URL.
	return r, nil
}

// maxJSON holds the results of the largest plan, and keeps a mistaken path from filling memory.
const maxJSON = 2 << 30

// ReadJSON reads a file of a run's folder.
func ReadJSON(path string, v any) error {
	text, err := textfile.Read(path, maxJSON)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, v); err != nil {
		return fmt.Errorf("%s is %w: %w", path, ErrDamaged, err)
	}
	return nil
}

var unsafeRun = regexp.MustCompile(`[^a-zA-Z0-9.]+`)

// CellDir returns a cell's folder, relative to the run's.
func CellDir(name, id string) string {
	safe := strings.Trim(unsafeRun.ReplaceAllString(name, "-"), "-.")
	return path.Join(CellsDir, fmt.Sprintf("%.60s-%s", safe, id))
}

// HostDir returns a remote host's folder, relative to the run's.
func HostDir(name string) string {
	sum := sha256.Sum256([]byte(name))
	return path.Join(HostsDir, path.Base(CellDir(name, hex.EncodeToString(sum[:3]))))
}

// HostDirs returns the folders of a run's remote hosts.
func HostDirs(runDir string) []string {
	entries, _ := os.ReadDir(filepath.Join(runDir, HostsDir)) // a run on this machine has none
	var dirs []string
	for _, entry := range entries {
		dirs = append(dirs, filepath.Join(runDir, HostsDir, entry.Name()))
	}
	return dirs
}

// EncodeJSON writes v as the folder's files hold it.
func EncodeJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// WriteFile replaces a file in one step, so that a crash or a full disk leaves the old one whole.
func WriteFile(name string, write func(io.Writer) error) error {
	partial := name + ".partial"
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.Create(partial)
	if err != nil {
		return err
	}
	err = errors.Join(write(file), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(partial, name)
	}
	if err != nil {
		_ = os.Remove(partial) // The first error is the one to report.
	}
	return err
}
