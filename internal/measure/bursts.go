package measure

import (
	"fmt"
	"math"
	"slices"
)

const (
	minBurst = 5 // failures
	// A burst's error rate is this many times that of the rest of the repeat.
	burstFactor = 4
	// burstEvidence is the logarithm of a likelihood ratio that evenly scattered failures reach in under 1% of cells.
	burstEvidence = 11
)

// An endCount is how many requests ended, and how many of those failed.
type endCount struct{ ended, failed float64 }

func (c endCount) rate() float64 { return c.failed / c.ended }

// likelihood is the logarithm of the chance of those failures, at their own rate.
func (c endCount) likelihood() float64 {
	if c.failed == 0 || c.failed == c.ended {
		return 0
	}
	return c.failed*math.Log(c.rate()) + (c.ended-c.failed)*math.Log1p(-c.rate())
}

// errorBursts finds the stretches whose error rate stands out from the rest, the clearest first.
func (q *inquiry) errorBursts() []Incident {
	var found []Incident
	var search func(stretch []countWindow)
	search = func(stretch []countWindow) {
		from, to := clearestBurst(stretch)
		if from == to {
			return
		}
		// Two bursts with calm between them stand out most when taken as one.
		for _, part := range splitAtCalm(stretch[from:to]) {
			found = append(found, burstOf(part))
		}
		search(stretch[:from])
		search(stretch[to:])
	}
	search(q.counts.all[(q.settled.first-min(q.typical, q.settled.first))/q.counts.step:])
	return slices.DeleteFunc(found, func(i Incident) bool { return i.Size < minBurst })
}

func countEnds(stretch []countWindow) (count endCount) {
	for _, w := range stretch {
		count.ended += float64(w.ok + w.failed)
		count.failed += float64(w.failed)
	}
	return count
}

// clearestBurst returns an empty range if there is none.
func clearestBurst(stretch []countWindow) (from, to int) {
	all := countEnds(stretch)
	best := all.likelihood() + burstEvidence
	for i := range stretch {
		var inside endCount
		for j := i; j < len(stretch) && stretch[i].failed > 0; j++ {
			inside.ended += float64(stretch[j].ok + stretch[j].failed)
			inside.failed += float64(stretch[j].failed)
			outside := endCount{all.ended - inside.ended, all.failed - inside.failed}
			if stretch[j].failed == 0 || outside.ended == 0 || inside.rate() < burstFactor*outside.rate() {
				continue
			}
			if likelihood := inside.likelihood() + outside.likelihood(); likelihood > best {
				best, from, to = likelihood, i, j+1
			}
		}
	}
	return from, to
}

// splitAtCalm parts a burst wherever so many requests succeeded in a row that it must have ended.
func splitAtCalm(burst []countWindow) [][]countWindow {
	evidenceEach := -math.Log1p(-min(0.5, countEnds(burst).rate()))
	var parts [][]countWindow
	start, calm := 0, 0
	for i, w := range burst {
		if w.failed == 0 {
			calm += w.ok
			continue
		}
		if float64(calm)*evidenceEach > burstEvidence {
			parts = append(parts, burst[start:i])
			start = i
		}
		calm = 0
	}
	return append(parts, burst[start:])
}

func burstOf(stretch []countWindow) Incident {
	var all countWindow
	for _, w := range stretch {
		all.addFailures(w.failed, w.failures)
	}
	message := fmt.Sprintf("%d requests failed within %.1f s", all.failed, all.failures.seconds())
	return newIncident(ErrorBurst, all.failures, float64(all.failed), "requests", message)
}
