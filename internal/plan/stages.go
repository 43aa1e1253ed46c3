package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/pace"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// Stages are the rates that a load goes through, in their order. They are never an axis.
type Stages []pace.Stage

const (
	// MaxStages is the most stages that have figures of their own.
	MaxStages = 50
	// maxCourse is the longest that stages may last together.
	maxCourse = 366 * 24 * time.Hour
	maxRate   = 1e6
)

func (*Stages) kind() string { return "stages" }
func (*Stages) isList() bool { return true }

func (*Stages) schema() schema {
	rate := schema{"type": "number", "minimum": 0}
	return oneOrMore(anyOf(schema{"type": "string"}, schema{
		"type":                 "object",
		"additionalProperties": false,
		"required":             []string{"rate", "duration"},
		"properties":           schema{"rate": rate, "ramp_to": rate, "duration": durationSchema()},
	}))
}

func (*Stages) fromFlag(uses []string) (*yaml.Node, error) {
	return stringScalar(strings.Join(uses, ",")), nil
}

func (s *Stages) plain() any {
	var parts []string
	for _, stage := range *s {
		rate := Format(stage.From)
		if stage.To != stage.From {
			rate += ".." + Format(stage.To)
		}
		parts = append(parts, rate+":"+ShortDuration(stage.Duration))
	}
	return strings.Join(parts, ",")
}

func (s *Stages) parse(n *yaml.Node) error {
	for _, item := range yamlfile.Items(n) {
		text, err := stageText(item)
		if err != nil {
			return errorAtNode(item, "%v", err)
		}
		for _, one := range splitAtCommas([]string{text}) {
			stage, err := parseStage(one)
			if err != nil {
				return errorAtNode(item, "%v", err)
			}
			*s = append(*s, stage)
		}
	}
	if len(*s) > MaxStages {
		return fmt.Errorf("there are %d, and the limit is %d: a rate_series may be longer", len(*s), MaxStages)
	}
	return s.check()
}

// stageText returns a stage that is a mapping as its flag would give it.
func stageText(n *yaml.Node) (string, error) {
	if n.Kind == yaml.ScalarNode {
		return n.Value, nil
	}
	keys := scalars(n)
	rate, known := keys["rate"], 2
	if to, ramps := keys["ramp_to"]; ramps {
		rate += ".." + to
		known++
	}
	if n.Kind != yaml.MappingNode || len(n.Content) != 2*known || keys["rate"] == "" || keys["duration"] == "" {
		return "", errors.New("a stage has a rate and a duration, and may have ramp_to")
	}
	return rate + ":" + keys["duration"], nil
}

func parseStage(text string) (pace.Stage, error) {
	rates, lasts, _ := strings.Cut(text, ":")
	from, to, ramps := strings.Cut(rates, "..")
	if !ramps {
		to = from
	}
	duration, err := positiveDuration(lasts)
	stage := pace.Stage{From: number(from), To: number(to), Duration: duration}
	if err != nil || !within(stage.From, 0, maxRate) || !within(stage.To, 0, maxRate) || duration > maxCourse {
		return stage, fmt.Errorf("%q is not a rate from 0 to 1000000 and a time, such as 5:30s or 5..20:1m", text)
	}
	return stage, nil
}

func (s Stages) check() error {
	switch {
	case s.startRate() == 0:
		return errors.New("nothing would be sent: no rate is above 0")
	case s.Duration() > maxCourse:
		return errors.New("would last over a year")
	}
	return nil
}

// Duration is how long the stages last together.
func (s Stages) Duration() time.Duration {
	var total time.Duration
	for _, stage := range s {
		total += stage.Duration
	}
	return total
}

// startRate returns the first rate that is not 0. For a ramp from 0, that is its mean.
func (s Stages) startRate() float64 {
	for _, stage := range s {
		if rate := cmp.Or(stage.From, stage.To/2); rate > 0 {
			return rate
		}
	}
	return 0
}

// until returns the stages that begin before that time, the last of them cut off at it.
func (s Stages) until(end time.Duration) Stages {
	var kept Stages
	for _, stage := range s {
		if end > 0 {
			kept = append(kept, stage.Until(end))
		}
		end -= stage.Duration
	}
	return kept
}

// Reported returns the stages that have figures of their own, each at its mean rate.
// Of a long series, neighbours are taken together.
func (s Stages) Reported() Stages {
	var reported Stages
	for group := range slices.Chunk(s, max(1, (len(s)+MaxStages-1)/MaxStages)) {
		var expected float64
		for _, stage := range group {
			expected += stage.Expected()
		}
		mean := expected / group.Duration().Seconds()
		reported = append(reported, pace.Stage{From: mean, To: mean, Duration: group.Duration()})
	}
	return reported
}

// Starts returns when each of the reported stages begins.
func (s Stages) Starts() []time.Duration {
	var starts []time.Duration
	var start time.Duration
	for _, stage := range s.Reported() {
		starts = append(starts, start)
		start += stage.Duration
	}
	return starts
}

// resolveStages sets the course of a load that has stages or a rate series.
func (c *Cell) resolveStages() *keyError {
	l := &c.Load
	if l.Stages == nil && l.RateSeries == "" {
		return nil
	}
	const ownRates = "cannot go with stages or a rate series, which give the rates"
	if err := c.check(
		onlyIf(l.Stages == nil, "cannot go with stages", "rate_series"),
		never(ownRates, "rate", "ramp_to", "search", "offline", "trace"),
	); err != nil {
		return err
	}
	l.Course = l.Stages
	if l.RateSeries != "" {
		var err error
		l.Course, err = readSeries(c.Path(l.RateSeries))
		if err != nil {
			return invalid("rate_series", "%v", err)
		}
	}
	whole := l.Course.Duration()
	l.Duration = cmp.Or(l.Duration, whole)
	l.Course = l.Course.until(l.Duration)
	switch {
	case l.Duration > whole:
		return invalid("duration", "is longer than the %s that have a rate", ShortDuration(whole))
	case l.Course.check() != nil:
		return invalid("duration", "ends before any rate is above 0")
	}
	return nil
}
