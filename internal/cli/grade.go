package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/grade"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/report/html"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/trial"
)

type gradeOptions struct {
	grader string
	judges []string
	maxUSD float64
	json   bool
}

func (a *app) gradeCommand() *cobra.Command {
	var o gradeOptions
	cmd := &cobra.Command{
		Use:   "grade DIR",
		Short: "Grade a run's saved replies again",
		Long: `Grade the replies that a run saved with --save-replies again, and rewrite its results and
its report. No load is sent, and the measured times stay as they are.`,
		Example: `  inferbench grade runs/tonight --grade contains
  inferbench grade runs/tonight --grade judge --judge '{"url":"http://localhost:8001"}'`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.grade(cmd, args[0], o) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.grader, "grade", "",
		plan.Lookup("grade").Help+": "+strings.Join(grade.Graders, ", ")+" (default: the run's own)")
	flags.StringArrayVar(&o.judges, "judge", nil,
		"a model that grades replies, as `json` like that of 'run --judge'; repeat the flag for several, which vote")
	flags.Float64Var(&o.maxUSD, "max-usd", 0, "spend at most this `number` of US dollars on the judges")
	flags.BoolVar(&o.json, "json", false, "print results.json instead of the table")
	return cmd
}

func (o gradeOptions) regrading() (trial.Regrading, error) {
	how := trial.Regrading{Grader: o.grader, Judges: &trial.Judges{Budget: spend.New(spend.Allowance{})}}
	switch {
	case o.grader != "" && !slices.Contains(grade.Graders, o.grader):
		return how, fmt.Errorf("--grade: %q is not one of %s", o.grader, strings.Join(grade.Graders, ", "))
	case !(o.maxUSD >= 0 && o.maxUSD <= 1e9):
		return how, errors.New("--max-usd: takes a number of dollars")
	case o.judges == nil:
		return how, nil
	case o.grader != "" && o.grader != grade.Judge:
		return how, errors.New("--judge: is for --grade judge")
	}
	how.Grader = grade.Judge
	if o.maxUSD > 0 {
		how.Judges.Budget = spend.New(spend.Cap(o.maxUSD))
	}
	var err error
	how.Panel, err = plan.ParseJudges(o.judges...)
	return how, err
}

func (a *app) grade(cmd *cobra.Command, dir string, o gradeOptions) error {
	how, err := o.regrading()
	if err != nil {
		return err
	}
	note := func(text string) { fmt.Fprintln(a.log, term.Clean(text)) }
	how.Judges.Note = note
	regrade, err := campaign.PrepareRegrade(cmd.Context(), dir, how, note)
	if err != nil {
		return err
	}
	defer regrade.Close()
	r, err := regrade.Run(cmd.Context())
	page := func(w io.Writer) error { return html.Write(w, []archive.Run{{Results: r, Path: dir}}) }
	pageErr := store.WriteFile(filepath.Join(dir, store.ReportFile), page)
	if err := cmp.Or(err, pageErr); err != nil {
		return exit{exitFailed, err}
	}
	// The table and the exit code tell of this command's money, and not of the run's.
	own := *r
	own.Run.Spend = nil
	if account := how.Judges.Budget.Account(); account.USD > 0 || account.Capped {
		own.Run.Spend = &results.Spend{Account: account, MaxUSD: o.maxUSD, Final: true}
	}
	if !o.json {
		report.Table(a.out, &own)
	} else if err := store.EncodeJSON(a.out, r); err != nil {
		return exit{exitFailed, err}
	}
	return outcome(&own, o.json)
}
