// Package nmvllm is a drop-in for nm-vllm's benchmark runner: its config becomes a
// plan, and the results become its result files and their export for charts.
package nmvllm

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/argparse"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/textfile"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// Tool is 'inferbench as nm-vllm'.
var Tool = compat.Tool{
	Name: name, Short: short, Main: run,
	Example: "-i benchmark_serving.json -o out",
}

// Config is nm-vllm's config JSON.
var Config = compat.Config{Key: "configs", Read: readConfig}

const (
	name  = "nm-vllm"
	short = "nm-vllm's run_benchmarks: its config and result files"
)

func readConfig(ctx context.Context, f compat.File) (*plan.Plan, error) {
	s := suite{file: f.Path, log: f.Log}
	if err := s.read(f.Path); err != nil {
		return nil, err
	}
	if f.ToRun {
		return s.planToRun(ctx)
	}
	return s.plan()
}

func run(ctx context.Context, args []string, env compat.Env) error {
	s := suite{log: env.Log}
	var options compat.Options
	var dir string
	p := argparse.New(name, "A drop-in for "+short+".")
	p.StringVarP(&s.file, "input-config-file", "i", "", "a config, or a .txt `file` that lists configs")
	p.StringVarP(&dir, "output-directory", "o", "", "the `folder` for the result files")
	apiServer := p.Bool("api-server", false,
		"start vllm.entrypoints.api_server, as nm-vllm does, instead of 'vllm serve'")
	p.BoolVar(&s.serverDefaults, "server-defaults", false,
		"leave throughput cells the batch size and generation config of 'vllm serve'")
	p.StringVar(&options.Out, "out", "", "the run `folder`; the same one resumes (default runs/<time>)")
	p.StringVar(&options.Label, "label", "", "a name for this run, such as a commit")
	p.BoolVar(&options.Quiet, "quiet", false, "show no progress")
	p.Own("api-server", "server-defaults", "out", "label", "quiet")
	if err := readFlags(p, args, env.Out, "input-config-file", "output-directory"); err != nil {
		return err
	}
	if *apiServer {
		s.module = apiServerModule
	}

	if err := s.readAll(); err != nil {
		return err
	}
	benchmarks, err := s.planToRun(ctx)
	if err != nil {
		return err
	}
	if err := compat.CheckWritable(dir); err != nil {
		return fmt.Errorf("--output-directory: %w", err)
	}
	r, err := env.Run(ctx, benchmarks, options)
	if err != nil {
		return err
	}
	return s.save(r.Results, dir)
}

// readFlags parses args. It refuses an unknown flag, and a required one that is missing.
func readFlags(p *argparse.Parser, args []string, help io.Writer, required ...string) error {
	others, err := p.Read(args, help)
	if err != nil {
		return err
	}
	if others != nil {
		return p.Misuse(fmt.Errorf("%s: no such flag", argparse.Names(others)))
	}
	for _, flag := range required {
		if p.Lookup(flag).Value.String() == "" {
			return p.Misuse(fmt.Errorf("--%s: missing", flag))
		}
	}
	return nil
}

// readAll reads the suite's config, or the configs that its .txt file lists.
// As in nm-vllm's CI, the listed paths are relative to the working directory.
func (s *suite) readAll() error {
	if !strings.EqualFold(filepath.Ext(s.file), ".txt") {
		return s.read(s.file)
	}
	text, err := textfile.Read(s.file, yamlfile.MaxBytes)
	if err != nil {
		return err
	}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := s.read(line); err != nil {
			return fmt.Errorf("%s:%d: %w", s.file, i+1, err)
		}
	}
	if s.cells == nil {
		return fmt.Errorf("%s lists no config", s.file)
	}
	return nil
}
