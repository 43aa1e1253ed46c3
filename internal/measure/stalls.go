package measure

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

const (
	// minStall is the shortest silence that can be a stall.
	minStall record.Micros = 500 * ms
	// A stall is this many times as long as the cell's usual silences.
	stallFactor = 4
	maxSpells   = 8192
)

// A spell is a time in which output kept coming, from any of the requests.
type spell struct {
	timeRange
	// waitedFrom is the earliest that one of those requests had begun to wait for it, and pausedFrom the same for
	// those that were in the middle of their replies. Each is at most the spell's start.
	waitedFrom, pausedFrom record.Micros
	// input and output are the lengths of the request that opened it.
	input, output int
}

func (s *spell) merge(other spell) {
	if other.first < s.first {
		s.input, s.output = other.input, other.output
	}
	s.include(other.first)
	s.include(other.last)
	s.waitedFrom = min(s.waitedFrom, other.waitedFrom)
	s.pausedFrom = min(s.pausedFrom, other.pausedFrom)
}

// activity holds a repeat's spells in their order, and so the exact times of the silences between them.
type activity struct {
	spells []spell
	// timedOut holds, in the same way, the waits that the client gave up on. Their ends are no output.
	timedOut []spell
	// bridged is the longest silence that is forgotten. It doubles when there are too many spells.
	bridged record.Micros
}

// add takes a request's chunks and its end, whether or not it succeeded.
func (a *activity) add(r *record.Record) {
	a.bridged = max(a.bridged, minStall/stallFactor)
	if r.Error == record.Timeout && r.First == 0 {
		a.timedOut = a.insert(a.timedOut, spell{timeRange: timeRange{r.Sent, r.End}, pausedFrom: r.End, input: r.Input})
	} else {
		a.addOutput(r)
	}
	for max(len(a.spells), len(a.timedOut)) > maxSpells {
		a.bridged *= 2
		a.spells = a.coarsened(a.spells)
		a.timedOut = a.coarsened(a.timedOut)
	}
}

func (a *activity) addOutput(r *record.Record) {
	at := firstOutput(r)
	current := spell{timeRange: timeRange{at, at}, waitedFrom: r.Sent, pausedFrom: at, input: r.Input, output: r.Output}
	if r.Hidden > 0 { // The server was at work, unseen.
		current.first = r.Sent
	}
	next := func(gap record.Micros) {
		if gap > a.bridged {
			a.spells = a.insert(a.spells, current)
			current = spell{timeRange: timeRange{at + gap, at + gap}, waitedFrom: at, pausedFrom: at}
		}
		at += gap
		current.last = at
	}
	for _, gap := range r.Gaps {
		next(gap)
	}
	switch {
	case r.Error == record.Timeout && r.End-at > a.bridged:
		a.timedOut = a.insert(a.timedOut, spell{timeRange: timeRange{at, r.End}, pausedFrom: at})
	case silentTail(r) > 0:
		current.last = r.End
	default:
		next(max(0, r.End-at))
	}
	a.spells = a.insert(a.spells, current)
}

func (a *activity) insert(spells []spell, s spell) []spell {
	from := sort.Search(len(spells), func(i int) bool { return spells[i].last+a.bridged >= s.first })
	to := from
	for ; to < len(spells) && spells[to].first-a.bridged <= s.last; to++ {
		s.merge(spells[to])
	}
	return slices.Replace(spells, from, to, s)
}

func (a *activity) coarsened(spells []spell) []spell {
	var fewer []spell
	for _, s := range spells {
		fewer = a.insert(fewer, s)
	}
	return fewer
}

// A silence is a time in which requests waited and none got anything.
type silence struct {
	timeRange
	midReply bool
	endedBy  spell
}

func (r timeRange) length() record.Micros { return r.last - r.first }

func (r timeRange) overlap(other timeRange) record.Micros {
	return max(0, min(r.last, other.last)-max(r.first, other.first))
}

func (a *activity) silences() []silence {
	// The last spell is followed by one that never comes, since the repeat may have ended in a silence.
	const never = math.MaxInt64
	later := spell{timeRange: timeRange{never, never}, waitedFrom: never, pausedFrom: never} // all from this one on
	spells := append(slices.Clip(a.spells), later)
	var all []silence
	for i, s := range slices.Backward(spells) {
		later.merge(s)
		gap := timeRange{0, s.first}
		if i > 0 {
			gap.first = spells[i-1].last
		}
		from := max(later.waitedFrom, gap.first)
		all = append(all, a.silencesIn(gap, silence{timeRange{from, s.first}, later.pausedFrom <= from, s})...)
	}
	slices.Reverse(all)
	return slices.DeleteFunc(all, func(s silence) bool { return s.length() <= 0 })
}

// silencesIn joins the waits that timed out between two spells to the one that the second answered, where they
// touch it. The latest comes first.
func (a *activity) silencesIn(gap timeRange, answered silence) []silence {
	from := sort.Search(len(a.timedOut), func(i int) bool { return a.timedOut[i].last > gap.first })
	to := sort.Search(len(a.timedOut), func(i int) bool { return a.timedOut[i].first >= gap.last })
	found := []silence{answered}
	for _, wait := range slices.Backward(a.timedOut[from:to]) {
		when := timeRange{max(wait.first, gap.first), min(wait.last, gap.last)}
		midReply := wait.pausedFrom <= when.first
		next := &found[len(found)-1]
		if when.last+a.bridged < next.first {
			found = append(found, silence{when, midReply, wait})
			continue
		}
		next.first = min(next.first, when.first)
		next.midReply = next.midReply || midReply
	}
	return found
}

// typicalRequest returns the median time of a request, or 0 if none succeeded.
func (t *tally) typicalRequest() float64 { return t.latency[metric.E2E].Percentile(50) }

// stalls returns the silences that are unusual for the cell, and the times that the client itself stood still.
func (q *inquiry) stalls(pauses []record.Pause) []Incident {
	var found []Incident
	var ours []timeRange
	for _, p := range pauses {
		when := timeRange{p.From, p.To}
		ours = append(ours, when)
		if when.length() >= minStall && when.last > q.settled.first {
			held := q.heldIn(when)
			message := fmt.Sprintf("inferbench itself did not run for %.1f s, with about %.0f in flight, "+
				"whose times are not the server's", when.seconds(), held)
			found = append(found, newIncident(ClientStall, when, held, "requests", message))
		}
	}
	silences := q.activity.silences()
	slices.SortStableFunc(silences, func(a, b silence) int { return cmp.Compare(b.length(), a.length()) })
	for _, s := range silences {
		isOurs := slices.ContainsFunc(ours, func(p timeRange) bool { return 2*p.overlap(s.timeRange) > s.length() })
		if isOurs || s.first < q.settled.first || !q.unusual(s, silences) {
			continue
		}
		held := q.heldIn(s.timeRange)
		message := fmt.Sprintf("nothing came for %.1f s, with about %.0f in flight", s.seconds(), held)
		found = append(found, newIncident(Stall, s.timeRange, held, "requests", message))
	}
	return found
}

// unusual holds a silence against all of them, the longest first. A server that prefills one batch after another is
// silent once in each request's life, and that is no incident.
func (q *inquiry) unusual(s silence, all []silence) bool {
	if q.typical == 0 {
		return false
	}
	lives := int(q.settled.length() / q.typical)
	length := float64(s.length())
	if !s.midReply {
		if lives < 2*stallFactor {
			return false
		}
		length /= q.sizeOf(s.endedBy)
	}
	alike := sort.Search(len(all), func(i int) bool { return float64(all[i].length()) < length/stallFactor })
	if all[0].first < q.settled.first && alike > 0 { // A cold start says nothing of what is usual.
		alike--
	}
	return length >= float64(stallFactor*q.activity.bridged) && alike <= max(1, lives/10)
}

// sizeOf returns how many times the usual wait a request's lengths can explain.
func (q *inquiry) sizeOf(s spell) float64 {
	size := max(1, float64(s.input)/max(1, q.repeat.inputs.mean))
	if q.repeat.chunks == 0 {
		size = max(size, float64(s.output)/max(1, q.repeat.outputs.mean))
	}
	return size
}

// heldIn returns about how many requests were in flight at the end of a time.
func (q *inquiry) heldIn(when timeRange) float64 {
	window := q.counts.at(max(when.first, when.last-q.counts.step))
	return max(1, math.Round(float64(window.busy)/float64(q.counts.step)))
}
