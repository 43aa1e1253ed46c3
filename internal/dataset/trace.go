package dataset

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Arrival is one request of a trace.
type Arrival struct {
	At            time.Duration // Since the file's first row.
	Input, Output int           // In tokens.
	Blocks        []int64       // Mooncake's hash_ids, else nil.
}

// A traceFormat names the columns of one publisher's traces.
type traceFormat struct {
	name                        string
	time, input, output, blocks string
	unit                        time.Duration // Of its timestamps; zero for dates.
}

var traceFormats = []traceFormat{
	{"Mooncake", "timestamp", "input_length", "output_length", "hash_ids", time.Millisecond},
	{"BurstGPT", "Timestamp", "Request tokens", "Response tokens", "", time.Second},
	{"Azure", "TIMESTAMP", "ContextTokens", "GeneratedTokens", "", 0},
}

// Trace streams a Mooncake, BurstGPT or Azure trace, less its failed requests:
// those with no response tokens.
func Trace(path string) iter.Seq2[Arrival, error] {
	return stream(func(yield func(Arrival) bool) error {
		var trace traceReader
		for row, err := range Rows(path) {
			if err != nil {
				return err
			}
			arrival, err := trace.read(gjson.Parse(row.JSON))
			if err != nil {
				return fmt.Errorf("%s: %w", row.Where(), err)
			}
			if arrival.Output > 0 && !yield(arrival) {
				break
			}
		}
		return nil
	})
}

type traceReader struct {
	format      *traceFormat // Set by the first row.
	first, last time.Time
}

func (r *traceReader) read(row gjson.Result) (Arrival, error) {
	isFirst := r.format == nil
	if isFirst {
		format, err := recognise(row)
		if err != nil {
			return Arrival{}, err
		}
		r.format = format
	}
	stamp, input, output, blocks := r.format.values(row)
	at, err := stamp.timestamp(r.format.unit)
	if err != nil {
		return Arrival{}, err
	}
	if isFirst {
		r.first = at
	} else if at.Before(r.last) {
		return Arrival{}, stamp.mustBe("no earlier than the row before; sort the trace by time")
	}
	r.last = at

	arrival := Arrival{At: at.Sub(r.first)}
	if arrival.At == math.MaxInt64 { // Sub gives this where a Duration would overflow
		return Arrival{}, stamp.mustBe("within 292 years of the first row")
	}
	arrival.Input, err = input.length()
	if err != nil {
		return Arrival{}, err
	}
	arrival.Output, err = output.length()
	if err != nil {
		return Arrival{}, err
	}
	arrival.Blocks, err = blocks.ids()
	return arrival, err
}

// values picks the format's columns out of a row, in one pass over it.
func (f *traceFormat) values(row gjson.Result) (stamp, input, output, blocks traceValue) {
	stamp.column = f.time
	input.column = f.input
	output.column = f.output
	blocks.column = f.blocks
	for key, value := range row.ForEach {
		for _, v := range [...]*traceValue{&stamp, &input, &output, &blocks} {
			if v.column != "" && sameName(key.Str, v.column) {
				v.value = value
			}
		}
	}
	return stamp, input, output, blocks
}

func recognise(row gjson.Result) (*traceFormat, error) {
	var found, expected []string
	for key := range row.ForEach {
		found = append(found, key.Str)
	}
	has := func(column string) bool {
		return slices.ContainsFunc(found, func(key string) bool { return sameName(key, column) })
	}
	for _, f := range traceFormats {
		if has(f.time) && has(f.input) && has(f.output) {
			return &f, nil
		}
		expected = append(expected, fmt.Sprintf("%s, %s, %s (%s)", f.time, f.input, f.output, f.name))
	}
	return nil, errors.New("not a known trace: its columns are " + strings.Join(found, ", ") +
		"; expected " + strings.Join(expected, " or "))
}

// sameName ignores case, spaces and underscores, which tools change on export.
func sameName(a, b string) bool {
	for {
		a, b = strings.TrimLeft(a, " _"), strings.TrimLeft(b, " _")
		if a == "" || b == "" || !strings.EqualFold(a[:1], b[:1]) {
			return a == b
		}
		a, b = a[1:], b[1:]
	}
}
