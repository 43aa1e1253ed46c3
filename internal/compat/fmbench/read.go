package fmbench

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/dataset"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// Reader reads an all_metrics_summary.csv as one run. A statistic that it lacks is 0.
func Reader(path string) ([]*results.Results, error) {
	if filepath.Base(path) != summaryFile {
		return nil, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	name := strings.TrimPrefix(filepath.Base(filepath.Dir(path)), "results-")
	started := info.ModTime().UTC() // The file holds no date.
	run := results.New(results.Run{Name: name, Started: started, Complete: true})
	for line, err := range dataset.Rows(path) {
		if err != nil {
			return nil, err
		}
		fields := parseSummaryLine(line.JSON)
		c, host := fields.cell(name)
		if fields.err != nil {
			return nil, fmt.Errorf("%s: %w", line.Where(), fields.err)
		}
		c.Index = len(run.Cells)
		c.Started = started
		run.Cells = append(run.Cells, c)
		if !slices.ContainsFunc(run.Run.Hosts, func(h results.Host) bool { return h.Name == host.Name }) {
			run.Run.Hosts = append(run.Run.Hosts, host)
		}
	}
	if len(run.Cells) == 0 {
		return nil, nil
	}
	return []*results.Results{run}, nil
}

// A summaryLine is one line of the file. Its methods keep the first problem that they meet in err.
type summaryLine struct {
	fields map[string]string // by the column's name in lower case
	err    error
}

func parseSummaryLine(object string) *summaryLine {
	s := &summaryLine{fields: map[string]string{}}
	for column, value := range gjson.Parse(strings.Clone(object)).ForEach {
		name := strings.ToLower(strings.TrimSpace(column.Str))
		s.fields[name] = strings.TrimSpace(value.String())
	}
	return s
}

func (s *summaryLine) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

// required returns the text of a column that must have a value.
func (s *summaryLine) required(column string) string {
	if s.fields[column] == "" {
		s.fail("%s is missing", column)
	}
	return s.fields[column]
}

// figure returns a column's number, or nil if the column is missing or empty.
func (s *summaryLine) figure(column string) *float64 {
	text := s.fields[column]
	if text == "" || slices.Contains([]string{"nan", "none", "null"}, strings.ToLower(text)) {
		return nil
	}
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || v < 0 || math.IsInf(v, 0) {
		s.fail("%s is %.40q, but must be a number such as 1234.5", column, text)
	}
	return &v
}

func (s *summaryLine) figureOrZero(column string) float64 {
	if v := s.figure(column); v != nil {
		return *v
	}
	return 0
}

// latency returns the columns that begin with name, converted from seconds to milliseconds.
func (s *summaryLine) latency(name string) *measure.Summary {
	summary := measure.Summary{
		P50:  1e3 * s.figureOrZero(name+"_p50"),
		P95:  1e3 * s.figureOrZero(name+"_p95"),
		P99:  1e3 * s.figureOrZero(name+"_p99"),
		Mean: 1e3 * s.figureOrZero(name+"_mean"),
	}
	if summary == (measure.Summary{}) {
		return nil
	}
	return &summary
}

func (s *summaryLine) tokens(name string) *measure.Summary {
	if mean := s.figure(name + "_token_count_mean"); mean != nil {
		return &measure.Summary{Mean: *mean}
	}
	return nil
}

func (s *summaryLine) cell(config string) (results.Cell, results.Host) {
	s.required("concurrency")
	// This column must be there, though its value may be empty.
	if _, ok := s.fields["transactions_per_minute"]; !ok {
		s.fail("transactions_per_minute is missing")
	}
	instanceType := cmp.Or(s.fields["instance_type"], plan.LocalHost)
	instances := max(1, int(s.figureOrZero("instance_count")))
	host := results.Host{Name: hostName(instanceType, instances)}
	params := plan.Params{
		"host":        host.Name,
		"model":       s.required("experiment_name"),
		"dataset":     s.required("payload_file"),
		"concurrency": s.figureOrZero("concurrency"),
		"config":      config,
	}
	name := fmt.Sprintf("%s %s %s c=%s", host.Name, params["model"], params["dataset"], params.Text("concurrency"))
	figures := s.figures()
	c := results.Cell{
		Name:     name,
		ID:       params.ID(),
		Params:   params,
		Host:     host.Name,
		Finished: true,
		Result:   compat.ResultOf(figures),
	}
	s.judge(&c)
	return c, host
}

func (s *summaryLine) figures() measure.Figures {
	return measure.Figures{
		Errors: []measure.ErrorKind{},
		E2E:    s.latency("latency"),
		TTFT:   s.latency("ttft"),
		TPOT:   s.latency("tpot"),
		Tokens: measure.Tokens{
			Input:            measure.NoCount,
			Output:           measure.NoCount,
			InputPerRequest:  s.tokens("prompt"),
			OutputPerRequest: s.tokens("completion"),
		},
		Throughput: s.throughput(),
	}
}

func (s *summaryLine) throughput() measure.Throughput {
	t := measure.Throughput{
		Input:  s.figure("prompt_token_throughput"),
		Output: s.figure("completion_token_throughput"),
	}
	if t.Input != nil && t.Output != nil {
		t.Total = new(*t.Input + *t.Output)
	}
	if perMinute := s.figureOrZero("transactions_per_minute"); perMinute > 0 {
		t.Requests = new(perMinute / 60)
	}
	return t
}

// judge gives the cell its verdict. A line that inferbench wrote carries one; a line that FMBench wrote is suspect.
func (s *summaryLine) judge(c *results.Cell) {
	if verdict, ok := s.fields["inferbench_verdict"]; ok {
		c.Verdict = c.Verdict.Worse(measure.Verdict(verdict))
	} else {
		c.Warn(measure.Warning{
			Code:    "wave_means",
			Verdict: measure.Suspect,
			Message: "FMBench averages each wave's percentiles, which understates the tail, " +
				"and its waves leave the server partly idle",
			Fix: "Measure it again with 'inferbench as fmbench'.",
		})
	}
	if rate := s.figureOrZero("error_rate"); rate > 0 {
		w := measure.Warning{
			Code:    "requests_failed",
			Verdict: measure.Suspect,
			Message: fmt.Sprintf("%.3g%% of the requests failed", 100*rate),
			Fix:     "Run it again.",
		}
		if rate > 0.05 {
			w.Verdict = measure.Invalid
		}
		c.Warn(w)
	}
}
