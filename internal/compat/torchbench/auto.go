package torchbench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/plan"
)

// AutoTool is 'inferbench as auto-benchmark'.
var AutoTool = compat.Tool{
	Name: autoName, Short: autoShort, Main: autoBenchmark,
	Example: "--input suite.yaml",
}

// Config is a suite of auto_benchmark.py.
var Config = compat.Config{
	Key: "models",
	Read: func(_ context.Context, f compat.File) (*plan.Plan, error) {
		s, err := readSuite(f.Path, f.Log)
		if err != nil {
			return nil, err
		}
		return s.plan()
	},
}

const (
	autoName  = "auto-benchmark"
	autoShort = "TorchServe's auto_benchmark.py: its suites, report.md and uploads"
)

// A suiteRun is one run of a suite.
type suiteRun struct {
	*suite
	env     compat.Env
	options runOptions
	// work holds the files of each cell in turn.
	work folders
	// reports is the folder that gets report.md, and a folder for each cell.
	reports string
	summary summary
	// The commands are empty where there are none to run.
	metricsCmd, reportCmd string
	// failures are the errors that do not end the suite.
	failures []error
}

func autoBenchmark(ctx context.Context, args []string, env compat.Env) error {
	flags, err := readAutoFlags(args, env)
	if err != nil {
		return err
	}
	r, err := newSuiteRun(flags, env)
	if err != nil {
		return err
	}
	if err := r.checkFiles(); err != nil {
		return err
	}
	p, err := r.plan()
	if err != nil {
		return err
	}
	if err := r.options.apply(p); err != nil {
		return err
	}
	if err := r.checkFolders(); err != nil {
		return err
	}

	began := time.Now().Truncate(time.Millisecond) // A cell's start is recorded in whole milliseconds.
	run, err := env.Run(ctx, p, r.options.Options)
	if err != nil {
		return err
	}
	// The old files are removed after the run, so that a run which cannot start leaves the last reports.
	if err := r.clear(); err != nil {
		return err
	}
	r.publish(ctx, run, began)
	return errors.Join(r.failures...)
}

// autoFlags are auto-benchmark's command line.
type autoFlags struct {
	input, tmpDir           string
	skipInstall, skipUpload bool
	options                 runOptions
}

func readAutoFlags(args []string, env compat.Env) (*autoFlags, error) {
	flags := &autoFlags{}
	p := newParser(autoName, "A drop-in for "+autoShort+".")
	p.StringVar(&flags.input, "input", "", "the suite's `file`")
	p.String("skip", "true", "skip installing TorchServe: true or false; inferbench never installs it")
	p.String("skip_upload", "false", "run neither metrics_cmd nor report_cmd: true or false")
	p.String("nightly", "false", "has no effect, since nothing is installed")
	p.StringVar(&flags.tmpDir, "tmp_dir", filepath.Dir(defaultReports),
		"the `folder` that benchmark/ and ts_benchmark/ are written in")
	p.addRunFlags(&flags.options)
	if err := p.parse(args, 0, env.Out); err != nil {
		return nil, err
	}
	if flags.input == "" {
		return nil, p.Misuse(errors.New("--input: missing"))
	}
	switches := settings{}
	for _, name := range []string{"skip", "skip_upload", "nightly"} {
		text := p.Lookup(name).Value.String()
		value, err := boolean(text)
		if err != nil {
			return nil, p.Misuse(fmt.Errorf("--%s: %.100q %w", name, text, err))
		}
		switches[name] = value
	}
	flags.skipInstall = switches.on("skip")
	flags.skipUpload = switches.on("skip_upload")
	return flags, nil
}

func newSuiteRun(flags *autoFlags, env compat.Env) (*suiteRun, error) {
	s, err := readSuite(flags.input, env.Log)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	version, err := s.version(flags.skipInstall, now)
	if err != nil {
		return nil, err
	}
	if !flags.skipInstall {
		fmt.Fprintf(env.Log, "--skip false: inferbench does not install TorchServe: install it first. "+
			"The one on the PATH will be measured, and labelled %q.\n", version)
	}
	work, err := filepath.Abs(filepath.Join(flags.tmpDir, workFolder))
	if err != nil {
		return nil, err
	}
	r := &suiteRun{
		suite:   s,
		env:     env,
		options: flags.options,
		work:    folders{work: work, report: work},
		reports: filepath.Join(flags.tmpDir, filepath.Base(defaultReports)),
		summary: summary{hardware: s.hardware, version: version, groups: map[string][]*row{}},
	}
	if flags.skipUpload {
		return r, nil
	}
	r.metricsCmd, err = s.command("metrics_cmd", version, now)
	if err != nil {
		return nil, err
	}
	r.reportCmd, err = s.command("report_cmd", version, now)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// fail records that a cell has failed.
func (r *suiteRun) fail(c *cell, err error) {
	r.failures = append(r.failures, fmt.Errorf("%s: %w", c.name, err))
}

// checkFiles leaves out each cell whose input is missing. It returns an error only where nothing can run.
func (r *suiteRun) checkFiles() error {
	var runnable []*cell
	for _, c := range r.cells {
		if err := c.checkFile("input"); err != nil {
			r.fail(c, err)
			continue
		}
		runnable = append(runnable, c)
	}
	if runnable == nil {
		return r.failures[0]
	}
	r.cells = runnable
	// All the cells of a suite have the same properties file.
	if err := r.cells[0].checkFile("config_properties"); err != nil {
		return err
	}
	for _, err := range r.failures {
		fmt.Fprintln(r.env.Log, "Leaving out", err)
	}
	return nil
}

// checkFolders makes sure that the reports can be written, and will not be written through a link.
func (r *suiteRun) checkFolders() error {
	for _, c := range r.cells {
		if dir := filepath.Join(r.reports, c.name); isLink(dir) {
			return fmt.Errorf("%s is a link, and that cell's report would replace what it leads to: rename it", dir)
		}
	}
	return compat.CheckWritable(r.work.work, r.reports)
}
