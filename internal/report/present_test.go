package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/results"
)

// stored makes a run in a folder that is named for its label.
func stored(label string, cells ...results.Cell) archive.Run {
	r := runOf(cells...)
	r.Run.Label = label
	r.Run.Hosts = []results.Host{{Name: "local"}}
	for i := range r.Cells {
		r.Cells[i].Dir = "cells/" + r.Cells[i].ID
	}
	return archive.Run{Results: r, Path: label}
}

func checkCells(t *testing.T, r *results.Results, want ...string) {
	t.Helper()
	var got []string
	for _, c := range r.Cells {
		got = append(got, fmt.Sprint(c.Name, " in ", c.Dir))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestPresentShowsOnlyARerun(t *testing.T) {
	old := stored("old", cellAt(1, 2), cellAt(8, 10))
	old.Run.Complete = false
	old.Run.Simulated = true
	old.Searches = []results.Search{{Name: "replaced"}}
	rerun := stored("new", cellAt(1, 3), cellAt(8, 11))
	rerun.Searches = []results.Search{{Name: "rerun"}}

	got := Present([]archive.Run{old, rerun})
	checkCells(t, got, "c1 in new/cells/id1", "c8 in new/cells/id8")
	if !got.Run.Complete || got.Run.Simulated || len(got.Searches) != 1 || got.Searches[0].Name != "rerun" {
		t.Errorf("the replaced run shows in %+v, or in %+v", got.Run, got.Searches)
	}
	checkCells(t, rerun.Results, "c1 in cells/id1", "c8 in cells/id8")
}

func TestPresentJoinsRunsOfDifferentCells(t *testing.T) {
	first := stored("first", with(cellAt(1, 2), "model", "a"))
	first.Run.Complete = false
	first.Run.Simulated = true
	first.Searches = []results.Search{{Name: "kept"}}
	second := stored("second", with(cellAt(8, 10), "model", "b"))
	second.Run.Hosts = append(second.Run.Hosts, results.Host{Name: "gpu"})

	got := Present([]archive.Run{first, second})
	checkCells(t, got, "model=a concurrency=1 in first/cells/id1", "model=b concurrency=8 in second/cells/id8")
	if run := got.Run; run.Label != "second" || run.Complete || !run.Simulated {
		t.Errorf("the run is %+v, want the second's label, incomplete and simulated", run)
	}
	if hosts := got.Run.Hosts; len(hosts) != 2 || hosts[0].Name != "local" || hosts[1].Name != "gpu" {
		t.Errorf("the hosts are %+v, want local and gpu", hosts)
	}
	if len(got.Searches) != 1 {
		t.Errorf("the searches are %+v, want the first run's", got.Searches)
	}
}

func TestWhatAPartialRunLacksNamesItsOwnRun(t *testing.T) {
	whole := stored("monday", cellAt(1, 2), cellAt(8, 10))
	whole.Run.Started = time.Date(2026, 3, 2, 2, 0, 0, 0, time.UTC)
	whole.Searches = []results.Search{{Key: "rate", Capacity: new(24.0), Above: new(25.0)}}
	got := Present([]archive.Run{whole, stored("tuesday", cellAt(1, 3))})

	const run = "monday (2026-03-02 02:00 UTC)"
	checkCells(t, got, "concurrency=8 in monday/cells/id8", "concurrency=1 in tuesday/cells/id1")
	if got.Cells[0].FromRun != run || got.Cells[1].FromRun != "" || whole.Cells[1].FromRun != "" {
		t.Errorf("the cells are from %q and %q", got.Cells[0].FromRun, got.Cells[1].FromRun)
	}
	comment := written(t, func(w io.Writer) error { return Markdown(w, got) })
	export := written(t, func(w io.Writer) error { return Benchmarks(w, got, true) })
	for _, want := range []string{
		"Capacity from the earlier run " + run + ": ",
		"That cell's figures are from the earlier run " + run,
		"| valid | " + run + " |",
		`"extra": "valid from the earlier run ` + run,
	} {
		if !strings.Contains(comment+export, want) {
			t.Errorf("%q is not in\n%s%s", want, comment, export)
		}
	}
}
