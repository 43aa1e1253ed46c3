package report

import (
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// Inert keeps a spreadsheet from taking text as a formula, and a terminal from taking any of it as an escape code.
func Inert(text string) string {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return text
	}
	text = term.Clean(text)
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@") == 0 {
		return "'" + text
	}
	return text
}

// CSV writes a row for each cell of each run, and for each of its classes or stages. A missing figure is empty.
func CSV(w io.Writer, runs []archive.Run) error {
	var cells []results.Cell
	for _, r := range runs {
		cells = append(cells, withParts(r.Cells)...)
	}
	layout := csvLayout{params: csvParams(cells), figures: csvFigures(cells)}

	out := csv.NewWriter(w)
	write := func(row []string) {
		for i := range row {
			row[i] = Inert(row[i])
		}
		_ = out.Write(row) // out.Error returns its error.
	}
	write(layout.header())
	for _, r := range runs {
		for _, c := range withParts(r.Cells) {
			write(layout.row(r.Run, &c))
		}
	}
	out.Flush()
	return out.Error()
}

// A csvLayout holds the columns that depend on the cells.
type csvLayout struct {
	params  []string
	figures []csvFigure
}

type csvFigure struct {
	name string
	of   func(*results.Cell) *float64
}

// csvParams names the parameters that any cell has, but for the host, which always has a column.
func csvParams(cells []results.Cell) []string {
	union := plan.Params{}
	for _, c := range cells {
		maps.Copy(union, c.Params)
	}
	delete(union, "host")
	return union.Names()
}

// unitSuffixes are for the units that a metric's name does not already give.
var unitSuffixes = map[string]string{"ms": "_ms", "%": "_percent"}

var csvCosts = []csvFigure{
	{"usd_per_million_output_tokens", func(c *results.Cell) *float64 { return c.Cost.MillionOutput }},
	{"usd_per_million_total_tokens", func(c *results.Cell) *float64 { return c.Cost.MillionTotal }},
	{"usd_per_thousand_requests", func(c *results.Cell) *float64 { return c.Cost.Thousand }},
	{"joules_per_output_token", func(c *results.Cell) *float64 { return c.JoulesPerOutputToken }},
}

func csvFigures(cells []results.Cell) []csvFigure {
	var figures []csvFigure
	for _, m := range results.Metrics {
		if m.Rare && !slices.ContainsFunc(cells, func(c results.Cell) bool { return m.Of(&c.Figures) != nil }) {
			continue
		}
		figures = append(figures, csvFigure{m.Name + unitSuffixes[m.Unit], metricOf(m.Name)})
	}
	figures = append(figures, csvCosts...)
	figures = append(figures, csvQuality(cells)...)
	for _, t := range results.LoggedTimes(cells) {
		figures = append(figures,
			csvFigure{t.Stem() + "_mean_ms", func(c *results.Cell) *float64 { return c.Telemetry[t.Name].Mean }},
			csvFigure{t.Stem() + "_p50_ms", func(c *results.Cell) *float64 { return c.Telemetry[t.Name].P50 }},
			csvFigure{t.Stem() + "_p90_ms", func(c *results.Cell) *float64 { return c.Telemetry[t.Name].P90 }},
			csvFigure{t.Stem() + "_p99_ms", func(c *results.Cell) *float64 { return c.Telemetry[t.Name].P99 }},
		)
	}
	for _, f := range slices.Concat(results.MediaCosts, results.TokenPrices, results.TargetFigures) {
		if slices.ContainsFunc(cells, func(c results.Cell) bool { return f.Of(&c) != nil }) {
			figures = append(figures, csvFigure{f.Name, f.Of})
		}
	}
	if slices.ContainsFunc(cells, hasSessions) {
		for _, f := range sessionFigures {
			figures = append(figures, csvFigure{f.name, f.of})
		}
	}
	return figures
}

func (l csvLayout) header() []string {
	header := []string{"started", "label", "simulated", "cell", "host"}
	header = append(header, l.params...)
	header = append(header, "verdict", "warnings", "slo_met", "ok", "failed")
	for _, f := range l.figures {
		header = append(header, f.name)
	}
	return append(header, "first_error")
}

func (l csvLayout) row(run results.Run, c *results.Cell) []string {
	started := run.Started.UTC().Format(time.RFC3339)
	row := []string{started, run.Label, strconv.FormatBool(run.Simulated), c.Name, c.Host}
	for _, name := range l.params {
		row = append(row, c.Params.Text(name))
	}

	var codes []string
	for _, w := range c.Warnings {
		codes = append(codes, w.Code)
	}
	met := ""
	if c.SLO != nil {
		met = strconv.FormatBool(c.SLO.Met)
	}
	row = append(row, string(c.Verdict), strings.Join(codes, " "), met)
	row = append(row, strconv.Itoa(c.Requests.OK), strconv.Itoa(c.Requests.Failed))

	for _, f := range l.figures {
		text := ""
		if v := f.of(c); v != nil {
			text = plan.Format(*v)
		}
		row = append(row, text)
	}

	firstError := ""
	if len(c.Errors) > 0 {
		firstError = c.Errors[0].Message
	}
	return append(row, firstError)
}
