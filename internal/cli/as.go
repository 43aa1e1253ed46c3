package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/compat/fmbench"
	"github.com/inferbench/inferbench/internal/compat/mmmu"
	"github.com/inferbench/inferbench/internal/compat/nmvllm"
	"github.com/inferbench/inferbench/internal/compat/orchestrator"
	"github.com/inferbench/inferbench/internal/compat/peers"
	"github.com/inferbench/inferbench/internal/compat/torchbench"
	"github.com/inferbench/inferbench/internal/compat/vllmbench"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/store"
)

// tools are the commands of 'inferbench as'.
var tools = []compat.Tool{
	fmbench.Tool, orchestrator.Tool, mmmu.Tool, nmvllm.Tool, nmvllm.GHATool, vllmbench.Tool,
	torchbench.ABTool, torchbench.AutoTool, torchbench.ValidateTool, torchbench.UpdateTool,
}

// configs are the other tools' files that run and plan read.
var configs = []compat.Config{fmbench.Config, orchestrator.Config, nmvllm.Config, torchbench.Config}

// readers read the other tools' results, for report and compare.
var readers = []archive.Reader{
	peers.GuideLLM, peers.AIPerfRows, peers.AIPerf, fmbench.Reader, nmvllm.Reader, torchbench.Reader, vllmbench.Reader,
}

func (a *app) asCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "as TOOL",
		Short:   "Run as a drop-in for another tool, with its own flags and output files",
		Example: "  inferbench as vllm-bench-serve --base-url http://localhost:8000 --num-prompts 200 --save-result",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, tool := range tools {
		cmd.AddCommand(&cobra.Command{
			Use:                tool.Name,
			Short:              tool.Short,
			DisableFlagParsing: true, // The tool reads its own flags.
			RunE: func(cmd *cobra.Command, args []string) error {
				return a.runDropIn(cmd.Context(), tool, args)
			},
		})
	}
	return cmd
}

// runDropIn runs a drop-in command, and turns its outcome into an exit code.
func (a *app) runDropIn(ctx context.Context, tool compat.Tool, args []string) error {
	env := &toolEnv{app: a}
	err := tool.Main(ctx, args, compat.Env{Out: a.out, Log: a.log, Run: env.run, Lend: env.lend})
	switch {
	case errors.Is(err, pflag.ErrHelp):
		fmt.Fprintf(a.out, "\nExamples:\n  inferbench as %s %s\n", tool.Name, tool.Example)
		return nil
	case errors.Is(err, compat.ErrRegression):
		return exit{exitMissed, err}
	case errors.Is(err, compat.ErrUndecided):
		return exit{exitUndecided, err}
	case err != nil && env.started:
		return exit{exitFailed, err}
	case err != nil:
		return err
	}
	return env.failure
}

// A toolEnv does the work behind a tool's compat.Env, and remembers what the exit code depends on.
type toolEnv struct {
	app *app
	// started says that some work has begun, so that an error is no longer bad input.
	started bool
	// failure is the exit of a run that had results, but failed, was interrupted or has an invalid cell.
	failure error
}

func (e *toolEnv) run(ctx context.Context, p *plan.Plan, asked compat.Options) (*compat.Run, error) {
	o := runOptions{quiet: asked.Quiet, yes: asked.Yes}
	o.Out = asked.Out
	o.Label = asked.Label
	r, err := e.app.measure(ctx, p, &o)
	if r == nil {
		return nil, err
	}
	e.started = true
	report.Warnings(e.app.log, r.Cells)
	if !o.quiet {
		fmt.Fprintln(e.app.log, "\nReport:", filepath.Join(o.Out, store.ReportFile))
	}
	switch {
	case err != nil || ctx.Err() != nil:
		e.failure = exit{exitFailed, err}
	case e.failure == nil:
		e.failure = invalid(r, false)
	}
	return &compat.Run{Results: r, Dir: o.Out}, nil
}

func (e *toolEnv) lend(ctx context.Context, runID string, tasks []*fleet.Task, o compat.Options) error {
	for _, t := range tasks {
		newHost := kinds[t.Plan.Kind()]
		t.Host = newHost(t.Plan, "")
	}
	f, err := fleet.Check(ctx, tasks, o.Binaries)
	if err != nil {
		return err
	}
	if err := f.Approve(runID, o.MaxUSD, e.app.confirm(ctx, o.Yes)); err != nil {
		return err
	}
	e.started = true
	parallel := cmp.Or(o.Parallel, plan.Default().ParallelHosts)
	board := e.app.newBoard(o.Quiet)
	defer board.Close()
	f.Run(ctx, parallel, board)
	return ctx.Err()
}
