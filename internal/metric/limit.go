package metric

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrorRate is the name of the one limit of an SLO that is not on a latency.
const ErrorRate = "error_rate"

// A Limit bounds one statistic of one latency.
type Limit struct {
	Name       string // as written, such as ttft_p99
	Latency    Latency
	Mean       bool
	Percentile float64       // 100 for the maximum
	Max        time.Duration // a ratio is that many milliseconds
}

// These regular expressions match the names of the limits that are times, and of those that are plain numbers.
var (
	TimePattern  = pattern(slices.DeleteFunc(limitedNames(), func(name string) bool { return name == RTF.Name() })...)
	RatioPattern = pattern(RTF.Name())
)

var limitName = regexp.MustCompile(pattern(limitedNames()...))

func pattern(names ...string) string {
	return `^(` + strings.Join(names, "|") + `)_(mean|max|p(\d\d?(?:\.\d+)?))$`
}

func limitedNames() []string {
	names := make([]string, len(Limited))
	for i, l := range Limited {
		names[i] = l.Name()
	}
	return names
}

// NewLimit returns the limit of that name.
func NewLimit(name string, most time.Duration) (Limit, error) {
	parts := limitName.FindStringSubmatch(name)
	if parts == nil {
		names := limitedNames()
		last := len(names) - 1
		return Limit{}, fmt.Errorf(
			"%q is not a limit: use %s, or one of %s and %s with _mean, _max or a percentile, such as ttft_p99, "+
				"or a share of quality, such as accuracy",
			name, ErrorRate, strings.Join(names[:last], ", "), names[last])
	}
	limit := Limit{
		Name:       name,
		Latency:    Limited[slices.Index(limitedNames(), parts[1])],
		Mean:       parts[2] == "mean",
		Percentile: 100,
		Max:        most,
	}
	if parts[3] != "" {
		limit.Percentile, _ = strconv.ParseFloat(parts[3], 64) // The pattern admits only numbers.
	}
	return limit, nil
}

// Statistic is the part of the limit's name that follows the latency's, such as "p99".
func (l Limit) Statistic() string { return strings.TrimPrefix(l.Name, l.Latency.Name()+"_") }

// MarshalText writes the limit as the flag --slo gives it, such as "ttft_p99=500ms".
func (l Limit) MarshalText() ([]byte, error) {
	if l.Latency.IsRatio() {
		return []byte(l.Name + "=" + strconv.FormatFloat(l.Ratio(), 'f', -1, 64)), nil
	}
	return []byte(l.Name + "=" + l.Max.String()), nil
}

// Ratio returns the most that a ratio may be.
func (l Limit) Ratio() float64 { return float64(l.Max) / float64(time.Millisecond) }

// ParseRatio returns the Max of a limit on a ratio.
func ParseRatio(text string) (time.Duration, error) {
	ratio, err := strconv.ParseFloat(text, 64)
	inRange := ratio >= 1e-6 && ratio <= 1e6 // NaN is not.
	if err != nil || !inRange {
		return 0, fmt.Errorf("%q is not a real-time factor, such as 0.5 for twice as fast as the sound plays", text)
	}
	return time.Duration(math.Round(ratio * float64(time.Millisecond))), nil
}

// UnitOf returns the unit of the limit of that name on a latency, which may be a class's, such as calls/rtf_p99.
func UnitOf(name string) string {
	name = name[strings.LastIndex(name, "/")+1:]
	limit, _ := NewLimit(name, 0) // One that a later release wrote is taken to be a time.
	return limit.Latency.Unit()
}

// UnmarshalText reads what MarshalText wrote.
func (l *Limit) UnmarshalText(text []byte) error {
	name, value, _ := strings.Cut(string(text), "=")
	limit, err := NewLimit(name, 0)
	if err != nil {
		return err
	}
	parse := time.ParseDuration
	if limit.Latency.IsRatio() {
		parse = ParseRatio
	}
	limit.Max, err = parse(value)
	*l = limit
	return err
}
