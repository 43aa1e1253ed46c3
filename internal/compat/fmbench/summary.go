package fmbench

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

const (
	summaryFile = "all_metrics_summary.csv"
	rankingFile = "report.md"
	// ownerFile holds the ID of the run that wrote a results folder.
	ownerFile = ".inferbench-run"
)

// A row is a cell and its result.
type row struct {
	*cell
	*results.Cell
}

// rowsOf matches the results to the suite's cells by title.
func (s *Suite) rowsOf(r *results.Results) []row {
	byTitle := map[any]*cell{}
	for _, c := range s.cells {
		byTitle[c.values["title"]] = c
	}
	var rows []row
	for i := range r.Cells {
		if c := byTitle[r.Cells[i].Params.Text("title")]; c != nil {
			rows = append(rows, row{c, &r.Cells[i]})
		}
	}
	return rows
}

// usdPerRequest returns NaN where the cost is unknown.
func (r row) usdPerRequest() float64 { return orNaN(r.Cost.Thousand) / 1000 }

func orNaN(v *float64) float64 {
	if v == nil {
		return math.NaN()
	}
	return *v
}

func (r row) errorRate() float64 {
	return float64(r.Requests.Failed) / float64(r.Requests.OK+r.Requests.Failed)
}

// stats returns the summary. Where there is none, the statistics that FMBench reports are NaN.
func stats(s *measure.Summary) measure.Summary {
	if s == nil {
		nan := math.NaN()
		return measure.Summary{Mean: nan, P50: nan, P95: nan, P99: nan}
	}
	return *s
}

// number formats a figure, and leaves NaN empty. It keeps six digits, since two decimals would turn
// a rare error into none.
func number(v float64) string {
	if math.IsNaN(v) {
		return ""
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.6g", v), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// truncated formats a figure without its fraction, as FMBench does, and leaves NaN empty.
func truncated(v float64) string {
	if math.IsNaN(v) {
		return ""
	}
	return strconv.Itoa(int(v))
}

type column struct{ name, value string }

// columns returns the row's line of the summary. Its latencies are in seconds.
func (r row) columns() []column {
	e2e := stats(r.E2E)
	ttft := stats(r.TTFT)
	tpot := stats(r.TPOT)
	return []column{
		{"experiment_name", r.name},
		{"payload_file", r.payload},
		{"instance_type", r.instanceType},
		{"instance_count", strconv.Itoa(r.instances)},
		{"concurrency", r.Params.Text("concurrency")},
		{"error_rate", number(r.errorRate())},
		{"prompt_token_count_mean", truncated(stats(r.Tokens.InputPerRequest).Mean)},
		{"prompt_token_throughput", truncated(orNaN(r.Throughput.Input))},
		{"completion_token_count_mean", truncated(stats(r.Tokens.OutputPerRequest).Mean)},
		{"completion_token_throughput", truncated(orNaN(r.Throughput.Output))},
		{"latency_p50", number(e2e.P50 / 1e3)},
		{"latency_p95", number(e2e.P95 / 1e3)},
		{"latency_p99", number(e2e.P99 / 1e3)},
		{"TTFT_p50", number(ttft.P50 / 1e3)},
		{"TTFT_p99", number(ttft.P99 / 1e3)},
		{"TPOT_p50", number(tpot.P50 / 1e3)},
		{"TPOT_p99", number(tpot.P99 / 1e3)},
		{"transactions_per_minute", truncated(60 * orNaN(r.Throughput.Requests))},
		{"cost_per_txn", number(r.usdPerRequest())},
		{"cost_per_1k_tokens", number(orNaN(r.Cost.MillionTotal) / 1000)},
		{"inferbench_verdict", string(r.Verdict)},
	}
}

// writeSummary writes all_metrics_summary.csv. It leaves out the cells in which no request ended.
func writeSummary(dir string, rows []row) error {
	var header []string
	blank := row{&cell{}, &results.Cell{}}
	for _, c := range blank.columns() {
		header = append(header, c.name)
	}
	lines := [][]string{header}
	for _, r := range rows {
		if r.Requests.OK+r.Requests.Failed == 0 {
			continue
		}
		var line []string
		for _, c := range r.columns() {
			line = append(line, report.Inert(c.value))
		}
		lines = append(lines, line)
	}
	return store.WriteFile(filepath.Join(dir, summaryFile), func(w io.Writer) error {
		return csv.NewWriter(w).WriteAll(lines)
	})
}

// Save writes the summary and the ranking in the run's folder, and writes each config's results folder.
// It returns the ranking. A file that cannot be written does not keep the others from being tried.
func (s *Suite) Save(run *compat.Run) (string, error) {
	rows := s.rowsOf(run.Results)
	ranked := ranking(rows) + s.refusedList()
	errs := []error{
		writeSummary(run.Dir, rows),
		save(filepath.Join(run.Dir, rankingFile), ranked),
	}
	folders := map[string][]row{}
	for _, r := range rows {
		if r.dir != "" && r.Requests.Sent > 0 {
			dir := filepath.Join(r.dir, "results-"+r.benchmark.Name)
			folders[dir] = append(folders[dir], r)
		}
	}
	for dir, rows := range folders {
		errs = append(errs, s.saveFolder(dir, run.Run.ID, rows))
	}
	return ranked, errors.Join(errs...)
}

// saveFolder writes one config's results folder: its summary, its ranking and the config itself.
func (s *Suite) saveFolder(dir, runID string, rows []row) error {
	if err := Claim(dir, runID, s.Log); err != nil {
		return err
	}
	b := rows[0].benchmark
	return errors.Join(
		writeSummary(dir, rows),
		save(filepath.Join(dir, rankingFile), ranking(rows)),
		save(filepath.Join(dir, b.fileName()), b.text),
	)
}

// fileName returns the name of the config's copy. It ends in .yml, as FMBench's analytics expect.
func (b *Benchmark) fileName() string {
	name := filepath.Base(strings.TrimPrefix(b.path, Prefix))
	return strings.TrimSuffix(name, filepath.Ext(name)) + ".yml"
}

// Claim marks a results folder as the owner's. What another run left there is moved aside, and never overwritten.
func Claim(dir, owner string, log io.Writer) error {
	marker := filepath.Join(dir, ownerFile)
	if current, err := os.ReadFile(marker); err == nil && string(current) == owner {
		return nil
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		moved, err := moveAside(dir)
		if err != nil {
			return err
		}
		fmt.Fprintf(log, "The earlier %s is now %s.\n", dir, moved)
	}
	return save(marker, owner)
}

// moveAside moves a folder to .earlier/NAME-N beside it, with the lowest N that is free, and returns that path.
func moveAside(dir string) (string, error) {
	earlier := filepath.Join(filepath.Dir(dir), ".earlier")
	if err := os.MkdirAll(earlier, 0o777); err != nil {
		return "", err
	}
	taken, _ := os.ReadDir(earlier)
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s-%d", filepath.Base(dir), n)
		if !slices.ContainsFunc(taken, func(e os.DirEntry) bool { return e.Name() == name }) {
			target := filepath.Join(earlier, name)
			return target, os.Rename(dir, target)
		}
	}
}
