package plan

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxLength is the longest prompt or reply that can be asked for, in tokens.
const maxLength = 10_000_000

// A Length is a number of tokens: fixed, uniform from Min to Max, or normal where SD is set.
type Length struct {
	Min, Max int
	Mean, SD float64
}

// Fixed returns the length that is always n.
func Fixed(n int) Length { return Length{Min: n, Max: n} }

// IsZero reports whether no length was given.
func (l Length) IsZero() bool { return l == Length{} }

// Longest returns the most that a length can be, or for a normal one its mean.
func (l Length) Longest() int { return max(l.Max, int(l.Mean)) }

// Draw returns a length, of at least 1.
func (l Length) Draw(rng *rand.Rand) int {
	if l.SD > 0 {
		drawn := math.Round(l.Mean + l.SD*rng.NormFloat64())
		return int(min(max(1, drawn), maxLength))
	}
	return l.Min + rng.IntN(l.Max-l.Min+1)
}

func (l *Length) parse(n *yaml.Node) error {
	text := n.Value
	if n.Kind == yaml.MappingNode {
		m := scalars(n)
		switch {
		case len(m) == 2 && m["min"] != "" && m["max"] != "":
			text = m["min"] + ".." + m["max"]
		case len(m) == 2 && m["mean"] != "" && m["sd"] != "":
			text = m["mean"] + "~" + m["sd"]
		default:
			return errors.New("a length is a number, {min, max} or {mean, sd}")
		}
	}
	length, ok := parseLength(text)
	if !ok {
		return fmt.Errorf("%q is not a length from 1 to %d tokens, such as 128, 64..256 or 128~16", text, maxLength)
	}
	*l = length
	return nil
}

func parseLength(text string) (length Length, ok bool) {
	if before, after, isNormal := strings.Cut(text, "~"); isNormal {
		mean, sd := number(before), number(after)
		if !within(mean, 1, maxLength) || !within(sd, 0, maxLength) {
			return Length{}, false
		}
		if sd == 0 {
			return Fixed(int(math.Round(mean))), true
		}
		return Length{Mean: mean, SD: sd}, true
	}
	before, after, isRange := strings.Cut(text, "..")
	if !isRange {
		after = before
	}
	least, most := number(before), number(after)
	if !wholeWithin(least, 1, maxLength) || !wholeWithin(most, least, maxLength) {
		return Length{}, false
	}
	return Length{Min: int(least), Max: int(most)}, true
}

func (l *Length) plain() any {
	switch {
	case l.SD > 0:
		return fmt.Sprintf("%v~%v", l.Mean, l.SD)
	case l.Min < l.Max:
		return fmt.Sprintf("%d..%d", l.Min, l.Max)
	}
	return l.Min
}

func (*Length) kind() string { return "length" }

func (*Length) schema() schema {
	return anyOf(
		countSchema(),
		matching(`^[0-9]+(\.\.[0-9]+|(\.[0-9]+)?~[0-9.]+)?$`),
		schema{"type": "object", "required": []string{"min", "max"}},
		schema{"type": "object", "required": []string{"mean", "sd"}},
	)
}

// A Rate is in requests a second, and may be infinite.
type Rate float64

func (r Rate) infinite() bool { return math.IsInf(float64(r), 1) }

// MarshalJSON writes text, since JSON has no infinity.
func (r Rate) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, `"%v"`, float64(r)), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (r *Rate) UnmarshalJSON(text []byte) error {
	*r = Rate(number(strings.Trim(string(text), `"`)))
	return nil
}

func (r *Rate) parse(n *yaml.Node) error {
	text := strings.Replace(strings.ToLower(n.Value), ".inf", "inf", 1) // YAML's own spelling
	v := number(text)
	if !within(v, 1e-6, 1e6) && !Rate(v).infinite() {
		return fmt.Errorf("%q is not a rate above 0 and up to 1000000 requests a second, or inf", n.Value)
	}
	*r = Rate(v)
	return nil
}

func (r *Rate) plain() any {
	if r.infinite() {
		return "inf"
	}
	return float64(*r)
}

func (*Rate) kind() string { return "number" }

func (*Rate) schema() schema {
	return anyOf(schema{"type": "number", "exclusiveMinimum": 0}, schema{"const": "inf"})
}

// A Warmup is a number of requests, or a time.
type Warmup struct {
	Given    bool
	Requests int
	Duration time.Duration
}

func (w *Warmup) parse(n *yaml.Node) error {
	count := number(n.Value)
	if wholeWithin(count, 0, 1e10) {
		*w = Warmup{Given: true, Requests: int(count)}
		return nil
	}
	d, err := time.ParseDuration(n.Value)
	if err != nil || d < 0 {
		return fmt.Errorf("%q is not a number of requests, or a time such as 10s", n.Value)
	}
	*w = Warmup{Given: true, Duration: d}
	return nil
}

func (w *Warmup) plain() any {
	if w.Duration > 0 {
		return ShortDuration(w.Duration)
	}
	return w.Requests
}

func (*Warmup) kind() string { return "count|time" }
func (*Warmup) schema() schema {
	return anyOf(schema{"type": "integer", "minimum": 0}, durationSchema())
}

// A Size is an image's, in pixels.
type Size struct{ Width, Height int }

// MaxPixels is the largest image that can be sent.
const MaxPixels = 50_000_000

// The shortest and the longest side of an image.
const (
	minSide = 8
	maxSide = 1<<16 - 1
)

func (s *Size) parse(n *yaml.Node) error {
	before, after, hasHeight := strings.Cut(strings.ToLower(n.Value), "x")
	if !hasHeight {
		after = before
	}
	width, height := number(before), number(after)
	sidesFit := wholeWithin(width, minSide, maxSide) && wholeWithin(height, minSide, maxSide)
	if !sidesFit || width*height > MaxPixels {
		return fmt.Errorf("%q is not a size such as 1024x768, from %d pixels a side to %d in all",
			n.Value, minSide, MaxPixels)
	}
	*s = Size{int(width), int(height)}
	return nil
}

func (s *Size) plain() any   { return fmt.Sprintf("%dx%d", s.Width, s.Height) }
func (*Size) kind() string   { return "size" }
func (*Size) schema() schema { return anyOf(countSchema(), matching(`^[0-9]+[xX][0-9]+$`)) }
