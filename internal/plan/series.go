package plan

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/textfile"
)

// maxSeriesBytes holds a day of points, one a second.
const maxSeriesBytes = 8 << 20

// The names that a series' two columns may have.
var (
	timeColumns = []string{"time_s", "time", "seconds", "t", "timestamp"}
	rateColumns = []string{"qps", "rate", "rps", "requests_per_s"}
)

// A point is one row of a rate series, as the file has it.
type point struct {
	line       int
	time, rate string
}

// readSeries returns the straight lines between a file's points. Two points at one time make a step.
func readSeries(path string) (Stages, error) {
	data, err := textfile.Read(path, maxSeriesBytes)
	if err != nil {
		return nil, err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	read := tablePoints
	if strings.IndexAny(strings.TrimSpace(text), "[{") == 0 {
		read = jsonPoints
	}
	points, err := read(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var stages Stages
	var first, lastTime, lastRate float64
	for i, p := range points {
		at, rate := secondsOf(p.time), number(p.rate)
		if i == 0 {
			first = at
		}
		at -= first
		switch {
		case math.IsNaN(at):
			return nil, fmt.Errorf("%s:%d: %.40q is not a time in seconds, or an ISO time", path, p.line, p.time)
		case !within(rate, 0, maxRate):
			return nil, fmt.Errorf("%s:%d: %.40q is not a rate from 0 to 1000000", path, p.line, p.rate)
		case !within(at, lastTime, maxCourse.Seconds()):
			return nil, fmt.Errorf("%s:%d: the time %.40q is before the last one, or over a year after the first",
				path, p.line, p.time)
		}
		if lasts := toMicroseconds(at) - toMicroseconds(lastTime); lasts > 0 {
			stages = append(stages, pace.Stage{From: lastRate, To: rate, Duration: lasts})
		}
		lastTime, lastRate = at, rate
	}
	if stages == nil {
		return nil, fmt.Errorf("%s needs two points at different times", path)
	}
	if err := stages.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return stages, nil
}

func toMicroseconds(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds*1e6)) * time.Microsecond
}

// secondsOf returns NaN for text that is neither a number nor an ISO time.
func secondsOf(text string) float64 {
	iso := strings.Replace(strings.TrimSpace(text), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if at, err := time.Parse(layout, iso); err == nil {
			return float64(at.UnixMicro()) / 1e6
		}
	}
	return number(text)
}

// jsonPoints reads AIPerf's object of points, a bare list of them, or one on each line.
func jsonPoints(text string) ([]point, error) {
	var points []point
	if !gjson.Valid(text) {
		for i, line := range strings.Split(text, "\n") {
			if strings.TrimSpace(line) == "" {
				continue
			}
			if !gjson.Valid(line) {
				return nil, fmt.Errorf("it is not JSON, and its line %d is no JSON by itself either", i+1)
			}
			p, err := jsonPoint(gjson.Parse(line), i+1)
			if err != nil {
				return nil, err
			}
			points = append(points, p)
		}
		return points, nil
	}
	list := gjson.Get(text, "points")
	if !list.Exists() {
		list = gjson.Parse(text)
	}
	if !list.IsArray() {
		return nil, errors.New(`it holds no list of points, such as {"points": [{"time_s": 0, "qps": 5}, …]}`)
	}
	line, counted := 1, 0
	for _, item := range list.ForEach {
		line += strings.Count(text[counted:item.Index], "\n")
		counted = item.Index
		p, err := jsonPoint(item, line)
		if err != nil {
			return nil, err
		}
		points = append(points, p)
	}
	return points, nil
}

// jsonPoint reads an object, or a pair of a time and a rate.
func jsonPoint(item gjson.Result, line int) (point, error) {
	var names, values []string
	for name, value := range item.ForEach {
		names, values = append(names, name.Str), append(values, value.String())
	}
	if item.IsArray() && len(values) == 2 {
		return point{line, values[0], values[1]}, nil
	}
	timeAt, rateAt, err := seriesColumns(names)
	if err != nil {
		return point{}, fmt.Errorf("line %d: %w", line, err)
	}
	return point{line, values[timeAt], values[rateAt]}, nil
}

func seriesColumns(names []string) (timeAt, rateAt int, err error) {
	find := func(known []string) int {
		for _, name := range known {
			same := func(given string) bool { return strings.EqualFold(strings.Join(strings.Fields(given), "_"), name) }
			if i := slices.IndexFunc(names, same); i >= 0 {
				return i
			}
		}
		return -1
	}
	timeAt, rateAt = find(timeColumns), find(rateColumns)
	if timeAt < 0 || rateAt < 0 {
		return 0, 0, fmt.Errorf("a point needs time_s and qps, and this one has %.200q", strings.Join(names, ", "))
	}
	return timeAt, rateAt, nil
}

// excelSeparator is the line with which Excel names a file's separator.
var excelSeparator = regexp.MustCompile(`^"?sep=."?\n`)

// errorCell is what a spreadsheet writes for a formula that failed, at the start of a line.
var errorCell = regexp.MustCompile(`(?m)^#(N/A|[A-Z/0]+[!?])`)

// thousands is a number whose point may be a separator of thousands.
var thousands = regexp.MustCompile(`^\s*[1-9]\d{0,2}\.\d{3}\s*$`)

// tablePoints reads CSV with commas, semicolons or tabs. Without a header it must have two columns.
func tablePoints(text string) ([]point, error) {
	text = excelSeparator.ReplaceAllString(text, "\n")
	text = errorCell.ReplaceAllString(text, " $0") // The space keeps its line from being a comment.
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord = -1
	reader.Comment = '#'
	firstLine, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if i := strings.IndexAny(firstLine, ";\t"); i >= 0 {
		reader.Comma = rune(firstLine[i])
	}
	var points []point
	timeAt, rateAt, width := 0, 1, 0
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return points, nil
		}
		if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		switch {
		case strings.TrimSpace(strings.Join(row, "")) == "":
			continue
		case width == 0 && math.IsNaN(secondsOf(row[0])):
			width = len(row)
			timeAt, rateAt, err = seriesColumns(row)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", line, err)
			}
			continue
		case width == 0:
			width = 2
		}
		if len(row) <= max(timeAt, rateAt) || strings.TrimSpace(strings.Join(row[min(width, len(row)):], "")) != "" {
			return nil, fmt.Errorf("line %d has %d columns, and not %d", line, len(row), width)
		}
		p := point{line, row[timeAt], row[rateAt]}
		if reader.Comma == ';' { // Such a file comes from a place whose decimal mark is the comma.
			if number := cmp.Or(thousands.FindString(p.time), thousands.FindString(p.rate)); number != "" {
				return nil, fmt.Errorf("line %d: %s may be thousands or a fraction: write it without the point",
					line, strings.TrimSpace(number))
			}
			p.time, p.rate = strings.Replace(p.time, ",", ".", 1), strings.Replace(p.rate, ",", ".", 1)
		}
		points = append(points, p)
	}
}
