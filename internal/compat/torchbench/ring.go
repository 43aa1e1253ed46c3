package torchbench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/compat"
)

// UpdateTool is 'inferbench as update-artifacts'.
var UpdateTool = compat.Tool{
	Name: updateName, Short: updateShort, Main: update,
	Example: "--input_dir /tmp/ts_benchmark --output_dir /tmp/ts_artifacts",
}

const (
	updateName  = "update-artifacts"
	updateShort = "TorchServe's update_artifacts.py: the rolling store of past runs"

	defaultReports   = "/tmp/ts_benchmark"
	defaultArtifacts = "/tmp/ts_artifacts"
	// ringSize is the number of ids that the store's runs go round. One id is
	// always free, and that gap is all that tells the newest run from the oldest.
	ringSize = 30
)

func update(_ context.Context, args []string, env compat.Env) error {
	p := newParser(updateName, "A drop-in for "+updateShort+".")
	from := p.String("input_dir", defaultReports, "the `folder` of the run to add")
	dir := p.String("output_dir", defaultArtifacts, "the store's `folder`")
	if err := p.parse(args, 0, env.Out); err != nil {
		return err
	}
	cells, err := reportedCells(*from)
	if err != nil {
		return err
	}
	// Check every report first, because a damaged one would spoil a month of baselines.
	for _, name := range cells {
		if _, err := readRow(filepath.Join(*from, name, reportFile)); err != nil {
			return err
		}
	}
	kept, free := readRing(*dir)
	if free < 0 {
		return fmt.Errorf("%s has a run at each of the ids 0 to %d, so its oldest is unknown: remove that one",
			*dir, ringSize-1)
	}
	run := filepath.Join(*dir, strconv.Itoa(free))
	fmt.Fprintln(env.Out, "Creating artifacts ", run)
	for _, name := range cells {
		if err := copyFile(filepath.Join(run, name, reportFile), filepath.Join(*from, name, reportFile)); err != nil {
			return errors.Join(err, clearCells(run, cells, reportFile))
		}
	}
	if len(kept) < ringSize-1 {
		return nil
	}
	fmt.Fprintln(env.Out, "Removing artifacts ", kept[0])
	return removeRun(kept[0])
}

// readRing returns the folders of a store's runs, the oldest first, and its lowest free id, or -1 if none is free.
// The runs below that id are the newer ones, since each new run takes the lowest free id.
func readRing(dir string) ([]string, int) {
	var older, newer []string
	free := -1
	for id := range ringSize {
		run := filepath.Join(dir, strconv.Itoa(id))
		used := hasReports(run)
		switch {
		case used && free < 0:
			newer = append(newer, run)
		case used:
			older = append(older, run)
		case free < 0:
			free = id
		}
	}
	return slices.Concat(older, newer), free
}

// subfolders names the folders in dir that are not hidden. A missing dir has none.
func subfolders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, ".") && isFolder(filepath.Join(dir, name)) {
			names = append(names, name)
		}
	}
	return names, err
}

// isFolder is also true of a link to a folder.
func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// cellsIn names the cells that have a report in a run's folder.
func cellsIn(run string) ([]string, error) {
	names, err := subfolders(run)
	var cells []string
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(run, name, reportFile)); !errors.Is(err, fs.ErrNotExist) {
			cells = append(cells, name)
		}
	}
	return cells, err
}

func hasReports(run string) bool {
	cells, _ := cellsIn(run)
	return cells != nil
}

// reportedCells is cellsIn for a run that must have some.
func reportedCells(run string) ([]string, error) {
	cells, err := cellsIn(run)
	if err != nil {
		return nil, err
	}
	if cells == nil {
		return nil, fmt.Errorf("no report was generated: %s holds no <cell>/%s", run, reportFile)
	}
	return cells, nil
}

// clearCells removes those files from the cells of a run, and a cell's folder if that empties it.
func clearCells(run string, cells []string, files ...string) error {
	var errs []error
	for _, name := range cells {
		dir := filepath.Join(run, name)
		if isLink(dir) {
			continue // A link belongs to the user, and so does what it leads to.
		}
		errs = append(errs, remove(dir, files...))
		_ = os.Remove(dir) // The folder stays if it holds anything else.
	}
	return errors.Join(errs...)
}

// removeRun removes a run's reports from the store, to free its id.
func removeRun(run string) error {
	cells, err := cellsIn(run)
	if !isLink(run) {
		err = errors.Join(err, clearCells(run, cells, reportFile))
		_ = os.Remove(run) // The folder stays if it holds anything else.
	}
	if err != nil {
		return err
	}
	if left, _ := cellsIn(run); left != nil {
		return fmt.Errorf("%s is the oldest run, but its %s is reached by a link: move that out, to free the id",
			run, left[0])
	}
	return nil
}
