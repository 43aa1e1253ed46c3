package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/export"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/replay"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/report/html"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/term"
)

// A writer writes runs in one format.
type writer func(io.Writer, []archive.Run) error

// ofPresent makes a writer of a format that shows only the latest of each cell.
func ofPresent(write func(io.Writer, *results.Results) error) writer {
	return func(w io.Writer, runs []archive.Run) error { return write(w, report.Present(runs)) }
}

// These formats have a row for each request.
const (
	requestsCSV     = "requests-csv"
	requestsParquet = "requests-parquet"
)

var formats = map[string]writer{
	"html":          html.Write,
	"csv":           report.CSV,
	"markdown":      ofPresent(report.Markdown),
	"junit":         ofPresent(report.JUnit),
	requestsCSV:     export.CSV,
	requestsParquet: export.Parquet,
	"cloudwatch":    ofPresent(report.CloudWatch),
	"json":          ofPresent(func(w io.Writer, r *results.Results) error { return store.EncodeJSON(w, r) }),
	"gha-bigger":    ofPresent(func(w io.Writer, r *results.Results) error { return report.Benchmarks(w, r, true) }),
	"gha-smaller":   ofPresent(func(w io.Writer, r *results.Results) error { return report.Benchmarks(w, r, false) }),
	"text": ofPresent(func(w io.Writer, r *results.Results) error {
		report.Table(term.Open(w), r)
		report.Replies(term.Open(w), r.Cells)
		return nil
	}),
}

// formatNames are other spellings, and the extensions of --out.
var formatNames = map[string]string{
	"md": "markdown", "htm": "html", "txt": "text", "xml": "junit", "parquet": requestsParquet,
}

// unfitForTerminals has the files that such formats go to instead.
var unfitForTerminals = map[string]string{"html": store.ReportFile, requestsParquet: "requests.parquet"}

func knownFormats() string { return strings.Join(slices.Sorted(maps.Keys(formats)), ", ") }

type reportOptions struct {
	format, out, pricing string
	perHour, target      float64
	json                 bool
	slo                  []string
}

func (a *app) reportCommand() *cobra.Command {
	var o reportOptions
	cmd := &cobra.Command{
		Use:   "report DIR…",
		Short: "Write the report of one run or many",
		Long: `Write the report of one run or many. DIR is a run's folder, a folder of them, or another
tool's result file. Runs that repeat the same cells are drawn over time.`,
		Example: `  inferbench report runs/ --out site/index.html
  inferbench report runs/tonight --format markdown
  inferbench report runs/tonight --out requests.parquet
  inferbench report runs/tonight --slo ttft_p99=300ms --format text`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, paths []string) error { return a.report(paths, o) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.format, "format", "", "one of "+knownFormats()+" (default: by --out's extension, else html)")
	flags.BoolVar(&o.json, "json", false, "the same as --format json")
	flags.StringVar(&o.out, "out", "",
		"the `file` to write (default: standard output; at a terminal, report.html or requests.parquet)")
	flags.StringArrayVar(&o.slo, "slo", nil,
		"judge the stored records by these `limits`, such as ttft_p99=500ms, in place of the run's own")
	flags.StringVar(&o.pricing, "pricing", "", "price the hosts anew from this `file`")
	flags.Float64Var(&o.perHour, "usd-per-hour", 0, "price every host anew, at this `number` of dollars")
	flags.Float64Var(&o.target, "target-rate", 0,
		"work out the machines and dollars for this `number` of requests a second")
	return cmd
}

func (a *app) report(paths []string, o reportOptions) error {
	if o.json {
		o.format = "json"
	}
	format := strings.ToLower(cmp.Or(o.format, strings.TrimPrefix(filepath.Ext(o.out), "."), "html"))
	format = cmp.Or(formatNames[format], format)
	write := formats[format]
	if write == nil {
		return fmt.Errorf("--format: %q is not one of %s", format, knownFormats())
	}
	runs, err := a.readRuns(paths, o)
	if err != nil {
		return err
	}
	if format == requestsCSV || format == requestsParquet {
		if err := export.Check(runs); err != nil {
			return err
		}
	}
	if o.out == "" && a.out.Live {
		o.out = unfitForTerminals[format]
	}
	if o.out == "" {
		err = write(a.out.Writer, runs)
	} else {
		err = store.WriteFile(o.out, func(w io.Writer) error { return write(w, runs) })
	}
	if err != nil {
		return exit{exitFailed, err}
	}
	if o.out != "" {
		fmt.Fprintln(a.log, "Wrote", o.out)
	}
	return nil
}

// readRuns returns the stored runs, judged and priced as the flags ask.
func (a *app) readRuns(paths []string, o reportOptions) ([]archive.Run, error) {
	if !(o.perHour >= 0 && o.perHour < 1e9 && o.target >= 0 && o.target <= 1e9) {
		return nil, errors.New("--usd-per-hour and --target-rate take a number above 0")
	}
	var slo plan.SLO
	var prices cost.List
	var err error
	if o.slo != nil {
		slo, err = plan.ParseSLO(o.slo...)
		if err != nil {
			return nil, err
		}
	}
	if o.pricing != "" {
		prices, err = cost.ReadList(o.pricing)
		if err != nil {
			return nil, err
		}
	}
	runs, err := archive.ReadPast(paths, readers, a.noteSkipped)
	if err != nil {
		return nil, err
	}
	if o.slo != nil {
		if err := a.rejudge(runs, slo); err != nil {
			return nil, err
		}
	}
	var unlisted []string
	for _, r := range runs {
		unlisted = append(unlisted, r.Reprice(prices, o.perHour, o.target)...)
	}
	if o.pricing != "" && unlisted != nil {
		slices.Sort(unlisted)
		hosts := term.Clean(strings.Join(slices.Compact(unlisted), ", "))
		fmt.Fprintf(a.log, "%s has no price for these hosts, which keep the one they had: %s\n", o.pricing, hosts)
	}
	return runs, nil
}

func (a *app) noteSkipped(why error) {
	fmt.Fprintln(a.log, "A run is left out:", term.Public(why.Error()))
}

func (a *app) rejudge(runs []archive.Run, slo plan.SLO) error {
	for _, r := range runs {
		if info, err := os.Stat(r.Path); err == nil && !info.IsDir() {
			return fmt.Errorf("--slo needs each request's record, and %s is another tool's file, which has none",
				r.Path)
		}
		partial, err := replay.Rejudge(r.Results, r.Path, slo)
		if err != nil {
			return fmt.Errorf("--slo needs the whole folder of a run: %w", err)
		}
		if partial > 0 {
			fmt.Fprintf(a.log, "An earlier release stored %d cells of %s. "+
				"They are held against the new SLO, but keep their stored verdict.\n", partial, term.Clean(r.Path))
		}
	}
	return nil
}
