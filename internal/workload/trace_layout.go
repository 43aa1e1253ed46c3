package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/inferbench/inferbench/internal/dataset"
)

// surveyRows is how many rows a layout is judged from.
const surveyRows = 1000

// A layout says how to read a trace. It is worked out from the first rows.
type layout struct {
	format     *traceFormat
	timeColumn string        // empty where the sessions have no start times
	unit       time.Duration // of that column; zero for dates
	blockSize  int
	// ordered says that the trace is one file of a format that is published in the order of time, and that its first
	// rows are in that order. It is then read only as far as it is needed.
	ordered bool
	// doubts say what had to be assumed.
	doubts []Note
}

// A survey is what a trace's first rows show.
type survey struct {
	timeColumn string
	namedUnit  time.Duration
	times      []float64 // empty where they are dates
	fractions  bool      // a time is not a whole number
	mooncake   bool      // a row has a column that only Mooncake's format has
	unordered  bool
	lastDate   time.Duration
	prompts    []hashedPrompt
}

type hashedPrompt struct{ tokens, blocks int }

func findLayout(spec *Spec, path string) (layout, error) {
	var l layout
	var s survey
	rows := 0
	for row, err := range dataset.Rows(path) {
		if err != nil {
			return l, err
		}
		c := columnsOf(row.JSON)
		if l.format == nil {
			l.format = formatOf(spec, c)
		}
		if l.format == nil {
			return l, fmt.Errorf("%s: %w", row.Where(), unknownTrace(c))
		}
		rows++
		if l.format.wholeSessions || rows > surveyRows {
			break
		}
		s.add(c, l.format)
	}
	if l.format == nil {
		return l, fmt.Errorf("%s has no rows", path)
	}
	l.timeColumn = s.timeColumn
	l.ordered = l.format.sorted && !s.unordered
	l.chooseUnit(spec, &s)
	l.chooseBlockSize(spec, &s)
	return l, nil
}

// add leaves it to the reader to name a broken value.
func (s *survey) add(c columns, format *traceFormat) {
	if s.timeColumn == "" {
		s.timeColumn, s.namedUnit = findTimeColumn(c)
	}
	stamp := c.traceValue(s.timeColumn)
	if at, err := strconv.ParseFloat(stamp.text(), 64); err == nil {
		s.unordered = s.unordered || len(s.times) > 0 && at < s.times[len(s.times)-1]
		s.fractions = s.fractions || at != math.Trunc(at)
		s.times = append(s.times, at)
	} else if date, err := stamp.timestamp(0); err == nil {
		s.unordered = s.unordered || date < s.lastDate
		s.lastDate = date
	}
	s.mooncake = s.mooncake || c.peek("hash_ids", "delay", "text_input").Exists()

	tokens, _ := c.traceValue(format.input).length()
	if ids, _ := c.traceValue("hash_ids").ids(); len(ids) > 0 {
		s.prompts = append(s.prompts, hashedPrompt{tokens: tokens, blocks: len(ids)})
	}
}

func (l *layout) chooseUnit(spec *Spec, s *survey) {
	if len(s.times) == 0 || s.lastDate > 0 {
		return
	}
	l.unit = cmp.Or(timeUnits[spec.TimeUnit], s.namedUnit, epochUnit(s.times[0]), l.format.unit)
	if l.unit != 0 {
		return
	}
	if s.mayBeSerialDates() {
		l.unit = time.Second
		if s.mooncake {
			l.unit = time.Millisecond
		}
		l.doubts = append(l.doubts, Note{
			Code:    "trace_unit",
			Suspect: true,
			Message: fmt.Sprintf("%s was read as %s, but %v may be a spreadsheet's date, which counts days: "+
				"the replay would then be far too fast", l.timeColumn, unitNames[l.unit], s.times[0]),
			Fix: "Export dates as text, like 2024-05-10 13:00:00.25. If they are no dates, give --time-unit.",
		})
		return
	}
	if s.mooncake {
		l.unit = time.Millisecond
		return
	}
	// GuideLLM counts seconds and Mooncake milliseconds, in the same columns.
	taken, other := "ms", "s"
	if s.fractions {
		taken, other = other, taken
	}
	l.unit = timeUnits[taken]
	if spec.Trace == "" { // Only a session's pauses depend on it.
		return
	}
	span := slices.Max(s.times) - slices.Min(s.times)
	perSecond := float64(len(s.times)-1) / span / l.unit.Seconds()
	unlikely := len(s.times) >= 20 && (perSecond > 1000 && !math.IsInf(perSecond, 1) || perSecond < 1.0/3600)
	l.doubts = append(l.doubts, Note{
		Code:    "trace_unit",
		Suspect: unlikely,
		Message: fmt.Sprintf("the trace does not say whether %s is in seconds or milliseconds, and it was read as %s",
			l.timeColumn, unitNames[l.unit]),
		Fix: fmt.Sprintf("Say which with --time-unit %s or --time-unit %s.", taken, other),
	})
}

// mayBeSerialDates reports whether all the times could be Excel's dates, which are days since 1900 with a fraction.
func (s *survey) mayBeSerialDates() bool {
	const year2015, year2050 = 42005, 54789
	return s.fractions && slices.Min(s.times) >= year2015 && slices.Max(s.times) < year2050
}

var unitNames = map[time.Duration]string{
	0:                "dates",
	time.Second:      "seconds",
	time.Millisecond: "milliseconds",
	time.Microsecond: "microseconds",
	time.Nanosecond:  "nanoseconds",
}

// epochUnit returns the unit in which a number is a time since 1970 in this century, or 0.
func epochUnit(at float64) time.Duration {
	for _, unit := range timeUnits {
		if seconds := at * unit.Seconds(); seconds >= 1e9 && seconds < 4e9 {
			return unit
		}
	}
	return 0
}

// chooseBlockSize keeps the format's own unless the rows have more ids than that allows.
// Fewer prove nothing, since a trace may give ids only for the shared start.
func (l *layout) chooseBlockSize(spec *Spec, s *survey) {
	l.blockSize = cmp.Or(spec.BlockSize, l.format.blockSize, mooncakeFormat.blockSize)
	tooMany := s.count(func(p hashedPrompt) bool { return (p.blocks-1)*l.blockSize >= p.tokens })
	if tooMany*10 <= len(s.prompts) {
		return
	}
	doubt := Note{
		Code:    "trace_blocks",
		Suspect: true,
		Message: fmt.Sprintf("%d of the first %d prompts have more hash_ids than blocks of %d tokens, "+
			"so they share other starts than the recorded ones did", tooMany, len(s.prompts), l.blockSize),
		Fix: "Give the tokens of one id with --block-size.",
	}
	for size := l.blockSize / 2; size >= 1 && spec.BlockSize == 0; size /= 2 {
		// The last block, if it is not full, may have an id or none.
		fitting := s.count(func(p hashedPrompt) bool {
			return p.blocks == p.tokens/size || p.blocks == (p.tokens+size-1)/size
		})
		if fitting == len(s.prompts) {
			doubt.Suspect = false
			doubt.Message = fmt.Sprintf("each of the trace's hash_ids was taken for %d tokens, "+
				"which fits the prompts' lengths where the usual %d does not", size, l.blockSize)
			l.blockSize = size
			break
		}
	}
	l.doubts = append(l.doubts, doubt)
}

func (s *survey) count(holds func(hashedPrompt) bool) int {
	n := 0
	for _, prompt := range s.prompts {
		if holds(prompt) {
			n++
		}
	}
	return n
}
