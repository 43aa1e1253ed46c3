package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/store"
)

var outcomeCodes = map[compare.Outcome]int{
	compare.Invalid:    exitFailed,
	compare.Regression: exitMissed,
	compare.Undecided:  exitUndecided,
}

func (a *app) compareCommand() *cobra.Command {
	var o compare.Options
	var threshold, format, between string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "compare {BASE NEW | DIR --between KEY}",
		Short: "Tell a regression from noise",
		Long: `Hold a new run against a base, which may be a folder of past runs. The evidence is
each cell's repeats, so run both with --repeat 5.

With --between, compare the cells of one run that differ in a key, whose first value is
the base. A run made with --interleave is tested as pairs of repeats, which tells a change
from a noisy neighbour. That is the recipe for CI.

It exits with 3 for a regression, 4 where it cannot decide, and 1 for an invalid new cell.`,
		Example: `  inferbench compare runs/gate --between image
  inferbench compare runs/main runs/change
  inferbench compare nightly/ runs/tonight --ignore image --format markdown`,
		Args: cobra.RangeArgs(1, 2),
	}
	flags := cmd.Flags()
	flags.StringVar(&between, "between", "", "compare one run's cells that differ in this `key`, such as image or url")
	flags.StringVar(&threshold, "threshold", "5%", "the least change that matters")
	flags.StringSliceVar(&o.Ignore, "ignore", nil, "match cells that differ in this `key`, or in hardware or lengths")
	flags.StringSliceVar(&o.Metrics, "metric", nil,
		"gate these `metrics`, such as ttft_p99 (default: throughput, median TTFT and TPOT, and the SLO's own)")
	flags.IntVar(&o.Last, "last", 20, "how many of the base's latest runs count")
	flags.StringVar(&format, "format", "text", "text, markdown, json or junit")
	flags.BoolVar(&asJSON, "json", false, "the same as --format json")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var err error
		o.Threshold, err = parseThreshold(threshold)
		if err != nil {
			return fmt.Errorf("--threshold: %w", err)
		}
		if o.Last < 1 {
			return errors.New("--last: takes a number of runs, from 1")
		}
		if !slices.Contains([]string{"text", "markdown", "md", "json", "junit"}, format) {
			return fmt.Errorf("--format: %q is not one of text, markdown, json, junit", format)
		}
		if asJSON {
			format = "json"
		}
		c, err := a.comparePaths(args, between, o)
		if err != nil {
			return err
		}
		return a.showComparison(c, format)
	}
	return cmd
}

// comparePaths compares two sides, or with a key the cells of one run.
func (a *app) comparePaths(paths []string, between string, o compare.Options) (*compare.Comparison, error) {
	if (between != "") != (len(paths) == 1) {
		return nil, errors.New("compare takes either a base and a new run, or one run and --between KEY")
	}
	if between == "" {
		base, next, err := a.readSides(paths[0], paths[1])
		if err != nil {
			return nil, err
		}
		return compare.Runs(base, next, o)
	}
	runs, err := archive.Read(paths, readers)
	if err != nil {
		return nil, err
	}
	if len(runs) != 1 {
		return nil, fmt.Errorf("--between compares within one run, and %s holds %d", paths[0], len(runs))
	}
	return compare.Between(runs[0], between, o)
}

// showComparison prints the comparison, and returns the exit code of its outcome as an error.
func (a *app) showComparison(c *compare.Comparison, format string) error {
	var err error
	switch format {
	case "json":
		err = store.EncodeJSON(a.out, c)
	case "junit":
		err = report.ComparisonJUnit(a.out, c)
	case "markdown", "md":
		err = report.ComparisonMarkdown(a.out, c)
	default:
		report.Comparison(a.out, c)
	}
	if err != nil {
		return exit{exitFailed, err}
	}
	if code := outcomeCodes[c.Outcome]; code != 0 {
		return exit{code: code}
	}
	return nil
}

// parseThreshold reads a share. Without a percent sign it must be below 1, so that 5 is not taken for 500%.
func parseThreshold(text string) (float64, error) {
	digits, percent := strings.CutSuffix(text, "%")
	v, err := strconv.ParseFloat(digits, 64)
	limit := 1.0
	if percent {
		v /= 100
		limit = 100
	}
	inRange := v >= 0 && v < limit // NaN is not.
	if err != nil || !inRange {
		return 0, fmt.Errorf("%q is not a share such as 5%% or 0.05", text)
	}
	return v, nil
}

// readSides reads both sides. If the base is a history that already holds the new run, only the runs before that count.
func (a *app) readSides(basePath, newPath string) (base, next []archive.Run, err error) {
	base, err = archive.ReadPast([]string{basePath}, readers, a.noteSkipped)
	if err != nil {
		return nil, nil, err
	}
	// No run of this side is passed over, since it might be the one that has the regression.
	next, err = archive.Read([]string{newPath}, readers)
	if err != nil {
		return nil, nil, err
	}
	isNew := func(b archive.Run) bool {
		return slices.ContainsFunc(next, func(n archive.Run) bool { return isSameRun(b, n) })
	}
	againstItself := filepath.Clean(basePath) == filepath.Clean(newPath)
	if againstItself || !slices.ContainsFunc(base, isNew) {
		return base, next, nil
	}
	base = slices.DeleteFunc(base, func(b archive.Run) bool {
		return isNew(b) || b.Run.Started.After(next[0].Run.Started)
	})
	if len(base) == 0 {
		err := fmt.Errorf("%s has no run from before %s to compare it with", basePath, newPath)
		return nil, nil, exit{exitUndecided, err}
	}
	return base, next, nil
}

// isSameRun reports whether two runs are in the same place, or one is a copy of the other.
func isSameRun(a, b archive.Run) bool {
	if a.Run.Plan != "" && a.Run.Plan == b.Run.Plan && a.Run.Started.Equal(b.Run.Started) {
		return true
	}
	infoA, _ := os.Stat(a.Path) // SameFile is false for a file that cannot be found.
	infoB, _ := os.Stat(b.Path)
	return os.SameFile(infoA, infoB)
}
