package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/trial"
)

const anotherFolder = "Name another folder with --out"

// resume takes over the run that the folder holds, if it holds one. It refuses a run whose cells were measured on
// anything other than the new ones would be.
func (c *Campaign) resume(planText []byte) error {
	r := c.recorder
	before, kept, err := r.folder.Recover(c.options.Watcher.Alert)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = os.Stat(r.folder.Path(store.HostsDir))
	hadRemotes := err == nil
	maps.DeleteFunc(kept, func(_ string, c results.Cell) bool { return !c.Finished })
	dropBrokenInterleavings(kept)

	sameFingerprint := before.Run.Plan == r.run.Plan
	if !sameFingerprint && !matchesFirstRelease(before, c.cells) {
		if !hadRemotes && len(before.Cells) == 0 && len(kept) == 0 {
			return nil // It never began.
		}
		stored, _ := os.ReadFile(r.folder.Path(store.PlanFile)) // It serves only to explain.
		return fmt.Errorf("%s holds a run of another plan: %s\n%s",
			r.folder.Dir, difference(string(stored), string(planText), c.cells), anotherFolder)
	}
	was, is := before.Run.Label, r.run.Label
	if was != "" && is != "" && was != is {
		return fmt.Errorf("%s holds the run labelled %q, whose figures must not pass for those of %q\n%s",
			r.folder.Dir, was, is, anotherFolder)
	}
	// A remote host may still be at work on what it was sent, though none of its cells has been kept.
	if sameFingerprint && (len(kept) > 0 || hadRemotes) {
		if name, changed := changedInput(before.Run.Inputs, r.run.Inputs); changed {
			return fmt.Errorf("%s holds a run of another plan: its %s has changed\n%s",
				r.folder.Dir, name, anotherFolder)
		}
	}
	r.kept = kept
	r.keptHosts = slices.Clone(before.Run.Hosts)
	if err := c.checkSameHere(); err != nil {
		return err
	}
	r.restore(before)
	c.announceResume(before, sameFingerprint)
	return nil
}

func changedInput(was, is map[string]string) (name string, changed bool) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)
	for _, name := range names {
		if was[name] != is[name] {
			return name, true
		}
	}
	return "", false
}

// checkSameHere checks that this machine, and the servers that it reaches, are those that the kept cells measured.
func (c *Campaign) checkSameHere() error {
	for _, cell := range c.cells {
		if cell.Host.Remote() {
			continue
		}
		var version string
		if client := c.local.Targets.Running(cell); client != nil {
			version = client.Version()
		}
		if err := c.recorder.checkSame(cell, c.local.Targets.Hardware, version); err != nil {
			return err
		}
	}
	return nil
}

// checkSame checks a cell's machine against the one that had its host's name before, and its server's version, if
// that is known, against the one that was measured. What has no kept cell may change.
func (r *recorder) checkSame(cell plan.Cell, hardware telemetry.Hardware, version string) error {
	for _, kept := range r.keptOf(cell) {
		if err := r.checkVersion(kept, version); err != nil {
			return err
		}
		i := slices.IndexFunc(r.keptHosts, named(kept.Host))
		if i < 0 {
			continue
		}
		if change := hardwareChange(r.keptHosts[i].Hardware, hardware); change != "" {
			return fmt.Errorf("%s holds cells that were measured on other hardware: the host %s had %s\n%s",
				r.folder.Dir, kept.Host, change, anotherFolder)
		}
	}
	return nil
}

// checkSameEngine checks a managed server, which tells its version only once it has started, against the kept cells
// that started the same program or image.
func (r *recorder) checkSameEngine(cell plan.Cell, facts trial.Facts) error {
	engine := func(c plan.Cell) [5]string {
		return [...]string{c.Host.Name, c.Server.Engine, c.Server.Program, c.Server.Command, c.Server.Image}
	}
	for _, kept := range r.kept {
		s := r.byIndex[kept.Index]
		if s == nil || !cell.Server.Managed() || engine(s.Cell) != engine(cell) {
			continue
		}
		if err := r.checkVersion(kept, facts.Server.Version); err != nil {
			return err
		}
	}
	return nil
}

func (r *recorder) checkVersion(kept results.Cell, version string) error {
	was := kept.Server.Version
	if was == "" || version == "" || was == version {
		return nil
	}
	return fmt.Errorf("%s holds cells that measured version %s of the server, which is now version %s\n%s",
		r.folder.Dir, was, version, anotherFolder)
}

// keptOf returns what was kept of one cell of the plan: its result, or its search's probes.
func (r *recorder) keptOf(cell plan.Cell) []results.Cell {
	if cell.Load.Search == "" && cell.Tuning == nil {
		if kept, ok := r.kept[cell.Params().ID()]; ok {
			return []results.Cell{kept}
		}
		return nil
	}
	var probes []results.Cell
	for _, kept := range r.kept {
		if kept.Index == cell.Index {
			probes = append(probes, kept)
		}
	}
	return probes
}

// hardwareChange describes the first difference that matters, as in "2 CPUs, and now has 4 CPUs". Another machine of
// the same type has other GPU ids, a little more or less memory and perhaps another kernel, so those do not count.
func hardwareChange(was, is telemetry.Hardware) string {
	describe := func(h telemetry.Hardware) []string {
		var gpus []string
		for _, gpu := range h.GPUs {
			gpus = append(gpus, gpu.Name)
		}
		return []string{
			h.OS + "/" + h.Arch,
			fmt.Sprintf("the CPU %q", h.CPU),
			fmt.Sprintf("%d CPUs", h.CPUs),
			fmt.Sprintf("the GPUs %q", gpus),
			fmt.Sprintf("the GPU driver %q", h.Driver),
		}
	}
	now := describe(is)
	for i, before := range describe(was) {
		if before != now[i] {
			return before + ", and now has " + now[i]
		}
	}
	least, most := min(was.MemoryMiB, is.MemoryMiB), max(was.MemoryMiB, is.MemoryMiB)
	if most-least > most/10 {
		return fmt.Sprintf("%d MiB of memory, and now has %d MiB", was.MemoryMiB, is.MemoryMiB)
	}
	return ""
}

// restore puts the kept cells back in their places, under the plan's present SLO.
func (r *recorder) restore(before *results.Results) {
	r.run.ID = before.Run.ID
	r.run.Started = before.Run.Started
	r.run.Label = cmp.Or(r.run.Label, before.Run.Label)
	r.run.Hosts = before.Run.Hosts

	r.restoreEarlySearches(before)

	byStart := func(a, b results.Cell) int { return a.Started.Compare(b.Started) }
	for _, stored := range slices.SortedFunc(maps.Values(r.kept), byStart) {
		kept, err := r.underPlansSLO(stored)
		if err != nil {
			r.measureAgain(stored, err)
			continue
		}
		if s := r.byIndex[kept.Index]; s != nil {
			kept.TakePriceFlags(s.Flags())
		}
		r.kept[kept.ID] = kept
		r.watcher.Kept(kept)
		// A search on this machine puts its probes back itself, as it retraces its steps.
		if s := r.byIndex[kept.Index]; s != nil && (s.Host.Remote() || s.search != nil || !kept.IsProbe()) {
			s.cells = append(s.cells, kept)
		}
	}
	for _, search := range before.Searches {
		if s := r.byIndex[search.Index]; s != nil && s.Host.Remote() {
			s.search = &search
		}
	}
	r.restoreTuning(before)
}

// measureAgain gives up a kept cell whose records could not be judged by a new SLO.
func (r *recorder) measureAgain(c results.Cell, why error) {
	r.watcher.Alert(fmt.Sprintf("%s is measured again, since the new SLO needs its records: %v", c.Name, why))
	delete(r.kept, c.ID)
	if i := slices.IndexFunc(r.run.Hosts, named(c.Host)); i >= 0 {
		r.run.Hosts[i].Done = false
	}
}

// restoreEarlySearches deals with the searches of releases that stored no blocks. No search can retrace their steps,
// so one that ended keeps its answer, and any other begins again.
func (r *recorder) restoreEarlySearches(before *results.Results) {
	lost := func(id string) bool { return !r.kept[id].Finished }
	answered := map[string]bool{}
	for _, search := range before.Searches {
		s := r.byIndex[search.Index]
		if s == nil || search.Interval != nil || search.Problem != "" || slices.ContainsFunc(search.Probes, lost) {
			continue
		}
		s.search = &search
		for _, id := range search.Probes {
			answered[id] = true
		}
	}
	maps.DeleteFunc(r.kept, func(id string, c results.Cell) bool {
		s := r.byIndex[c.Index]
		local := s != nil && !s.Host.Remote()
		return local && c.IsProbe() && c.Blocks == nil && !answered[id]
	})
}

func (c *Campaign) announceResume(before *results.Results, inputsChecked bool) {
	r, watcher := c.recorder, c.options.Watcher
	switch {
	case c.tunes():
		c.announceTuning()
	case before.Run.Complete && allFinished(before.Cells) && len(r.kept) >= len(before.Cells):
		watcher.Alert(fmt.Sprintf(
			"Nothing is measured: %s already holds this whole run, from %s. For a new one, name another --out.",
			r.folder.Dir, before.Run.Started.Local().Format(time.DateTime)))
	case len(r.kept) > 0:
		watcher.Note(fmt.Sprintf("Resuming %s: the finished cells are kept, %d in all.", r.folder.Dir, len(r.kept)))
	}
	if n := unfinishedInterleaved(before, r.kept); n > 0 {
		watcher.Alert(fmt.Sprintf("%d interleaved cells are measured again from their first repeat: "+
			"not all of them had finished, and only repeats that were measured together can be paired.", n))
	}
	if n := c.rejudged(before); n > 0 {
		watcher.Alert(fmt.Sprintf("The SLO has changed, so %d kept cells were judged again from their records.", n))
	}
	if !inputsChecked && len(r.kept) > 0 {
		watcher.Note("An earlier release began this run. Its cells keep their stored verdicts, " +
			"and only the size and the start of its datasets could be checked for changes.")
	}
}

// rejudged counts the kept cells whose SLO is not the one that they were stored with.
func (c *Campaign) rejudged(before *results.Results) int {
	var count int
	for _, stored := range before.Cells {
		if kept, ok := c.recorder.kept[stored.ID]; ok && !kept.SLO.Asked().Equal(stored.SLO.Asked()) {
			count++
		}
	}
	return count
}

// difference names a line that only one of two plans has, of those that may not change.
func difference(stored, asked string, cells []plan.Cell) string {
	mayChange := []string{"url:", "usd_per"}
	if !slices.ContainsFunc(cells, func(c plan.Cell) bool { return c.Load.Search != "" || c.Tuning != nil }) {
		mayChange = append(mayChange, "slo:", "error_rate:", "_mean:", "_max:", "_p5", "_p9")
	}
	firstOnlyIn := func(text, other string) string {
		others := strings.Split(other, "\n")
		for line := range strings.SplitSeq(text, "\n") {
			free := slices.ContainsFunc(mayChange, func(key string) bool { return strings.Contains(line, key) })
			if !free && !slices.Contains(others, line) {
				return strings.TrimSpace(line)
			}
		}
		return ""
	}
	if line := firstOnlyIn(asked, stored); line != "" {
		return fmt.Sprintf("this one has %q, and its %s has not", line, store.PlanFile)
	}
	if line := firstOnlyIn(stored, asked); line != "" {
		return fmt.Sprintf("its %s has %q, and this one has not", store.PlanFile, line)
	}
	return "a file that it reads, the server's model or the number of GPUs has changed"
}
