package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// nearestMiss names the cell that came closest to its SLO, and what it missed. It starts with a space, or is empty.
func nearestMiss(cells []*results.Cell) string {
	missed := filter(cells, func(c *results.Cell) bool { return c.SLO != nil })
	if len(missed) == 0 {
		return ""
	}
	nearest := slices.MinFunc(missed, func(a, b *results.Cell) int { return cmp.Compare(excess(a), excess(b)) })
	var misses []string
	for _, l := range missedLimits(nearest) {
		misses = append(misses, missText(nearest, l))
	}
	if misses == nil {
		misses = []string{"it was within every limit, but did not keep up with its rate"}
	}
	return fmt.Sprintf(" The nearest is %s: %s.", nearest.Name, strings.Join(misses, "; "))
}

func missedLimits(c *results.Cell) []measure.LimitResult {
	return filter(c.SLO.Limits, func(l measure.LimitResult) bool { return !l.Met })
}

// excess is how many times its limit the cell's worst figure is.
func excess(c *results.Cell) float64 {
	worst := 1.0
	for _, l := range missedLimits(c) {
		if l.Value == nil || l.Limit <= 0 {
			return math.Inf(1)
		}
		worst = max(worst, *l.Value/l.Limit, l.Limit / *l.Value)
	}
	return worst
}

func breaks(l measure.LimitResult, value float64) bool {
	if metric.IsFloor(l.Kind()) {
		return value < l.Limit
	}
	return value > l.Limit
}

// unitOf returns what a limit and its figure are multiplied by to be shown, and what follows them then.
func unitOf(l measure.LimitResult) (scale float64, unit string) {
	if metric.IsShare(l.Kind()) {
		return 100, "%"
	}
	return 1, " " + metric.UnitOf(l.Name)
}

// SLOs states each set of limits that any of the cells was held against.
func SLOs(cells []results.Cell) []string {
	var all []string
	for _, c := range cells {
		if c.SLO == nil {
			continue
		}
		var limits []string
		for _, l := range c.SLO.Limits {
			scale, unit := unitOf(l)
			sign := " ≤ "
			if metric.IsFloor(l.Kind()) {
				sign = " ≥ "
			}
			limits = append(limits, l.Name+sign+plan.Format(term.Round(scale*l.Limit, 9))+unit)
		}
		if text := strings.Join(limits, ", "); text != "" && !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	return all
}

func missText(c *results.Cell, l measure.LimitResult) string {
	scale, unit := unitOf(l)
	limit := plan.Format(term.Round(scale*l.Limit, 9)) + unit
	if l.Value == nil {
		return fmt.Sprintf("%s has no samples to hold against its limit of %s", l.Name, limit)
	}
	// A narrow miss needs more digits, or it would read as the limit itself.
	digits := 3
	for digits < 9 && !breaks(l, term.Round(*l.Value, digits)) {
		digits++
	}
	value := plan.Format(term.Round(scale**l.Value, digits)) + unit
	if parsed, err := metric.NewLimit(l.Kind(), 0); err == nil && judgedFromDue(c, parsed) {
		value += " from due"
	}
	return fmt.Sprintf("%s is %s, and the limit is %s", l.Name, value, limit)
}

// judgedFromDue reports whether the limit was held against a time that runs from when each request was due.
func judgedFromDue(c *results.Cell, limit metric.Limit) bool {
	return c.E2EFromDue != nil && limit.Latency.FromDue() != limit.Latency
}
