package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/tune"
)

func (a *app) tuneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tune [FILE]",
		Short: "Find the server settings that serve the most within an SLO",
		Long: `Start the server with one setting after another, to find the highest capacity under the SLO, or with
--offline the highest throughput. The best few settings and the engine's defaults are then measured
again, to show that the gain is real.

Give the values to try as lists, such as --args 'max-num-seqs=[32,64,128]'. vLLM, SGLang and llama.cpp
have built-in lists. A server that already runs (--url) cannot be tuned.

The same --out again resumes, and with a larger --max-starts or --budget it goes on.`,
		Example: `  inferbench tune examples/tune.yaml
  inferbench tune --engine vllm --model Qwen/Qwen3-8B --slo ttft_p99=500ms,tpot_p99=50ms --budget 2h
  inferbench tune plan.yaml --args 'max-num-seqs=[32,64,128,256]' --max-starts 20 --out runs/tuning`,
		Args: planArgs,
	}
	o := runOptions{bounds: &plan.Bounds{}}
	addBoundFlags(cmd.Flags(), o.bounds)
	o.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&o.yes, "yes", false, "launch machines without asking")
	dryRun := cmd.Flags().Bool("dry-run", false,
		"print the settings to search and the most starts and time that it can take, and start nothing")
	keys := addPlanFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkBounds(cmd.Flags(), *o.bounds); err != nil {
			return err
		}
		p, err := keys.read(cmd, args)
		if err != nil {
			return err
		}
		if !*dryRun {
			return a.run(cmd.Context(), p, o)
		}
		outlines, err := outlinesOf(p, *o.bounds)
		a.showOutlines(outlines)
		return err
	}
	return cmd
}

func addBoundFlags(flags *pflag.FlagSet, bounds *plan.Bounds) {
	flags.IntVar(&bounds.MaxStarts, "max-starts", 0,
		"the most servers that tune starts on each host, including those of its final check "+
			"(default: up to 40, or 200 with --budget)")
	flags.DurationVar(&bounds.Budget, "budget", 0,
		"the most `time` that tune takes on each host, such as 2h, including its final check")
}

// checkBounds refuses a bound of 0, which would be taken for none.
func checkBounds(flags *pflag.FlagSet, bounds plan.Bounds) error {
	switch {
	case flags.Changed("max-starts") && bounds.MaxStarts <= 0:
		return errors.New("--max-starts: must be a positive number, such as 40")
	case flags.Changed("budget") && bounds.Budget <= 0:
		return errors.New("--budget: must be a positive time, such as 2h")
	}
	return nil
}

func outlinesOf(p *plan.Plan, bounds plan.Bounds) ([]tune.Outline, error) {
	servers, err := p.Tuning(bounds)
	if err != nil {
		return nil, err
	}
	return tune.Outlines(servers)
}

// showOutlines tells each host's space, and the most that tuning it can take.
func (a *app) showOutlines(outlines []tune.Outline) {
	duration := func(seconds float64) string {
		return plan.ShortDuration(time.Duration(seconds * float64(time.Second)).Round(time.Second))
	}
	for _, o := range outlines {
		lead := fmt.Sprintf("tune would search %.0f settings", o.Settings)
		if o.BuiltIn {
			lead += " of the engine's built-in space"
		}
		if len(outlines) > 1 {
			lead += " on " + o.Host
		}
		lines := []string{lead + ":"}
		for _, axis := range o.Axes {
			lines = append(lines, fmt.Sprintf("  %s: %s", plan.AxisLabel(axis.Name), strings.Join(axis.Values, ", ")))
		}
		most := fmt.Sprintf("It takes at most %d starts, of which up to %d are kept for the final check",
			o.MaxStarts, o.CheckStarts)
		switch {
		case o.BudgetS > 0:
			most += fmt.Sprintf(", and at most %s in all", duration(o.BudgetS))
		case o.MostLoadS > 0:
			most += fmt.Sprintf(", with about %s of load and at most %s", duration(o.UsualLoadS), duration(o.MostLoadS))
		}
		fmt.Fprintln(a.out, term.Clean(strings.Join(append(lines, most+"."), "\n")))
	}
}

// tuningOutcome turns a tuning into an exit code. Its answer has already said what went wrong.
func tuningOutcome(r *results.Results) error {
	if !r.Run.Complete {
		for _, c := range r.Cells {
			if !c.IsProbe() && c.Warnings != nil {
				return exit{exitFailed, errors.New(c.Warnings[0].Message + "\n" + c.Warnings[0].Fix)}
			}
		}
	}
	var problems []error
	var lived, answered bool
	for _, host := range r.Tuning.Hosts {
		if host.Problem != "" {
			problems = append(problems, errors.New(host.Problem))
		}
		lived = lived || slices.ContainsFunc(host.Steps, func(s results.Step) bool { return s.Failure == "" })
		if best := host.Best; best != nil && best.Search != nil && best.Search.Problem != "" {
			return exit{exitFailed, fmt.Errorf("%s failed in its last search: %s", best.Name, best.Search.Problem)}
		}
		answered = answered || host.Best != nil && host.Best.RequestsPerS != nil
	}
	switch {
	case !r.Run.Complete || !lived:
		return exit{exitFailed, errors.Join(problems...)}
	case !answered:
		return exit{exitMissed, errors.New("no setting was shown to meet the SLO")}
	}
	return nil
}
