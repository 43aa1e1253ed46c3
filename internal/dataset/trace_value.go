package dataset

import (
	"encoding/json"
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

func (v traceValue) text() string {
	if v.value.Type == gjson.String {
		return strings.TrimSpace(v.value.Str)
	}
	return v.value.Raw
}

func (v traceValue) mustBe(want string) error {
	if !v.value.Exists() {
		return fmt.Errorf("%s is missing", v.column)
	}
	return fmt.Errorf("%s is %.40q, but must be %s", v.column, v.text(), want)
}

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

// timestamp reads a count of units, or a date if the unit is zero.
func (v traceValue) timestamp(unit time.Duration) (time.Time, error) {
	if unit == 0 {
		return v.date()
	}
	limit := int64(math.MaxInt64 / unit)
	n, err := strconv.ParseFloat(v.text(), 64)
	if err != nil || math.IsNaN(n) || n < 0 || n >= float64(limit) {
		return time.Time{}, v.mustBe(fmt.Sprintf("a number from 0 to %d, in units of %v", limit, unit))
	}
	// The whole units are scaled as an integer, so that they stay exact even when they count from 1970.
	whole, fraction := math.Modf(n)
	return time.Unix(0, int64(whole)*int64(unit)+int64(math.Round(fraction*float64(unit)))), nil
}

func (v traceValue) date() (time.Time, error) {
	text := strings.Replace(v.text(), "T", " ", 1)
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
		if at, err := time.Parse(time.DateTime+zone, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, v.mustBe("a date and time like 2024-05-10 13:00:00.25")
}

func (v traceValue) ids() ([]int64, error) {
	const want = "a list of whole numbers, none negative"
	text := v.text()
	if text == "" {
		return nil, nil
	}
	var numbers []json.Number
	if json.Unmarshal([]byte(text), &numbers) != nil {
		return nil, v.mustBe(want)
	}
	ids := make([]int64, len(numbers))
	for i, number := range numbers {
		id, err := strconv.ParseInt(strings.TrimSuffix(number.String(), ".0"), 10, 64)
		if err != nil || id < 0 {
			return nil, v.mustBe(want)
		}
		ids[i] = id
	}
	return ids, nil
}
