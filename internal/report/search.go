package report

import (
	"fmt"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// SearchAnswer gives a search's capacity and its bracket in a sentence.
func SearchAnswer(s results.Search, named bool) string {
	load := func(v float64) string {
		if s.Key == "rate" {
			return plan.Format(v) + " requests a second"
		}
		return "concurrency " + plan.Format(v)
	}
	lead := "Capacity"
	if named {
		lead += " of " + s.Name
	}
	lead += fromRunText(s.FromRun) + ": "
	switch {
	case s.Problem != "":
		return lead + "unknown: " + s.Problem
	case s.Capacity == nil && s.Above == nil: // only in a damaged file
		return lead + "unknown."
	case s.Implied:
		return lead + impliedAnswer(s, load)
	case s.Capacity == nil:
		return fmt.Sprintf("%snone. Even %s misses the SLO.", lead, load(*s.Above))
	case s.Above == nil:
		return fmt.Sprintf("%sat least %s, the most that the search may try.", lead, load(*s.Capacity))
	case s.Saturated:
		return fmt.Sprintf("%s%s, confirmed. The server completes at most %s.",
			lead, load(*s.Capacity), plan.Format(*s.Above))
	}
	return fmt.Sprintf("%s%s, confirmed. %s misses the SLO.", lead, load(*s.Capacity), plan.Format(*s.Above))
}

// impliedAnswer says no more than probes that were chosen for another SLO can show.
func impliedAnswer(s results.Search, load func(float64) string) string {
	const advice = " The probes were chosen for another SLO, so a new search would tell more."
	if s.Capacity == nil {
		return fmt.Sprintf("unknown, but less than %s.", load(*s.Above)) + advice
	}
	met := "confirmed"
	if s.Unconfirmed {
		met = "not confirmed"
	}
	answer := fmt.Sprintf("at least %s, %s.", load(*s.Capacity), met)
	switch {
	case s.Above == nil:
		answer += " No higher load was probed."
	case s.Saturated:
		answer += fmt.Sprintf(" The server completes at most %s.", plan.Format(*s.Above))
	default:
		answer += fmt.Sprintf(" The probe at %s misses the SLO.", load(*s.Above))
	}
	return answer + advice
}
