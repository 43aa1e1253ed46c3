package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/inferbench/inferbench/internal/results"
)

// ErrDamaged is the cause of an error about a file that is there, but does not hold what it should.
var ErrDamaged = errors.New("cut off or damaged")

// SaveResults replaces results.json. All of it but the cells, which have files of their own, also goes in run.json,
// so that each of these files can be made again from the others.
func (f *Folder) SaveResults(all *results.Results) error {
	if err := f.SaveJSON(ResultsFile, all); err != nil {
		return err
	}
	rest := *all
	rest.Cells = nil
	return f.SaveJSON(RunFile, rest)
}

// SetAside renames a damaged file, so that it is out of the way and yet not lost.
func (f *Folder) SetAside(name string) error {
	return os.Rename(f.Path(name), f.Path(name)+".damaged")
}

// hasRunFile reports whether dir has a whole run.json, which shows that it is a run's folder.
func hasRunFile(dir string) bool {
	_, err := readRun(filepath.Join(dir, RunFile))
	return err == nil
}

// readRun reads a results.json or a run.json that we wrote. So one that names no run, such as null, is damaged.
func readRun(name string) (*results.Results, error) {
	r, err := ReadResults(name)
	if errors.Is(err, errNoSchema) || err == nil && r.Run.ID == "" {
		return nil, fmt.Errorf("%s is %w: it names no run", name, ErrDamaged)
	}
	return r, err
}

// Recover returns the folder's results, and the cells that have been saved, by their IDs. It makes a damaged file or
// a missing results.json again from the others where it can, and tells say what it did.
func (f *Folder) Recover(say func(string)) (*results.Results, map[string]results.Cell, error) {
	all, err := readRun(f.Path(ResultsFile))
	missing := errors.Is(err, fs.ErrNotExist) && hasRunFile(f.Dir)
	rebuild := missing || errors.Is(err, ErrDamaged)
	if rebuild {
		var runErr error
		all, runErr = readRun(f.Path(RunFile))
		if runErr != nil {
			return nil, nil, fmt.Errorf("%w\nNo whole %s is there to rebuild it from: name another folder with --out",
				err, RunFile)
		}
	} else if err != nil {
		return nil, nil, err
	}

	cells, err := f.recoverCells(all.Cells, say)
	if err != nil {
		return nil, nil, err
	}
	if rebuild {
		all.Cells = cells
		fault := "missing"
		if !missing {
			fault = "damaged"
			if err := f.SetAside(ResultsFile); err != nil {
				return nil, nil, err
			}
		}
		if err := f.SaveResults(all); err != nil {
			return nil, nil, err
		}
		say(fmt.Sprintf("%s was %s, and has been made again from the cells' folders.", f.Path(ResultsFile), fault))
	}
	byID := map[string]results.Cell{}
	for _, c := range cells {
		byID[c.ID] = c
	}
	return all, byID, nil
}

// recoverCells reads each cell's own file. Listed are the cells of results.json.
func (f *Folder) recoverCells(listed []results.Cell, say func(string)) ([]results.Cell, error) {
	var cells []results.Cell
	entries, _ := os.ReadDir(f.Path(CellsDir)) // a new run has none
	for _, entry := range entries {
		dir := path.Join(CellsDir, entry.Name())
		name := path.Join(dir, CellFile)
		var c results.Cell
		err := ReadJSON(f.Path(name), &c)
		if err == nil && c.ID == "" {
			err = ErrDamaged // It is JSON, such as null, but no cell.
		}
		switch {
		case err == nil:
			cells = append(cells, c)
			continue
		case !entry.IsDir() || errors.Is(err, fs.ErrNotExist):
			continue
		case !errors.Is(err, ErrDamaged):
			return nil, err
		}

		if err := f.SetAside(name); err != nil {
			return nil, err
		}
		i := slices.IndexFunc(listed, func(c results.Cell) bool { return c.Dir == dir })
		if i < 0 {
			say(fmt.Sprintf("%s was damaged, so its cell is measured again.", f.Path(name)))
			continue
		}
		if err := f.SaveCell(listed[i]); err != nil {
			return nil, err
		}
		cells = append(cells, listed[i])
		say(fmt.Sprintf("%s was damaged, and has been made again from %s.", f.Path(name), ResultsFile))
	}
	return cells, nil
}
