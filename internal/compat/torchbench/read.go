package torchbench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/textfile"
)

// Reader reads <run>/<cell>/ab_report.csv as a run of one cell.
func Reader(path string) ([]*results.Results, error) {
	if !strings.EqualFold(filepath.Base(path), reportFile) {
		return nil, nil
	}
	r, err := readRow(path)
	if err != nil {
		return nil, err
	}
	if r.numbers["Requests"] == 0 || r.numbers["TS failed requests"] > r.numbers["Requests"] {
		return nil, fmt.Errorf("%s: Requests is missing, or below TS failed requests", path)
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	label, date := describeRun(path)
	cell := r.cell(filepath.Base(filepath.Dir(path)))
	cell.Started = date
	run := results.New(results.Run{Complete: true})
	run.Run.Label = label
	run.Run.Started = date
	run.Cells = []results.Cell{cell}
	return []*results.Results{run}, nil
}

// paramColumns maps a report's columns to a cell's params. Input is not among them, since older files lack it.
var paramColumns = map[string]string{
	"Batch size":  "torchserve.batch_size",
	"Workers":     "torchserve.workers",
	"Concurrency": "concurrency",
	"Requests":    "requests",
}

func (r *row) cell(name string) results.Cell {
	params := r.params(name)
	figures := r.figures()
	c := results.Cell{
		Name:     name,
		ID:       params.ID(),
		Params:   params,
		Finished: true,
		Result:   compat.ResultOf(figures),
	}
	// Failures never make the cell invalid, since nothing in the file tells ab's false failures from real ones.
	if requests := figures.Requests; requests.Failed > 0 {
		c.Warn(measure.Warning{
			Code:    "requests_failed",
			Verdict: measure.Suspect,
			Message: fmt.Sprintf("%d of %d requests failed, and the throughput and latencies include them",
				requests.Failed, requests.Sent),
			Fix: "See the server's log. " +
				"The real ab also counts a reply as failed if its length differs from the first's.",
		})
	}
	return c
}

func (r *row) params(name string) plan.Params {
	params := plan.Params{
		"title": name,
		"model": r.linkTarget("Model"),
		// The two backends define the mean differently, so the cells of one must not match those of the other.
		"backend": strings.ToLower(r.text["Benchmark"]),
	}
	for column, key := range paramColumns {
		if v, ok := r.numbers[column]; ok {
			params[key] = v
		}
	}
	if ms, ok := r.numbers["Batch delay"]; ok {
		params["torchserve.batch_delay"] = plan.ShortDuration(time.Duration(ms) * time.Millisecond)
	}
	return params
}

func (r *row) figures() measure.Figures {
	sent := int(r.numbers["Requests"])
	failed := int(r.numbers["TS failed requests"])
	return measure.Figures{
		Requests:   measure.Requests{Sent: sent, OK: sent - failed, Failed: failed},
		Errors:     []measure.ErrorKind{},
		Tokens:     measure.Tokens{Input: measure.NoCount, Output: measure.NoCount},
		Throughput: measure.Throughput{Requests: new(r.numbers["TS throughput"])},
		E2E: &measure.Summary{
			Count: int64(sent),
			Mean:  r.numbers["TS latency mean"],
			P50:   r.numbers["TS latency P50"],
			P90:   r.numbers["TS latency P90"],
			P99:   r.numbers["TS latency P99"],
		},
	}
}

// describeRun names and dates the run that a report is from, since the report does neither.
func describeRun(reportPath string) (label string, date time.Time) {
	cellDir := filepath.Dir(reportPath)
	runDir := filepath.Dir(cellDir)
	if date, ok := summaryDate(runDir); ok {
		return "", date
	}
	if filepath.Base(cellDir) == workFolder {
		return "", modTime(reportPath) // The report is from benchmark-ab, and is part of no suite.
	}
	name := filepath.Base(runDir)
	if _, err := strconv.Atoi(name); err == nil {
		return "run " + name, storedRunDate(runDir)
	}
	return name, modTime(reportPath)
}

var dateLine = regexp.MustCompile(`(?m)^# Date: ([-\d]+ [:\d]+)`)

// summaryDate returns the date in a run's report.md. A run in the rolling store has no such file.
func summaryDate(runDir string) (time.Time, bool) {
	text, _ := textfile.Read(filepath.Join(runDir, summaryFile), maxSummary)
	match := dateLine.FindSubmatch(text)
	if match == nil {
		return time.Time{}, false
	}
	date, err := time.ParseInLocation(time.DateTime, string(match[1]), time.Local)
	return date.UTC(), err == nil
}

// storedRunDate dates a run in the rolling store by its folder. A store that was copied or downloaded has lost
// its times, but its ids still give the order. Its runs are then dated a minute apart, up to the latest time.
func storedRunDate(runDir string) time.Time {
	runs, _ := readRing(filepath.Dir(runDir))
	times := make([]time.Time, len(runs))
	for i, run := range runs {
		times[i] = modTime(run)
	}
	position := slices.Index(runs, runDir)
	if position < 0 || increasing(times) {
		return modTime(runDir)
	}
	latest := slices.MaxFunc(times, time.Time.Compare)
	newerRuns := len(runs) - 1 - position
	return latest.Add(-time.Duration(newerRuns) * time.Minute)
}

// increasing reports whether each time is later than the one before.
func increasing(times []time.Time) bool {
	for i := 1; i < len(times); i++ {
		if !times[i].After(times[i-1]) {
			return false
		}
	}
	return true
}

// modTime returns the zero time for a file that is missing.
func modTime(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime().UTC().Truncate(time.Second)
	}
	return time.Time{}
}
