// Package archive finds stored runs: ours, and other tools' result files.
package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// A Run is results, and where they were found.
type Run struct {
	*results.Results
	// Path is a run's folder, which its cells' folders are relative to, or another tool's file.
	Path string
}

// Title tells the run from others: its label, else its time.
func (r Run) Title() string {
	return cmp.Or(r.Run.Label, r.Run.Started.UTC().Format("2006-01-02 15:04"))
}

// FullTitle gives the run's label, if it has one, and its time.
func (r Run) FullTitle() string {
	started := r.Run.Started.UTC().Format("2006-01-02 15:04 UTC")
	switch {
	case r.Run.Started.IsZero(): // Another tool's file may not say.
		return cmp.Or(r.Run.Label, filepath.Base(r.Path))
	case r.Run.Label == "":
		return started
	}
	return r.Run.Label + " (" + started + ")"
}

// Host returns the host that a cell ran on, as far as it is known.
func (r Run) Host(c *results.Cell) results.Host {
	return r.Results.Host(c.Host)
}

// A Reader reads another tool's result file. It returns nothing for a file that is not one.
type Reader func(path string) ([]*results.Results, error)

// A SeeInstead is what a Reader returns for a file whose run is better read from the file that it names.
type SeeInstead string

func (path SeeInstead) Error() string { return "see " + string(path) }

// maxDepth keeps a mistaken path from walking a whole disk.
const maxDepth = 6

// Read returns the runs at or below the paths, each once, the oldest first.
func Read(paths []string, foreign []Reader) ([]Run, error) {
	return ReadPast(paths, foreign, nil)
}

// ReadPast is Read for a history, in which a run that cannot be read need not spoil the rest. It passes over such a run
// in a folder of runs, and gives skip the reason. A run that a path names itself must still be whole.
func ReadPast(paths []string, foreign []Reader, skip func(error)) ([]Run, error) {
	w := walk{foreign, skip}
	var runs []Run
	seen := map[string]bool{}
	for _, root := range paths {
		found, err := w.find(root, 0)
		if err != nil {
			return nil, err
		}
		if found == nil {
			return nil, fmt.Errorf("%s holds no run: no %s, and no result file of a tool that inferbench reads",
				root, store.ResultsFile)
		}
		// One file may hold several runs, so only what an earlier path led to counts as a duplicate.
		seenBefore := maps.Clone(seen)
		for _, r := range found {
			where, _ := filepath.Abs(r.Path)
			if !seenBefore[where] {
				seen[where] = true
				runs = append(runs, r)
			}
		}
	}
	slices.SortStableFunc(runs, func(a, b Run) int { return a.Run.Started.Compare(b.Run.Started) })
	return runs, nil
}

// A walk goes through folders for runs.
type walk struct {
	foreign []Reader
	skip    func(error) // nil if every run must be read
}

// find returns the runs at or below a path, which is depth folders below one that the user named.
func (w walk) find(path string, depth int) ([]Run, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && depth > 0:
		return nil, nil // It is a broken link.
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist: name a run's folder, a folder of them, or a result file", path)
	case err != nil:
		return nil, err
	}
	if info.IsDir() {
		return w.findInFolder(path, depth)
	}
	return readFile(path, w.foreign, depth == 0)
}

func (w walk) findInFolder(dir string, depth int) ([]Run, error) {
	// A folder that can be listed only in part is still a run, if its results are in that part.
	entries, err := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == store.ResultsFile }) {
		return readFile(filepath.Join(dir, store.ResultsFile), w.foreign, true)
	}
	if err != nil || depth >= maxDepth {
		return nil, err
	}
	var runs []Run
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		found, err := w.find(filepath.Join(dir, entry.Name()), depth+1)
		if err != nil && w.skip == nil {
			return nil, err
		}
		if err != nil {
			w.skip(err)
		}
		runs = append(runs, found...)
	}
	return runs, nil
}

// readFile offers the file to the other tools' readers first.
// If none claims it, it is read as our own results if it must be a run, and is otherwise skipped.
func readFile(path string, foreign []Reader, mustBeRun bool) ([]Run, error) {
	for _, read := range foreign {
		found, err := read(path)
		if other, ok := errors.AsType[SeeInstead](err); ok && mustBeRun {
			return readFile(string(other), foreign, true)
		} else if ok {
			return nil, nil // The walk through its folder comes to that file too.
		}
		if err != nil {
			return nil, err
		}
		var runs []Run
		for _, r := range found {
			runs = append(runs, Run{r, path})
		}
		if runs != nil {
			return runs, nil
		}
	}
	if !mustBeRun {
		return nil, nil
	}
	r, err := store.ReadResults(path)
	if errors.Is(err, store.ErrDamaged) && filepath.Base(path) == store.ResultsFile {
		return nil, fmt.Errorf("%w; resuming its run with the same --out makes it again", err)
	}
	if err != nil {
		return nil, err
	}
	return []Run{{r, filepath.Dir(path)}}, nil
}

// Current returns what describes the present: the latest of each cell and each search. One that a rerun
// left out still counts, until a second one leaves it out too and so shows that it was dropped.
// The runs come back aligned. A cell is rerun on a copy of its files, and also on an edited file of the same name.
func Current(runs []Run) []Run {
	var current []Run
	laterRuns := map[string][]int{} // for each cell or search, some of the later runs that have it
	for i, r := range slices.Backward(Align(runs)) {
		reruns := map[int]bool{}
		wasRerun := func(ids ...string) bool {
			found := false
			for _, id := range slices.Compact(ids) {
				later := laterRuns[id]
				for _, rerun := range later {
					if rerun != i { // Where two files have swapped names, one cell's ID is the other's MatchID.
						reruns[rerun] = true
						found = true
					}
				}
				// Two reruns are enough to drop a cell, so the list need not grow with the history.
				laterRuns[id] = append(later[:min(2, len(later))], i)
			}
			return found
		}

		rest := *r.Results
		rest.Searches = slices.DeleteFunc(slices.Clone(r.Searches), func(s results.Search) bool {
			return wasRerun("search "+s.ID, "search "+s.MatchID())
		})
		rest.Cells = slices.DeleteFunc(slices.Clone(r.Cells), func(c results.Cell) bool {
			rerun := wasRerun(c.ID, c.MatchID())
			if !c.IsProbe() {
				return rerun
			}
			// A probe stays or goes with its search.
			hasProbe := func(s results.Search) bool { return slices.Contains(s.Probes, c.ID) }
			return !slices.ContainsFunc(rest.Searches, hasProbe)
		})
		switch {
		case len(reruns) == 0:
			current = append(current, r)
		case len(reruns) == 1 && len(rest.Cells)+len(rest.Searches) > 0:
			current = append(current, Run{&rest, r.Path})
		}
	}
	slices.Reverse(current)
	return current
}
