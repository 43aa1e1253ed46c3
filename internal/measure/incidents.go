package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

// An Incident is a stretch of one repeat in which the server, or the client, did not behave as in the rest of it.
type Incident struct {
	Kind   string `json:"kind"`
	Repeat int    `json:"repeat"` // from 0
	// StartS counts from the start of the repeat, as its timeline does. Started is that moment on the clock.
	StartS    float64   `json:"start_s"`
	Started   time.Time `json:"started,omitzero"`
	DurationS float64   `json:"duration_s"`
	// Size is in Unit: the requests that were held up or that failed, or how many times what it was a latency became.
	Size float64 `json:"size"`
	Unit string  `json:"unit"`
	// Message says the same in words.
	Message string `json:"message"`
	// Telemetry has the highest reading of each gauge at the time, and the increase of each counter.
	Telemetry map[string]float64 `json:"telemetry,omitempty"`
}

// The kinds of incident.
const (
	Stall       = "stall"
	ClientStall = "client_stall"
	ErrorBurst  = "error_burst"
	LatencyStep = "latency_step"
	Drift       = "drift"
)

// maxIncidents is the most of one kind that a repeat keeps. Those are the longest.
const maxIncidents = 20

func newIncident(kind string, when timeRange, size float64, unit, message string) Incident {
	return Incident{
		Kind:      kind,
		StartS:    seconds(when.first),
		DurationS: when.seconds(),
		Size:      roundForChart(size),
		Unit:      unit,
		Message:   message,
	}
}

// Span returns when the incident began and ended, as records count time.
func (i Incident) Span() (from, to record.Micros) {
	return record.Micros(i.StartS * 1e6), record.Micros((i.StartS + i.DurationS) * 1e6)
}

// An inquiry looks for the incidents of a repeat that has ended.
type inquiry struct {
	*history
	spec   Spec
	repeat *tally
	// settled runs from when the measured load had taken hold until its last request ended.
	settled timeRange
	// lastSent is when the load began to drain away.
	lastSent record.Micros
	// typical is how long a request takes.
	typical record.Micros
}

func (m *Meter) findIncidents(outcome record.Outcome, queueGrew bool) []Incident {
	measured := timeRange{m.series.measuredSent.first, m.history.end}
	if measured.first >= measured.last {
		return nil
	}
	q := inquiry{history: m.history, spec: m.spec, repeat: m.repeat, lastSent: m.series.measuredSent.last}
	q.typical = record.Micros(m.repeat.typicalRequest())
	q.settled = timeRange{measured.first + min(q.typical, (measured.last-measured.first)/20), measured.last}

	stalls := q.stalls(outcome.Pauses)
	found := slices.Concat(longest(stalls), longest(q.errorBursts()))
	// Latency is meant to follow a load that changes, and a queue that keeps growing has a warning of its own.
	if !m.spec.Load.Ramped && !queueGrew {
		found = append(found, q.latencyChanges(stalls)...)
	}
	slices.SortStableFunc(found, func(a, b Incident) int { return cmp.Compare(a.StartS, b.StartS) })
	for i := range found {
		found[i].Repeat = len(m.repeats)
		if from, _ := found[i].Span(); !outcome.Started.IsZero() {
			found[i].Started = outcome.Started.Add(time.Duration(from) * time.Microsecond)
		}
	}
	return found
}

func longest(all []Incident) []Incident {
	slices.SortStableFunc(all, func(a, b Incident) int { return cmp.Compare(b.DurationS, a.DurationS) })
	return all[:min(len(all), maxIncidents)]
}

// LatestIncidents returns those of the repeat that ended last. The caller may add their telemetry.
func (m *Meter) LatestIncidents() []Incident {
	latest := slices.IndexFunc(m.incidents, func(i Incident) bool { return i.Repeat == len(m.repeats)-1 })
	if latest < 0 {
		return nil
	}
	return m.incidents[latest:]
}
