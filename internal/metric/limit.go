package metric

import (
	"fmt"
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
	Percentile float64 // 100 for the maximum
	Max        time.Duration
}

// LimitPattern is a regular expression that matches the name of every limit on a latency.
var LimitPattern = `^(` + strings.Join(limitedNames(), "|") + `)_(mean|max|p(\d\d?(?:\.\d+)?))$`

var limitName = regexp.MustCompile(LimitPattern)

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
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.Name + "=" + l.Max.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (l *Limit) UnmarshalText(text []byte) error {
	name, value, _ := strings.Cut(string(text), "=")
	most, err := time.ParseDuration(value)
	if err != nil {
		return err
	}
	*l, err = NewLimit(name, most)
	return err
}
