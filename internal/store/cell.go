package store

import (
	"errors"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// CellFiles writes all that a cell's result is worked out from, as it comes.
type CellFiles struct{ records, samples, outcomes *Log }

// CreateCellFiles saves a cell's specification, and starts its logs. The cell's folder must have none yet.
func (f *Folder) CreateCellFiles(cellDir string, spec measure.Spec) (*CellFiles, error) {
	if err := f.SaveSpec(cellDir, spec); err != nil {
		return nil, err
	}
	return f.OpenCellFiles(cellDir)
}

// OpenCellFiles goes on with a cell's logs, after the repeats that they have.
func (f *Folder) OpenCellFiles(cellDir string) (*CellFiles, error) {
	c := &CellFiles{}
	logs := map[string]**Log{RecordsFile: &c.records, TelemetryFile: &c.samples, OutcomesFile: &c.outcomes}
	for name, log := range logs {
		var err error
		*log, err = OpenLog(f.Path(cellDir, name))
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// SaveSpec replaces what a cell's records are judged by.
func (f *Folder) SaveSpec(cellDir string, spec measure.Spec) error {
	return f.SaveJSON(filepath.Join(cellDir, SpecFile), spec)
}

// Record appends a request's record.
func (c *CellFiles) Record(r *record.Record) error { return c.records.Append(r) }

// Sample appends a telemetry sample. Close returns its error.
func (c *CellFiles) Sample(s telemetry.Sample) { _ = c.samples.Append(s) }

// EndRepeat appends a repeat's outcome.
func (c *CellFiles) EndRepeat(o results.Outcome) error { return c.outcomes.Append(o) }

// Close writes everything through to the disk.
func (c *CellFiles) Close() error {
	var errs []error
	for _, log := range []*Log{c.records, c.samples, c.outcomes} {
		if log != nil {
			errs = append(errs, log.Close())
		}
	}
	return errors.Join(errs...)
}
