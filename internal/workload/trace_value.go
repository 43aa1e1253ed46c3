package workload

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const maxLength = 10_000_000

// A traceValue is one column of a trace's row: a string in CSV, typed in JSON and Parquet.
type traceValue struct {
	column string
	value  gjson.Result
}

// traceValue finds a column, and counts it as used.
func (c columns) traceValue(column string) traceValue { return traceValue{column, c.find(column)} }

func (v traceValue) text() string {
	if v.value.Type == gjson.String || v.value.Type == gjson.Null {
		return strings.TrimSpace(v.value.Str)
	}
	return v.value.Raw
}

func (v traceValue) given() bool { return v.text() != "" }

func (v traceValue) mustBe(want string) error {
	if !v.value.Exists() {
		return fmt.Errorf("%s is missing", v.column)
	}
	return fmt.Errorf("%s is %.40q, but must be %s", v.column, v.text(), want)
}

// name returns an id as text. Pandas writes 12 as 12.0 in a column that has gaps.
func (v traceValue) name() string { return strings.Clone(strings.TrimSuffix(v.text(), ".0")) }

// length accepts 12.0, as pandas writes it, but not 12.000, which may be twelve thousand.
func (v traceValue) length() (int, error) {
	text := v.text()
	n, err := strconv.ParseFloat(text, 64)
	isWhole := n == math.Trunc(n) && !strings.HasSuffix(text, ".000")
	if err != nil || n < 0 || n > maxLength || !isWhole {
		return 0, v.mustBe("a whole number from 0 to " + strconv.Itoa(maxLength) + ", with no separators")
	}
	return int(n), nil
}

// duration reads a count of units. A column that is empty or missing gives 0.
func (v traceValue) duration(unit time.Duration) (time.Duration, error) {
	if !v.given() {
		return 0, nil
	}
	limit := int64(math.MaxInt64 / 2 / unit) // Half, so that two can be added.
	n, err := strconv.ParseFloat(v.text(), 64)
	if err != nil || math.IsNaN(n) || n < 0 || n >= float64(limit) {
		return 0, v.mustBe(fmt.Sprintf("a number from 0 to %d, in units of %v", limit, unit))
	}
	// The whole units are scaled as an integer, so that they stay exact even when they count from 1970.
	whole, fraction := math.Modf(n)
	return time.Duration(whole)*unit + time.Duration(math.Round(fraction*float64(unit))), nil
}

// timestamp reads a count of units, or if the unit is zero a date, which it counts from 1970.
func (v traceValue) timestamp(unit time.Duration) (time.Duration, error) {
	if unit != 0 && !v.given() {
		return 0, v.mustBe("a number, as in the first row")
	}
	if unit != 0 {
		return v.duration(unit)
	}
	// Python's logging puts a comma before the fraction, which Parse takes too.
	text := strings.Replace(v.text(), "T", " ", 1)
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
		at, err := time.Parse(time.DateTime+zone, text)
		if err == nil && at.Year() >= 1970 && at.Year() < 2110 {
			return time.Duration(at.UnixNano()), nil
		}
	}
	return 0, v.mustBe("a date and time like 2024-05-10 13:00:00.25")
}

func (v traceValue) ids() ([]int64, error) {
	if !v.given() {
		return nil, nil
	}
	list, opens := strings.CutPrefix(v.text(), "[")
	list, closes := strings.CutSuffix(list, "]")
	if opens && closes && strings.TrimSpace(list) == "" {
		return nil, nil
	}
	ids := make([]int64, 0, strings.Count(list, ",")+1)
	for number := range strings.SplitSeq(list, ",") {
		id, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimSpace(number), ".0"), 10, 64)
		if err != nil || !opens || !closes {
			return nil, v.mustBe("a list of whole numbers, none negative")
		}
		ids = append(ids, int64(id)) // Only whether two are equal matters.
	}
	return ids, nil
}
