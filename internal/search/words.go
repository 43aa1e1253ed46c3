package search

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// Outcome says whether a probe met the SLO and, if not, why. It follows the probe's name.
func Outcome(probe *results.Cell) string {
	if met(probe) {
		return "met the SLO"
	}
	var reasons []string
	if probe.SLO != nil {
		for _, l := range probe.SLO.Limits {
			if !l.Met {
				reasons = append(reasons, describeMiss(l))
			}
		}
	}
	if backedUp(probe) {
		reasons = append(reasons, "the queue kept growing")
	}
	if probe.Verdict == measure.Invalid {
		reasons = append(reasons, "the probe is invalid")
	}
	if probe.Hopeless {
		reasons = append(reasons, "it was ended early")
	}
	return "missed the SLO: " + strings.Join(reasons, "; ")
}

// problem says why a probe that says nothing of capacity ended the search.
func problem(probe *results.Cell) string {
	if len(probe.Warnings) == 0 {
		return "No request was answered."
	}
	return probe.Warnings[0].Message + "\n" + probe.Warnings[0].Fix
}

func describeMiss(l measure.LimitResult) string {
	switch {
	case l.Value == nil:
		return l.Name + " has no samples"
	case metric.IsFloor(l.Kind()):
		return fmt.Sprintf("%s is %.4g%%, under %.4g%%", l.Name, 100**l.Value, 100*l.Limit)
	case metric.IsShare(l.Kind()):
		return fmt.Sprintf("%s is %.3g%%, over %.3g%%", l.Name, 100**l.Value, 100*l.Limit)
	case metric.UnitOf(l.Name) != "ms":
		return fmt.Sprintf("%s is %.3g, over %s", l.Name, *l.Value, plan.Format(l.Limit))
	}
	return fmt.Sprintf("%s is %.1f ms, over %s ms", l.Name, *l.Value, plan.Format(l.Limit))
}

// An interval is wide if its ends differ by more than this factor, and advice aims at narrowInterval.
const (
	wideInterval   = 1.4
	narrowInterval = 1.25
)

// advice says how long probes would have to be to narrow a wide interval, which shrinks with the root of their length.
func (p *planner) advice(s results.Search, l plan.Load) string {
	if s.Capacity == nil {
		return ""
	}
	low, high := s.Interval.Low, s.Interval.High
	onMaximum := func(l limit) bool { return l.absolute() && !l.errors }
	if high != nil && slices.ContainsFunc(p.limits, onMaximum) {
		return "One slow request breaks a limit on a maximum, so a longer run may miss it: limit a percentile instead."
	}
	longer := 10.0 // where an end is open, and there is no width to go by
	switch {
	case high == nil && low == p.most:
		return ""
	case high != nil && low > 0 && *high <= low*wideInterval:
		return ""
	case high != nil && low > 0:
		longer = math.Ceil(math.Pow(math.Log(*high/low)/math.Log(narrowInterval), 2))
	}
	var flags []string
	if l.Duration > 0 {
		flags = append(flags, fmt.Sprint("--duration ", l.Duration*time.Duration(longer)))
	}
	if l.Requests > 0 {
		flags = append(flags, fmt.Sprint("--requests ", l.Requests*int(longer)))
	}
	return "The probes were too short to tell more: try " + strings.Join(flags, " ") + "."
}
