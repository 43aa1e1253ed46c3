package html

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// timelinePoints are shared among a page's timelines, each of which keeps at least minTimelinePoints.
const (
	timelinePoints    = 12_000
	minTimelinePoints = 32
)

// An incident is a line of a cell's list, and a band on its charts.
type incident struct {
	Kind      string  `json:"kind"`
	Repeat    int     `json:"repeat"`
	StartS    float64 `json:"start_s"`
	DurationS float64 `json:"duration_s"`
	Text      string  `json:"text"`
}

func incidentsOf(c *results.Cell) []incident {
	var all []incident
	for _, i := range c.Incidents {
		all = append(all, incident{i.Kind, i.Repeat, i.StartS, i.DurationS, report.IncidentText(c, i)})
	}
	return all
}

// fitTimelines keeps a page of many cells small. A repeat with an incident keeps all its steps while there is room.
func fitTimelines(cells []cell) {
	count := 0
	for _, c := range cells {
		if c.Detail != nil {
			count += len(c.Detail.Timelines)
		}
	}
	room := timelinePoints
	for _, c := range cells {
		for repeat := 0; c.Detail != nil && repeat < len(c.Detail.Timelines); repeat++ {
			line := &c.Detail.Timelines[repeat]
			points := max(minTimelinePoints, timelinePoints/count)
			if room > 0 && slices.ContainsFunc(c.Incidents, func(i incident) bool { return i.Repeat == repeat }) {
				points = max(points, len(line.InFlight))
				room -= points
			}
			thinTimeline(line, max(1, (len(line.InFlight)+points-1)/points))
		}
	}
}

// thinTimeline takes so many steps as one, and drops what the page would not show.
func thinTimeline(t *measure.Timeline, steps int) {
	if t.Latency != nil {
		t.Wait = nil // Only the timelines of earlier releases are drawn with it.
	}
	if t.Wait != nil {
		steps = 1
	}
	t.StepS *= float64(steps)
	for _, values := range []*[]float64{&t.InFlight, &t.Requests, &t.Output, &t.Failures} {
		var means []float64
		for group := range slices.Chunk(*values, steps) {
			means = append(means, term.Round(stat.Mean(group, nil)*float64(len(group))/float64(steps), 3))
		}
		*values = means
	}
	if !slices.ContainsFunc(t.Failures, func(rate float64) bool { return rate > 0 }) {
		t.Failures = nil
	}
	latencies := t.Wait
	for _, l := range t.Latency {
		latencies = slices.Concat(latencies, l.P50, l.P99)
	}
	for _, v := range latencies {
		if v != nil {
			*v = term.Round(*v, 3)
		}
	}
}
