package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// maxTurn is far above any plan's turns. It keeps a damaged record from taking all memory.
const maxTurn = 100_000

// Options say how a replay differs from the run. The zero value gives the stored result again.
type Options struct {
	// Change may alter the specification that the records are judged by.
	Change func(*measure.Spec)
	// Each is shown every record, in the order that the requests ended, and may keep it.
	Each func(*record.Record)
}

// Under returns the options that judge a cell by another SLO, or by none.
func Under(slo *measure.SLO) Options {
	return Options{Change: func(spec *measure.Spec) { spec.SLO = slo }}
}

// A Result is a cell as its folder gives it.
type Result struct {
	results.Cell
	Spec measure.Spec
	// Meter has the whole distributions. It is nil for a cell that was never run.
	Meter *measure.Meter
	// Partial says that the folder has records but no specification, so that the verdict is the stored one.
	Partial bool
}

// Cell reads the folder of a stored cell, which is below runDir, and works its result out again.
// What was not measured, such as the cell's name and price, is taken from stored.
func Cell(runDir string, stored results.Cell, o Options) (*Result, error) {
	if len(stored.Repeats) == 0 {
		return &Result{Cell: stored}, nil
	}
	if !filepath.IsLocal(stored.Dir) {
		return nil, fmt.Errorf("the folder of %s, %q, is not inside its run's", stored.Name, stored.Dir)
	}
	dir := filepath.Join(runDir, stored.Dir)
	r := &Result{Cell: stored}
	outcomes, err := r.readSpecAndOutcomes(dir)
	if err != nil {
		return nil, err
	}
	if o.Change != nil {
		o.Change(&r.Spec)
	}
	fold := NewFold(r.Spec)
	if err := feed(fold, dir, outcomes, o.Each); err != nil {
		return nil, err
	}
	fold.Fill(&r.Cell, runDir)
	if r.Requests != stored.Requests {
		return nil, fmt.Errorf("%s does not hold the requests that the results count: it has %d, and they have %d",
			filepath.Join(dir, store.RecordsFile),
			r.Requests.Sent+r.Requests.Warmup, stored.Requests.Sent+stored.Requests.Warmup)
	}
	if r.Partial {
		keepStoredParts(&r.Cell, stored)
	}
	r.Meter = fold.Meter()
	r.Cost.ClassPrices = stored.Cost.ClassPrices
	r.Price(stored.Cost.Price, stored.Cost.TargetRate)
	return r, nil
}

// Folder returns the fold of all that a cell's folder holds, for a cell that has no result yet.
func Folder(dir string, spec measure.Spec) (*Fold, error) {
	outcomes, err := readOutcomes(filepath.Join(dir, store.OutcomesFile))
	if err != nil {
		return nil, err
	}
	fold := NewFold(spec)
	return fold, feed(fold, dir, outcomes, nil)
}

func readOutcomes(path string) ([]results.Outcome, error) {
	var outcomes []results.Outcome
	err := store.ReadLog(path, func(o *results.Outcome) { outcomes = append(outcomes, *o) })
	return outcomes, err
}

func (r *Result) readSpecAndOutcomes(dir string) ([]results.Outcome, error) {
	err := store.ReadJSON(filepath.Join(dir, store.SpecFile), &r.Spec)
	if errors.Is(err, fs.ErrNotExist) {
		r.Partial = true
		r.Spec, err = inferSpec(r.Cell)
		return inferOutcomes(r.Cell), err
	}
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, store.OutcomesFile)
	outcomes, err := readOutcomes(path)
	if err != nil {
		return nil, err
	}
	if len(outcomes) != len(r.Repeats) {
		return nil, fmt.Errorf("%s has %d repeats, and the results have %d", path, len(outcomes), len(r.Repeats))
	}
	return outcomes, nil
}

// feed gives the fold a cell's files in the order that they were written. Only the samples are held in memory.
func feed(fold *Fold, dir string, outcomes []results.Outcome, each func(*record.Record)) error {
	samples := map[int][]telemetry.Sample{}
	err := store.ReadLog(filepath.Join(dir, store.TelemetryFile), func(s *telemetry.Sample) {
		samples[s.Repeat] = append(samples[s.Repeat], *s)
	})
	if err != nil {
		return err
	}

	var repeat int
	advanceTo := func(next int) {
		for ; repeat < next; repeat++ {
			for _, s := range samples[repeat] {
				fold.Sample(s)
			}
			_ = fold.EndRepeat(outcomes[repeat])
		}
	}
	grades, err := store.OpenGrades(dir)
	if err != nil {
		return err
	}
	defer grades.Close()
	var gradesErr error
	var line, damagedLine int
	err = store.ReadRecords(dir, func(r *record.Record) {
		line++
		if damagedLine > 0 {
			return
		}
		if r.Repeat < repeat || r.Repeat >= len(outcomes) || r.Turn < 0 || r.Turn > maxTurn {
			damagedLine = line
			return
		}
		advanceTo(r.Repeat)
		if gradesErr == nil {
			gradesErr = grades.Attach(r)
		}
		_ = fold.Record(r)
		if each != nil {
			each(r)
		}
	})
	if err != nil {
		return err
	}
	if damagedLine > 0 {
		path := filepath.Join(dir, store.RecordsFile)
		return fmt.Errorf("%s:%d: the record's repeat or turn is out of place", path, damagedLine)
	}
	advanceTo(len(outcomes))
	return cmp.Or(gradesErr, grades.End())
}
