package torchbench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/textfile"
)

const (
	workArchive = "benchmark.tar.gz"
	logsArchive = "logs.tar.gz"
	// uploadedFile is put in a cell's folder once metrics_cmd has run for it, so that a resumed run does not repeat it.
	uploadedFile = "uploaded"
)

// clear removes the reports of this suite's cells, and of those in the last report.md,
// so that none is taken for this run's. Any other folder belongs to the user.
func (r *suiteRun) clear() error {
	names, listErr := cellsIn(r.reports)
	lastPage, _ := textfile.Read(filepath.Join(r.reports, summaryFile), maxSummary) // A first run has none.
	var stale []string
	for _, name := range names {
		inSuite := slices.ContainsFunc(r.cells, func(c *cell) bool { return c.name == name })
		if inSuite || summaryLists(string(lastPage), filepath.Join(r.reports, name)) {
			stale = append(stale, name)
		}
	}
	// Each step is tried even if an earlier one fails.
	return errors.Join(
		listErr,
		r.work.clear(),
		clearCells(r.reports, stale, reportFile, workArchive, logsArchive),
		remove(r.reports, summaryFile),
	)
}

// publish writes the files of every cell that was measured, and then report.md. It uploads a cell only once,
// or a chart would get a resumed run's points twice. After an interrupt it uploads nothing.
func (r *suiteRun) publish(ctx context.Context, run *compat.Run, began time.Time) {
	measured := map[string]*results.Cell{}
	for i, c := range run.Cells {
		measured[c.Params.Text("title")] = &run.Cells[i]
	}
	var fresh, kept int
	for _, c := range r.cells {
		result := measured[c.name]
		if result == nil {
			r.fail(c, errors.New("it was not run"))
			continue
		}
		if err := r.save(c, run.Dir, result); err != nil {
			r.fail(c, err)
			continue
		}
		cellDir := filepath.Join(run.Dir, result.Dir)
		resumed := result.Started.Before(began)
		if resumed && !r.needsUpload(cellDir) {
			kept++
			continue
		}
		if ctx.Err() != nil {
			continue
		}
		fresh++
		if err := r.upload(ctx, cellDir); err != nil {
			r.fail(c, err)
		}
	}
	if len(r.summary.groups) == 0 {
		return
	}

	r.summary.date = time.Now()
	switch {
	case kept > 0 && fresh == 0:
		r.summary.date = run.Run.Started.Local()
		r.reportCmd = ""
		fmt.Fprintf(r.env.Log, "No cell has new results, so nothing is uploaded: the reports are those of %s. "+
			"To measure again, name another folder with --out.\n", run.Dir)
	case kept > 0 && r.metricsCmd != "":
		fmt.Fprintf(r.env.Log, "metrics_cmd was not run for the cells that %s had already uploaded: %d of %d.\n",
			run.Dir, kept, kept+fresh)
	}
	if err := r.publishSummary(ctx); err != nil {
		r.failures = append(r.failures, err)
	}
}

// save writes a cell's files to the working folder, and its report and archives
// to a folder of its own. It adds the report to the summary.
func (r *suiteRun) save(c *cell, runDir string, result *results.Cell) error {
	// The previous cell's files are removed even if this cell has no figures.
	clearErr := r.work.clear()
	s, err := readSample(runDir, result, c.number("requests"))
	if err != nil {
		return err
	}
	if clearErr != nil {
		return clearErr
	}
	c.warnOfMissingMetrics(s, r.env.Log)
	report := newReport(c, s)
	paths, err := r.work.save(c, s, report)
	if err != nil {
		return err
	}

	workFiles := map[string]string{}
	for _, path := range paths {
		workFiles[path] = path
	}
	logFiles := map[string]string{"logs/ts_log.log": filepath.Join(s.dir, store.ServerLog)}
	files := map[string]writer{
		reportFile:  report.write,
		workArchive: tarball(workFiles),
		logsArchive: tarball(logFiles),
	}
	for name, write := range files {
		if err := store.WriteFile(filepath.Join(r.reports, c.name, name), write); err != nil {
			return err
		}
	}
	r.summary.groups[c.group] = append(r.summary.groups[c.group], report)
	return nil
}

// needsUpload reports whether metrics_cmd has yet to run for a cell.
func (r *suiteRun) needsUpload(cellDir string) bool {
	if r.metricsCmd == "" {
		return false
	}
	_, err := os.Stat(filepath.Join(cellDir, uploadedFile))
	return err != nil
}

// upload runs metrics_cmd for the cell whose files are in the working folder, and marks the cell as uploaded.
func (r *suiteRun) upload(ctx context.Context, cellDir string) error {
	if r.metricsCmd == "" {
		return nil
	}
	if err := runCommand(ctx, "metrics_cmd", r.metricsCmd, r.env); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(cellDir, uploadedFile), nil, 0o666)
}

// publishSummary writes report.md and, unless the run was interrupted, runs report_cmd.
func (r *suiteRun) publishSummary(ctx context.Context) error {
	path := filepath.Join(r.reports, summaryFile)
	if err := store.WriteFile(path, r.summary.write); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // The summary is written, and an interrupt is no failure to publish it.
	}
	fmt.Fprintln(r.env.Out, path, "is generated")
	return runCommand(ctx, "report_cmd", r.reportCmd, r.env)
}
