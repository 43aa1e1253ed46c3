package html

import (
	"cmp"
	"slices"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// A history follows the cells and the searches that more than one run measured.
type history struct {
	// Runs are each run's title and time.
	Runs   []fact  `json:"runs"`
	Tracks []track `json:"tracks"`
	// Steps are those of the main trends, the latest first.
	Steps []trackStep `json:"steps,omitzero"`
}

// A track is one cell, or one search, through the runs that have it.
type track struct {
	Key          string        `json:"key"`
	Name         string        `json:"name"`
	Measurements []measurement `json:"measurements"`
	Trends       []trend       `json:"trends,omitzero"`
}

// A measurement is one run's part of a track.
type measurement struct {
	Run     int  `json:"run"`
	Invalid bool `json:"invalid,omitzero"`
	// NewHardware says that the hardware is not that of the measurement before.
	NewHardware bool `json:"new_hardware,omitzero"`

	hardware string
	// One of these is set.
	cell   *results.Cell
	search *results.Search
}

// A trend is one metric of a track, with a point for each measurement.
type trend struct {
	Name   string  `json:"name"`
	Title  string  `json:"title"`
	Unit   string  `json:"unit"`
	Higher bool    `json:"higher"`
	Points []point `json:"points"`
	// Main says that the trend is shown even when the reader has not asked for all of them.
	Main bool `json:"main,omitzero"`
	// Verdicts has "better" or "worse" for each point that lies outside its band, by the point's index.
	Verdicts map[int]string `json:"verdicts,omitempty"`
	Steps    []step         `json:"steps,omitzero"`
}

// A point is the mean, the least and the most of a run's repeats, then the two ends of its noise band if it has one.
// It is null where the run lacks the metric.
type point []float64

// capacityTrend names a search's one trend.
const capacityTrend = "capacity"

var mainTrends = []string{
	capacityTrend,
	requestCost,
	results.OutputRate,
	results.RequestRate,
	results.LatencyName(metric.TTFT, results.P50),
	results.LatencyName(metric.TTFT, results.P99),
	results.LatencyName(metric.TPOT, results.P50),
	results.LatencyName(metric.E2E, results.P99),
}

// isMain counts the error rate as a main trend once any run has had errors.
func (t *trend) isMain() bool {
	if t.Name == results.ErrorRate {
		return slices.ContainsFunc(t.Points, func(p point) bool { return p != nil && p[0] != 0 })
	}
	return slices.Contains(mainTrends, t.Name)
}

// newHistory returns nil if no two runs measured the same thing.
func newHistory(runs []archive.Run) *history {
	tracks := slices.DeleteFunc(tracksOf(runs), func(t *track) bool { return t.Measurements[0].Run == t.last().Run })
	if len(tracks) == 0 {
		return nil
	}
	var params []plan.Params
	for _, t := range tracks {
		if c := t.Measurements[0].cell; c != nil {
			params = append(params, c.Params)
		}
	}
	varying := plan.Varying(params)

	h := &history{}
	for _, r := range runs {
		h.Runs = append(h.Runs, fact{r.Title(), r.Run.Started.UTC().Format(timeFormat)})
	}
	for _, t := range tracks {
		if t.last().search != nil {
			t.describeSearch()
		} else {
			t.describeCell(varying)
		}
		h.Tracks = append(h.Tracks, *t)
	}
	h.describeSteps(runs)
	return h
}

// tracksOf returns a track for each search and each cell, with its key and its measurements.
func tracksOf(runs []archive.Run) []*track {
	var tracks []*track
	byKey := map[string]*track{}
	add := func(key string, m measurement) {
		t, seen := byKey[key]
		if seen {
			m.NewHardware = m.hardware != t.last().hardware
		} else {
			t = &track{Key: key}
			byKey[key] = t
			tracks = append(tracks, t)
		}
		t.Measurements = append(t.Measurements, m)
	}
	for i, r := range archive.Align(runs) {
		for j := range r.Searches {
			s := &r.Searches[j]
			host := r.Results.Host(cmp.Or(s.Params.Text("host"), plan.LocalHost))
			m := measurement{Run: i, Invalid: s.Problem != "", hardware: hardware(host), search: s}
			add("search-"+s.MatchID(), m)
		}
		for j := range r.Cells {
			c := &r.Cells[j]
			// A probe's load depends on the probes before it, so only a search's capacity can be followed.
			if c.IsProbe() {
				continue
			}
			invalid := c.Verdict == measure.Invalid
			add(c.MatchID(), measurement{Run: i, Invalid: invalid, hardware: hardware(r.Host(c)), cell: c})
		}
	}
	return tracks
}

func (t *track) last() measurement { return t.Measurements[len(t.Measurements)-1] }

var capacityUnits = map[string]string{
	results.RequestsPerSecond:      "req/s",
	results.ConversationsPerSecond: "conversations/s",
	results.ConcurrentRequests:     "requests in flight",
	results.ConcurrentSessions:     "conversations at once",
}

// describeSearch gives a search's track its name and its trend.
func (t *track) describeSearch() {
	s := t.last().search
	t.Name = "Search: " + s.Name
	capacity := trend{Name: capacityTrend, Title: "Capacity", Unit: capacityUnits[s.LoadUnit()], Higher: true}
	reachedLimit := func(m measurement) bool { return m.search.Capacity != nil && m.search.Above == nil }
	if slices.ContainsFunc(t.Measurements, reachedLimit) {
		capacity.Title += ", or the search's limit where it was reached"
	}
	t.addTrend(capacity, func(m measurement) []float64 {
		s := m.search
		switch {
		case s.Capacity != nil:
			return []float64{*s.Capacity}
		case s.Problem == "" && !s.Implied:
			return []float64{0} // No load met the SLO, which is a finding and no gap.
		}
		return nil
	})
}

// describeCell gives a cell's track its name and its trends.
func (t *track) describeCell(varying []string) {
	c := t.last().cell
	t.Name = cmp.Or(c.Params.Describe(varying), c.Name)
	for _, of := range results.Metrics {
		next := trend{Name: of.Name, Title: of.Title, Unit: of.Unit, Higher: of.Higher}
		t.addTrend(next, func(m measurement) []float64 { return m.cell.Samples(&of) })
	}
	t.addTrend(trend{Name: requestCost, Title: "Cost", Unit: "$/1,000 req"}, costSamples)
}

// costSamples prices each repeat of a cell.
func costSamples(m measurement) []float64 {
	return m.cell.Samples(&results.Metric{Of: func(f *measure.Figures) *float64 {
		return cost.OfMix(f, m.cell.Cost.Price, m.cell.Cost.ClassPrices, 0, cost.Evidence{}).Thousand
	}})
}

// addTrend gives the trend its points, and adds it if any run has its metric.
func (t *track) addTrend(next trend, samples func(measurement) []float64) {
	runs := make([]compare.Observation, len(t.Measurements))
	for i, m := range t.Measurements {
		runs[i] = compare.Observation{Repeats: samples(m), Invalid: m.Invalid, Restart: m.NewHardware}
	}
	next.Verdicts = map[int]string{}
	for i, p := range compare.Trend(runs, next.Higher) {
		next.Points = append(next.Points, newPoint(p))
		if p != nil && p.Verdict != "" {
			next.Verdicts[i] = p.Verdict
		}
		if p != nil && p.Step != nil {
			next.Steps = append(next.Steps, step{At: i, Verdict: p.Step.Verdict, size: *p.Step})
		}
	}
	next.Main = next.isMain()
	if slices.ContainsFunc(next.Points, func(p point) bool { return p != nil }) {
		t.Trends = append(t.Trends, next)
	}
}

func newPoint(p *compare.Point) point {
	switch {
	case p == nil:
		return nil
	case p.Band == nil:
		return point{p.Mean, p.Min, p.Max}
	}
	return point{p.Mean, p.Min, p.Max, p.Band.Low, p.Band.High}
}
