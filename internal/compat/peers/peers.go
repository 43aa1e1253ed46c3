// Package peers reads the result files of AIPerf and GuideLLM, for report and compare.
package peers

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/textfile"
)

// maxFileBytes leaves room for GuideLLM's files, which hold every request's text.
const maxFileBytes = 512 << 20

// notFinite matches a field whose value Python wrote as NaN or Infinity, which are not JSON.
var notFinite = regexp.MustCompile(`([^\\]":\s*)(?:NaN|-?Infinity)(\s*[,}])`)

func readJSON(path string) (gjson.Result, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return gjson.Result{}, err
	}
	if gjson.ValidBytes(text) {
		return gjson.ParseBytes(text), nil
	}
	text = notFinite.ReplaceAll(text, []byte("${1}null${2}"))
	if !gjson.ValidBytes(text) {
		return gjson.Result{}, fmt.Errorf("%s is not whole JSON: it may have been cut short", path)
	}
	return gjson.ParseBytes(text), nil
}

// first returns the value at the first of the paths that has one. The tools' layouts change between versions.
func first(doc gjson.Result, paths ...string) gjson.Result {
	for _, path := range paths {
		if v := doc.Get(path); v.Exists() && v.Type != gjson.Null {
			return v
		}
	}
	return gjson.Result{}
}

// number returns nil for anything but a figure.
func number(v gjson.Result) *float64 {
	if v.Type != gjson.Number || !(v.Num >= 0 && v.Num < 1e18) {
		return nil
	}
	return &v.Num
}

func tokens(v gjson.Result) measure.Count {
	if n := number(v); n != nil {
		return measure.Count(math.Round(*n))
	}
	return measure.NoCount
}

func perSecond(count measure.Count, seconds *float64) *float64 {
	if count == measure.NoCount || seconds == nil || *seconds <= 0 {
		return nil
	}
	return new(float64(count) / *seconds)
}

// statistics are the paths of a distribution's parts.
type statistics struct{ mean, sd, min, p50, p90, p95, p99, max string }

// summaryOf returns nil for a distribution that is absent, or that is all zeros for want of samples.
func summaryOf(d gjson.Result, names statistics, scale float64) *measure.Summary {
	get := func(path string) float64 {
		if v := number(d.Get(path)); v != nil {
			return *v * scale
		}
		return 0
	}
	s := measure.Summary{
		Count: d.Get("count").Int(),
		Mean:  get(names.mean),
		SD:    get(names.sd),
		Min:   get(names.min),
		P50:   get(names.p50),
		P90:   get(names.p90),
		P95:   get(names.p95),
		P99:   get(names.p99),
		Max:   get(names.max),
	}
	if s.Mean == 0 {
		return nil
	}
	return &s
}

// setParam leaves out what the file does not say.
func setParam(params plan.Params, name string, v gjson.Result) {
	if v.Str != "" || number(v) != nil && v.Num > 0 {
		params[name] = v.Value()
	}
}

// startTime reads an ISO time, which is local if it has no zone, or seconds since 1970. Failing that it returns when
// the file was written, since runs are put in order by their starts.
func startTime(given gjson.Result, path string) time.Time {
	const year3000 = 32503680000
	if given.Num > 0 && given.Num < year3000 {
		return time.UnixMilli(int64(1e3 * given.Num))
	}
	text := strings.Replace(given.Str, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if started, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return started
		}
	}
	return compat.WrittenAt(path)
}

// cellOf returns a cell that another tool measured. Its parameter "tool" says which.
func cellOf(params plan.Params, started time.Time, f measure.Figures) results.Cell {
	f.Requests.Sent = f.Requests.OK + f.Requests.Failed + f.Requests.Cancelled
	if f.Errors == nil {
		f.Errors = []measure.ErrorKind{}
	}
	if in, out := f.Throughput.Input, f.Throughput.Output; in != nil && out != nil {
		f.Throughput.Total = new(*in + *out)
	}
	cell := results.Cell{
		Name:    params.Describe(params.Names()),
		ID:      params.ID(),
		Params:  params,
		Started: started.UTC(),
		Result:  compat.ResultOf(f),
	}
	compat.WarnOfFailures(&cell.Result)
	return cell
}

// runOf refuses a cell whose figures could not be read, which would otherwise be valid and empty.
func runOf(path string, cells ...results.Cell) ([]*results.Results, error) {
	run := results.New(results.Run{Started: cells[0].Started, Complete: true})
	for i, cell := range cells {
		if cell.Requests.OK > 0 && cell.E2E == nil {
			return nil, fmt.Errorf("%s has requests that succeeded, but no number for their request_latency", path)
		}
		cell.Index = i
		run.Cells = append(run.Cells, cell)
	}
	return []*results.Results{run}, nil
}
