// Package torchbench is a drop-in for TorchServe's benchmark scripts: their flags and suites
// become a plan, and a run's records become their reports.
package torchbench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/argparse"
)

// ABTool is 'inferbench as benchmark-ab'.
var ABTool = compat.Tool{
	Name: abName, Short: abShort, Main: benchmarkAB,
	Example: "vgg11_1000r_10c --input kitten.jpg",
}

const (
	abName  = "benchmark-ab"
	abShort = "TorchServe's benchmark-ab.py: its flags, test plans and ab_report.csv"
)

func benchmarkAB(ctx context.Context, args []string, env compat.Env) error {
	var options runOptions
	s, err := readSettings(args, &options, env)
	if err != nil {
		return err
	}
	for _, name := range []string{"input", "config_properties"} {
		if err := s.checkFile(name); err != nil {
			return err
		}
	}
	c := &cell{settings: s}
	p, err := argparse.Plan(flagNames, c.document())
	if err != nil {
		return err
	}
	if err := options.apply(p); err != nil {
		return err
	}
	f := folders{
		work:   filepath.Join(s.folder("tmp_dir"), workFolder),
		report: filepath.Join(s.folder("report_location"), workFolder),
	}
	if err := compat.CheckWritable(f.work, f.report); err != nil {
		return err
	}

	run, err := env.Run(ctx, p, options.Options)
	if err != nil {
		return err
	}
	// The old files are removed after the run, so that a run which cannot start leaves the last report.
	if err := f.clear(); err != nil {
		return err
	}
	if len(run.Cells) == 0 {
		return errors.New("nothing was measured")
	}
	measured, err := readSample(run.Dir, &run.Cells[0], c.number("requests"))
	if err != nil {
		return fmt.Errorf("there is no report: %w", err)
	}
	c.warnOfMissingMetrics(measured, env.Log)
	if _, err := f.save(c, measured, newReport(c, measured)); err != nil {
		return err
	}
	fmt.Fprintf(env.Out, "Saved benchmark results to %s\nTest suite execution complete.\n", f.report)
	return nil
}

// warnOfMissingMetrics warns of columns whose 0.0 is not a measurement.
// It says nothing of the host's metrics, which any short run lacks.
func (c *cell) warnOfMissingMetrics(s *sample, log io.Writer) {
	where := cmp.Or(c.name, reportFile)
	for _, m := range c.metrics() {
		if !m.host && len(s.server[m.file]) == 0 {
			fmt.Fprintf(log, "%s: the server logged no %s, so its columns are 0.0\n", where, m.name)
		}
	}
}
