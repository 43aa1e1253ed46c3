package torchbench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/term"
)

// ValidateTool is 'inferbench as validate-report'.
var ValidateTool = compat.Tool{
	Name: validateName, Short: validateShort, Main: validate,
	Example: "--deviation 0.2",
}

const (
	validateName  = "validate-report"
	validateShort = "TorchServe's validate_report.py: a run against the mean of past ones"
)

const errorRate = "TS error rate"

var validatedColumns = []string{
	"TS throughput", "TS latency P50", "TS latency P90", "TS latency P99", errorRate,
	"Model_p50", "Model_p90", "Model_p99",
	"cpu_percentage_mean", "memory_percentage_mean", "gpu_percentage_mean", "gpu_memory_used_mean",
}

func validate(_ context.Context, args []string, env compat.Env) error {
	p := newParser(validateName, "A drop-in for "+validateShort+".\n"+
		"It exits with 3 for a regression, and 4 if a cell of the latest past run is missing.")
	artifacts := p.String("input-artifacts-dir", defaultArtifacts,
		"the `folder` of past runs, each <run>/<cell>/"+reportFile)
	reports := p.String("input-report-dir", defaultReports, "the `folder` of the new run")
	deviation := p.Float64("deviation", 0.3, "how much worse than the mean a figure may be, as a share")
	if err := p.parse(args, 0, env.Out); err != nil {
		return err
	}
	if *deviation < 0 || math.IsNaN(*deviation) || math.IsInf(*deviation, 0) {
		return p.Misuse(errors.New("--deviation: takes a share from 0, such as 0.3"))
	}
	cells, err := reportedCells(*reports)
	if err != nil {
		return err
	}
	// The default store is missing before the first run. A store that the user
	// named must exist, because with a mistyped name every cell would pass.
	if _, err := os.Stat(*artifacts); err != nil && p.Lookup("input-artifacts-dir").Changed {
		return fmt.Errorf("--input-artifacts-dir: %w", err)
	}
	past, latest, err := readPast(*artifacts)
	if err != nil {
		return err
	}

	var regressed int
	for _, name := range cells {
		observed, err := readRow(filepath.Join(*reports, name, reportFile))
		if err != nil {
			return err
		}
		if !judge(term.Clean(name), observed, past[name], *deviation, env) {
			regressed++
		}
	}
	missing := slices.DeleteFunc(latest, func(name string) bool { return slices.Contains(cells, name) })
	for _, name := range missing {
		fmt.Fprintf(env.Log, "Model %s is in the latest past run, but has no report in this one\n", term.Clean(name))
	}
	if regressed > 0 {
		return fmt.Errorf("%w in %d of %d models", compat.ErrRegression, regressed, len(cells))
	}
	if len(missing) > 0 {
		return fmt.Errorf("%w: no report for %d of the latest past run's models", compat.ErrUndecided, len(missing))
	}
	return nil
}

// readPast reads a folder of runs. It returns each cell's reports, and the names of the latest run's cells.
func readPast(dir string) (past map[string][]*row, latest []string, err error) {
	runs, err := subfolders(dir)
	if err != nil {
		return nil, nil, err
	}
	past = map[string][]*row{}
	var latestDate time.Time
	for _, run := range runs {
		cells, err := cellsIn(filepath.Join(dir, run))
		if err != nil {
			return nil, nil, err
		}
		if cells == nil {
			continue
		}
		_, date := describeRun(filepath.Join(dir, run, cells[0], reportFile))
		if !date.Before(latestDate) {
			latestDate = date
			latest = cells
		}
		for _, name := range cells {
			r, err := readRow(filepath.Join(dir, run, name, reportFile))
			if err != nil {
				return nil, nil, err
			}
			past[name] = append(past[name], r)
		}
	}
	if len(past) == 0 && hasReports(dir) {
		return nil, nil, fmt.Errorf("%s is one run: name the folder of runs above it", dir)
	}
	return past, latest, nil
}

// figure returns a column's number. It works out the error rate, since older reports lack that column.
func (r *row) figure(column string) (float64, bool) {
	failed, hasFailed := r.numbers["TS failed requests"]
	if column == errorRate && hasFailed && r.numbers["Requests"] > 0 {
		return 100 * failed / r.numbers["Requests"], true
	}
	v, ok := r.numbers[column]
	return v, ok
}

// baseline returns a column's mean over past reports, and whether they measured it.
// A mean of 0 is a measurement only for the error rate.
func baseline(past []*row, column string) (float64, bool) {
	var values []float64
	for _, r := range past {
		if v, ok := r.figure(column); ok {
			values = append(values, v)
		}
	}
	expected := mean(values)
	measured := values != nil && (expected != 0 || column == errorRate)
	return expected, measured
}

// judge prints what it finds of one cell, and reports whether the cell passes.
func judge(name string, observed *row, past []*row, deviation float64, env compat.Env) bool {
	if failed := observed.numbers["TS failed requests"]; failed > 0 {
		fmt.Fprintf(env.Log, "Model %s had %.0f failed requests, which its throughput and latencies include\n",
			name, failed)
	}
	if past == nil {
		fmt.Fprintf(env.Out, "Model %s has no past run, so it was not validated\n", name)
		return true
	}
	passed := true
	for _, column := range validatedColumns {
		expected, ok := baseline(past, column)
		if !ok {
			continue
		}
		value, ok := observed.figure(column)
		if !ok {
			fmt.Fprintf(env.Log, "Model %s has no %s to validate\n", name, column)
			continue
		}
		worseBy := (value - expected) / expected
		if column == "TS throughput" {
			worseBy = -worseBy
		}
		// The margin lets a change of exactly the deviation pass, however it rounds.
		if worseBy > deviation+1e-12 {
			fmt.Fprintf(env.Out,
				"Error while validating %s for model: %s, Expected value: %.2f, Observed value: %.2f\n",
				column, name, expected, value)
			passed = false
		}
	}
	if passed {
		fmt.Fprintf(env.Out, "Model %s successfully validated\n", name)
	}
	return passed
}
