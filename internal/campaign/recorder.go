package campaign

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/trial"
)

// Past this many cells, results.json is rewritten less often than after each.
const manyCells = 100

// A recorder keeps a run's results, in the order of its plan, and on the disk. Every host's goroutine may call it.
type recorder struct {
	folder     *store.Folder
	watcher    Watcher
	budget     *spend.Budget
	maxUSD     float64
	buysTokens bool
	// kept are the cells that an earlier process finished, by their IDs, and keptHosts the machines that it had.
	// Neither changes once the run has begun.
	kept      map[string]results.Cell
	keptHosts []results.Host

	mu         sync.Mutex
	run        results.Run
	slots      []*slot
	byIndex    map[int]*slot
	tuned      []results.Tuned
	nextSave   time.Time
	incomplete bool
	falls      []results.QualityFall
	ended      bool
}

// A slot holds what came of one cell of the plan: its own result, or the probes of its search.
type slot struct {
	plan.Cell
	price  cost.Price
	cells  []results.Cell
	search *results.Search
}

func newRecorder(folder *store.Folder, cells []plan.Cell, prices []cost.Price, run results.Run) *recorder {
	r := &recorder{folder: folder, kept: map[string]results.Cell{}, run: run, byIndex: map[int]*slot{}}
	r.maxUSD = MaxUSD(cells)
	r.buysTokens = slices.ContainsFunc(cells, buysTokens)
	for i, cell := range cells {
		s := &slot{Cell: cell, price: prices[i]}
		r.slots = append(r.slots, s)
		r.byIndex[cell.Index] = s
	}
	return r
}

// noteHost describes the machine that the cell of that index runs on.
func (r *recorder) noteHost(index int, hardware telemetry.Hardware) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.byIndex[index]
	host := results.Host{Name: s.Host.Label(), Hardware: hardware, InstanceType: s.Host.EC2.InstanceType}
	if usd := s.price.PerHour; usd > 0 {
		host.USDPerHour = &usd
	}
	r.run.Hosts = upsert(r.run.Hosts, host, named(host.Name))
}

func named(name string) func(results.Host) bool {
	return func(h results.Host) bool { return h.Name == name }
}

func (r *recorder) hostIsDone(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.run.Hosts, named(name))
	return i >= 0 && r.run.Hosts[i].Done
}

// finishHost notes that a remote host, which has been noted, has nothing left to do.
func (r *recorder) finishHost(name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.run.Hosts[slices.IndexFunc(r.run.Hosts, named(name))].Done = true
	return r.save()
}

func (r *recorder) cellsOf(host string) []results.Cell {
	r.mu.Lock()
	defer r.mu.Unlock()
	var cells []results.Cell
	for _, s := range r.slots {
		if s.Host.Name == host {
			cells = append(cells, s.cells...)
		}
	}
	return cells
}

func (r *recorder) markIncomplete() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.incomplete = true
}

// has reports whether anything has come of the cell of that index.
func (r *recorder) has(index int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byIndex[index].cells != nil
}

// hasAnswer reports whether the search of that index was kept whole from an earlier release.
func (r *recorder) hasAnswer(index int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.byIndex[index].search
	return s != nil && s.Interval == nil && s.Problem == ""
}

func upsert[T any](list []T, v T, same func(T) bool) []T {
	if i := slices.IndexFunc(list, same); i >= 0 {
		list[i] = v
		return list
	}
	return append(list, v)
}

// put adds a result, which has been saved in its own folder, to the plan's cell of that index.
func (r *recorder) put(index int, c results.Cell) error {
	if _, kept := r.kept[c.ID]; !kept {
		r.watcher.Finished(c)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.byIndex[index]
	s.cells = upsert(s.cells, c, func(other results.Cell) bool { return other.ID == c.ID })
	if time.Now().Before(r.nextSave) {
		return nil
	}
	return r.save()
}

// forget takes back what has come of the trials' cells, before their folders are used again.
func (r *recorder) forget(trials []trial.Trial) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range trials {
		r.byIndex[t.Cell.Index].cells = nil
	}
	return r.save()
}

func (r *recorder) putSearch(s results.Search) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := r.byIndex[s.Index]
	if s.Inputs == nil { // A remote host has given its own.
		s.Inputs = slot.Digests
	}
	slot.search = &s
}

// underPlansSLO judges a saved cell again if an earlier process held it against another SLO, and saves it so.
// A probe needs none of that, since its SLO is part of its identity.
func (r *recorder) underPlansSLO(c results.Cell) (results.Cell, error) {
	s := r.byIndex[c.Index]
	if s == nil || c.IsProbe() || len(c.Repeats) == 0 {
		return c, nil
	}
	slo := results.SLOOf(s.SLO)
	if slo.Equal(c.SLO.Asked()) {
		return c, nil
	}
	again, err := replay.Cell(r.folder.Dir, c, replay.Under(slo))
	if err != nil {
		return c, err
	}
	again.Flags = s.Flags()
	if !again.Partial {
		if err := r.folder.SaveSpec(c.Dir, again.Spec); err != nil {
			return c, err
		}
	}
	return again.Cell, r.folder.SaveCell(again.Cell)
}

func (r *recorder) results() *results.Results {
	all := results.New(r.run)
	all.QualityFalls = r.falls
	all.Run.Spend = r.spend()
	for _, s := range r.slots {
		for _, c := range s.cells {
			c.Cost.ClassPrices = classPrices(s.Cell, s.price)
			c.Price(s.price, s.TargetRate) // Pricing here lets a corrected price reach the cells that were kept.
			all.Cells = append(all.Cells, c)
		}
		if s.search != nil {
			all.Searches = append(all.Searches, *s.search)
		}
	}
	if len(r.slots) > 0 && r.slots[0].Tuning != nil {
		all.Tuning = &results.Tuning{Hosts: r.tuned}
	}
	all.PriceProbes()
	all.MarkSimulated()
	return all
}

func (r *recorder) spend() *results.Spend {
	s := &results.Spend{Account: r.budget.Account(), MaxUSD: r.maxUSD, Final: r.ended}
	if s.USD == 0 && !r.buysTokens {
		return nil
	}
	return s
}

// save rewrites results.json. For a large one it also sets a pause, so that saving takes a tenth of the time at most.
func (r *recorder) save() error {
	began := time.Now()
	all := r.results()
	err := r.folder.SaveResults(all)
	if len(all.Cells) > manyCells {
		r.nextSave = time.Now().Add(10 * time.Since(began))
	}
	return err
}

// finish saves the results of a run that ended with that error, or was interrupted.
func (r *recorder) finish(runErr error, interrupted bool) (*results.Results, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	unfinished := slices.ContainsFunc(r.tuned, func(t results.Tuned) bool { return !t.Complete })
	r.run.Complete = runErr == nil && !interrupted && !r.incomplete && !unfinished && !r.budget.Account().Capped
	r.falls = compare.QualityFalls(archive.Run{Results: r.results(), Path: r.folder.Dir})
	r.ended = true
	saveErr := errors.Join(r.budget.Save(), r.save())
	return r.results(), cmp.Or(runErr, saveErr)
}

func allFinished(cells []results.Cell) bool {
	return !slices.ContainsFunc(cells, func(c results.Cell) bool { return !c.Finished })
}
