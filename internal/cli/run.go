package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/live"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/report/html"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// runOptions are the flags of a run that are not plan keys.
type runOptions struct {
	campaign.Options
	quiet, json, yes bool
	prometheus       string
	listeners        []live.Listener
	then             func(*compat.Run) error
	// bounds is set if the plan is to be tuned.
	bounds *plan.Bounds
}

func (o *runOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Out, "out", "", "the run `folder`; the same one again resumes (default runs/<time>)")
	flags.StringVar(&o.Label, "label", "", "a name for this run, such as a commit")
	flags.BoolVar(&o.quiet, "quiet", false, "show no progress")
	flags.BoolVar(&o.json, "json", false, "print results.json instead of the table")
	flags.StringVar(&o.prometheus, "prometheus", "",
		"serve live figures to Prometheus on this `port` of 127.0.0.1, or on HOST:PORT")
}

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [FILE]",
		Short: "Load a server and measure it",
		Long: `Run a plan, another tool's config, or flags alone. A flag overrides the plan's key of that name.

Most numbers may be lists, such as --concurrency 1,8,64: each combination is one cell.
The same --out again resumes a run.`,
		Example: `  inferbench run --url http://localhost:8000 --concurrency 1,8,64
  inferbench run --url http://localhost:8000 --search rate --slo ttft_p99=500ms
  inferbench run --engine llama.cpp --model model.gguf --args 'parallel=[1,4]' --concurrency 4
  inferbench run plan.yaml --out runs/tonight
  inferbench run plan.yaml --dry-run`,
		Args: planArgs,
	}
	var o runOptions
	o.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&o.yes, "yes", false, "launch machines without asking")
	dryRun := cmd.Flags().Bool("dry-run", false, "print the first requests of each workload, and send none")
	keys := addPlanFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := keys.read(cmd, args)
		if err != nil {
			return err
		}
		if *dryRun {
			return a.dryRun(cmd.Context(), p, o)
		}
		o.then = keys.then
		return a.run(cmd.Context(), p, o)
	}
	return cmd
}

// measure runs a plan. Where nothing was started, there are no results.
func (a *app) measure(ctx context.Context, p *plan.Plan, o *runOptions) (*results.Results, error) {
	o.Version = version()
	board := a.newBoard(o.quiet, o.listeners...)
	defer board.Close()
	o.Watcher = board
	o.Kinds = kinds
	o.Confirm = a.confirm(ctx, o.yes)
	if o.Out == "" {
		o.Out = newRunDir()
	}
	c, err := o.prepare(ctx, p)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	r, err := c.Run(ctx)
	page := func(w io.Writer) error { return html.Write(w, []archive.Run{{Results: r, Path: o.Out}}) }
	pageErr := store.WriteFile(filepath.Join(o.Out, store.ReportFile), page)
	return r, cmp.Or(err, pageErr)
}

func (o *runOptions) prepare(ctx context.Context, p *plan.Plan) (*campaign.Campaign, error) {
	if o.bounds != nil {
		return campaign.PrepareTuning(ctx, p, *o.bounds, o.Options)
	}
	return campaign.Prepare(ctx, p, o.Options)
}

// run measures a plan and prints its results.
func (a *app) run(ctx context.Context, p *plan.Plan, o runOptions) error {
	stopServing, err := a.serveMetrics(ctx, &o)
	if err != nil {
		return err
	}
	defer stopServing()
	r, err := a.measure(ctx, p, &o)
	if r == nil {
		return err
	}
	// Where nothing succeeded there is no figure to show, only a cause.
	wentAsPlanned := func(c results.Cell) bool { return c.Requests.OK > 0 || c.Requests.OnPurpose > 0 }
	table := !o.json && slices.ContainsFunc(r.Cells, wentAsPlanned)
	if o.json {
		err = errors.Join(err, store.EncodeJSON(a.out, r))
	} else if table {
		report.Table(a.out, r)
	} else if r.Run.Spend != nil && r.Run.Spend.USD > 0 {
		fmt.Fprintln(a.log, report.Spent(r))
	}
	if o.then != nil {
		err = errors.Join(err, o.then(&compat.Run{Results: r, Dir: o.Out}))
	}
	if !o.quiet {
		fmt.Fprintln(a.log, "\nReport:", filepath.Join(o.Out, store.ReportFile))
	}
	if err != nil || ctx.Err() != nil {
		return exit{exitFailed, err}
	}
	return outcome(r, !table)
}

func newRunDir() string {
	first := filepath.Join("runs", time.Now().Format("20060102-150405"))
	dir := first
	for n := 2; ; n++ {
		if _, err := os.Stat(dir); err != nil {
			return dir
		}
		dir = fmt.Sprintf("%s-%d", first, n)
	}
}

// invalid fails a run with an invalid cell. With explain, it gives the reason that the table would have.
func invalid(r *results.Results, explain bool) error {
	for _, s := range r.Searches {
		if s.Problem != "" {
			return exit{exitFailed, fmt.Errorf("the search %s failed: %s", s.Name, s.Problem)}
		}
	}
	for _, c := range r.Cells {
		i := slices.IndexFunc(c.Warnings, func(w measure.Warning) bool { return w.Verdict == measure.Invalid })
		if i < 0 || c.IsProbe() {
			continue
		}
		if !explain {
			return exit{code: exitFailed}
		}
		w := c.Warnings[i]
		return exit{exitFailed, fmt.Errorf("%s is invalid: %s\n%s%s", c.Name, w.Message, w.Fix, likelyCauses(c))}
	}
	return nil
}

// likelyCauses returns a line for each lesser warning that may be why all of a cell's requests failed.
func likelyCauses(c results.Cell) string {
	var lines string
	for _, w := range c.Warnings {
		if w.Code == "model_unlisted" || w.Code == "throttled" {
			lines += "\n" + w.Code + ": " + w.Message
		}
	}
	return lines
}

// outcome turns results into an exit code.
func outcome(r *results.Results, explain bool) error {
	if r.Tuning != nil {
		return tuningOutcome(r)
	}
	if err := invalid(r, explain); err != nil {
		return err
	}
	if r.Run.Spend != nil && r.Run.Spend.Capped {
		return exit{exitFailed, errors.New("the run reached --max-usd before its end")}
	}
	if !r.Run.Complete {
		return exit{exitFailed, errors.New("the run is not complete: the same --out resumes it")}
	}
	judged := slices.ContainsFunc(r.Cells, func(c results.Cell) bool { return c.SLO != nil })
	meets := func(c results.Cell) bool { return c.SLO != nil && c.SLO.Met && !c.IsProbe() }
	found := func(s results.Search) bool { return s.Capacity != nil }
	if judged && !slices.ContainsFunc(r.Cells, meets) && !slices.ContainsFunc(r.Searches, found) {
		return exit{exitMissed, errors.New("no cell met the SLO")}
	}
	return nil
}
