package measure

import (
	"math"

	"github.com/inferbench/inferbench/internal/record"
)

// A probe is hopeless only after this many requests, and this share of all that it is to send.
// Fewer would not show what the server completes when it is overloaded.
const (
	leastRequestsSeen = 40
	leastShareSeen    = 0.2
)

// A Lookout watches one repeat of a probe for the point past which it would show nothing new.
type Lookout struct {
	spec     Spec
	requests int // the most that the repeat sends, or 0; a conversation counts as one
	turns    int
	ended    int64
	due      timeRange
	// watched holds each class of a mix by its name, and any other cell under no name.
	watched map[string]watchedLimits
}

type watchedLimits struct {
	spec   Spec
	limits []block
}

// NewLookout returns the lookout of a repeat of at most that many requests, or of any number if that is 0.
func NewLookout(spec Spec, requests, turns int) *Lookout {
	l := &Lookout{
		spec:     spec,
		requests: requests,
		turns:    max(1, turns),
		due:      timeRange{first: math.MaxInt64},
		watched:  map[string]watchedLimits{},
	}
	watch := func(class string, spec Spec) {
		l.watched[class] = watchedLimits{spec, make([]block, len(spec.SLO.limits())+1)}
	}
	watch("", spec)
	for _, c := range spec.Classes {
		watch(c.Name, spec.ofClass(c))
	}
	return l
}

// Hopeless takes the next record. It reports whether a limit has been broken by most requests so far, and by so many
// that the repeat would miss it even if all the rest were instant.
func (l *Lookout) Hopeless(r *record.Record) bool {
	if r.Warmup || l.spec.SLO == nil {
		return false
	}
	l.due.include(r.Due)
	if r.Error != record.Cancelled {
		l.ended++
	}
	w := l.watched[r.MixClass]
	if w.spec.SLO == nil {
		return false
	}
	eachLimit(w.spec, r, func(limit int, b block) { w.limits[limit].add(b) })
	return w.hopeless(float64(l.ended) / l.planned(l.ended))
}

// hopeless takes the share of the repeat that has been seen.
func (l watchedLimits) hopeless(seen float64) bool {
	requests := l.limits[len(l.limits)-1]
	if requests.samples < leastRequestsSeen || seen < leastShareSeen || seen >= 1 {
		return false
	}
	for i, limit := range l.spec.SLO.Limits {
		soFar := l.limits[i].total / float64(l.limits[i].samples)
		if limit.Mean && soFar*seen > float64(limit.Max.Nanoseconds())/1e6 {
			return true
		}
		if !limit.Mean && soFar > 0.5 && soFar*seen > 1-limit.Percentile/100 {
			return true
		}
	}
	failed := requests.total / float64(requests.samples)
	return failed > 0.5 && failed*seen > l.spec.SLO.MaxErrorRate
}

// planned estimates how many requests the whole repeat would have, given how many have ended.
func (l *Lookout) planned(ended int64) float64 {
	load := l.spec.Load
	planned := math.Inf(1)
	if load.Duration > 0 && load.Rate > 0 {
		planned = load.Rate * float64(l.turns) * load.Duration.Seconds()
	} else if load.Duration > 0 {
		planned = float64(ended) * load.Duration.Seconds() / l.due.seconds()
	}
	if l.requests > 0 {
		return min(planned, float64(l.requests*l.turns))
	}
	return planned
}
