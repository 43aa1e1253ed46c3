package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// SearchAnswers gives the answer of each search. One that found no capacity says how its nearest probe missed.
func SearchAnswers(r *results.Results) []string {
	var answers []string
	for _, s := range r.Searches {
		answer := SearchAnswer(s, len(r.Searches) > 1)
		if s.Capacity == nil && s.Problem == "" {
			answer += nearestMiss(missedProbes(r, s))
		}
		if c := r.Cell(s.Cell); c != nil && c.IsGarbled() {
			answer += " The replies were garbled, so this is not the capacity of a working model."
		}
		answers = append(answers, answer)
	}
	return answers
}

func missedProbes(r *results.Results, s results.Search) []*results.Cell {
	var probes []*results.Cell
	for i := range r.Cells {
		c := &r.Cells[i]
		if slices.Contains(s.Probes, c.ID) && c.SLO != nil && !c.SLO.Met {
			probes = append(probes, c)
		}
	}
	return probes
}

// SearchAnswer gives a search's capacity and its interval in a sentence.
func SearchAnswer(s results.Search, named bool) string {
	load := func(v float64) string {
		switch s.LoadUnit() {
		case results.RequestsPerSecond:
			return plan.Format(v) + " requests a second"
		case results.ConversationsPerSecond:
			return plan.Format(v) + " conversations a second"
		case results.ConcurrentSessions:
			return plan.Format(v) + " conversations at once"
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
	case s.Interval != nil:
		return lead + boundedAnswer(s, load)
	case s.Above == nil:
		return fmt.Sprintf("%sat least %s, the most that the search may try.", lead, load(*s.Capacity))
	case s.Saturated:
		return fmt.Sprintf("%s%s, confirmed. The server completes at most %s.",
			lead, load(*s.Capacity), plan.Format(*s.Above))
	}
	return fmt.Sprintf("%s%s, confirmed. %s misses the SLO.", lead, load(*s.Capacity), plan.Format(*s.Above))
}

// boundedAnswer gives a capacity with its interval.
func boundedAnswer(s results.Search, load func(float64) string) string {
	answer := load(*s.Capacity)
	if s.LoadUnit() == results.ConversationsPerSecond && s.RequestsPerS != nil {
		answer += fmt.Sprintf(" (%s requests a second)", plan.Format(*s.RequestsPerS))
	}
	if s.Unconfirmed {
		answer += ", not confirmed."
	} else {
		answer += ", confirmed."
	}
	low, high := s.Interval.Low, s.Interval.High
	switch {
	case high == nil && s.Advice == "":
		return "at least " + load(*s.Capacity) + ", the most that the search may try."
	case high == nil || s.Above == nil:
		answer = "at least " + answer
	case *high == low:
		answer += fmt.Sprintf(" %s misses the SLO.", plan.Format(*s.Above))
	default:
		answer += fmt.Sprintf(" The true capacity is between %s and %s (%.0f%% confidence at each end).",
			plan.Format(low), plan.Format(*high), 100*s.Interval.Confidence)
	}
	if s.Saturated && s.Above != nil {
		answer += fmt.Sprintf(" Overloaded, the server completed %s.", load(*s.Above))
	}
	return strings.TrimSpace(answer + " " + s.Advice)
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
		answer += " No higher load was shown to be too much."
	case s.Saturated:
		answer += fmt.Sprintf(" The server completes at most %s.", plan.Format(*s.Above))
	case s.Interval != nil:
		answer += fmt.Sprintf(" The probes show that %s is too much.", load(*s.Above))
	default:
		answer += fmt.Sprintf(" The probe at %s misses the SLO.", load(*s.Above))
	}
	return answer + advice
}
