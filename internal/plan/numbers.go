package plan

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// number returns NaN, which fails every comparison, for text that is no number.
func number(text string) float64 {
	v, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return math.NaN()
	}
	return v
}

// within reports whether v is from least to most, which NaN is not.
func within(v, least, most float64) bool { return least <= v && v <= most }

func wholeWithin(v, least, most float64) bool { return v == math.Trunc(v) && within(v, least, most) }

func positiveDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a time above 0 with its unit, such as 500ms, 30s or 5m", text)
	}
	return d, nil
}

// ShortDuration writes 10m for 10m0s.
func ShortDuration(d time.Duration) string {
	text := strings.Replace(d.String(), "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}
