package html

import (
	"cmp"
	"slices"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/compare"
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
}

// A track is one cell, or one search, through the runs that have it.
type track struct {
	Key    string  `json:"key"`
	Name   string  `json:"name"`
	Visits []visit `json:"visits"`
	Trends []trend `json:"trends,omitzero"`
}

// A visit is one run's measurement of a track.
type visit struct {
	Run     int  `json:"run"`
	Invalid bool `json:"invalid,omitzero"`
	// Moved says that the hardware is not that of the visit before.
	Moved bool `json:"moved,omitzero"`

	hardware string
	cell     *results.Cell
	search   *results.Search
}

// A trend is one metric of a track, with a point for each visit.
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
}

// A point is the mean, the least and the most of a run's repeats, then the two ends of its noise band if it has one.
// It is null where the run lacks the metric.
type point []float64

// capacityTrend names a search's one trend.
const capacityTrend = "capacity"

var mainTrends = []string{
	capacityTrend,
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

func newHistory(runs []archive.Run) *history {
	var h history
	var ids []string
	visits := map[string][]visit{}
	add := func(id string, v visit) {
		if earlier := visits[id]; earlier == nil {
			ids = append(ids, id)
		} else {
			v.Moved = v.hardware != earlier[len(earlier)-1].hardware
		}
		visits[id] = append(visits[id], v)
	}
	for i, r := range runs {
		h.Runs = append(h.Runs, fact{r.Title(), r.Run.Started.UTC().Format(timeFormat)})
		for j := range r.Searches {
			s := &r.Searches[j]
			host := r.Host(&results.Cell{Host: cmp.Or(s.Params.Text("host"), plan.LocalHost)})
			add("search-"+s.ID, visit{Run: i, Invalid: s.Problem != "", hardware: hardware(host), search: s})
		}
		for j := range r.Cells {
			// A probe's load depends on the probes before it: what a search repeats is its capacity.
			if c := &r.Cells[j]; !c.IsProbe() {
				add(c.ID, visit{Run: i, Invalid: c.Verdict == measure.Invalid, hardware: hardware(r.Host(c)), cell: c})
			}
		}
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return visits[id][0].Run == visits[id][len(visits[id])-1].Run })
	if len(ids) == 0 {
		return nil
	}
	var params []plan.Params
	for _, id := range ids {
		if c := visits[id][0].cell; c != nil {
			params = append(params, c.Params)
		}
	}
	names := plan.Varying(params)
	for _, id := range ids {
		h.Tracks = append(h.Tracks, newTrack(id, visits[id], names))
	}
	return &h
}

func newTrack(id string, visits []visit, telling []string) track {
	t := track{Key: id, Visits: visits}
	last := visits[len(visits)-1]
	if s := last.search; s != nil {
		t.Name = "Search: " + s.Name
		title, unit := "Capacity", "requests in flight"
		if slices.ContainsFunc(visits, func(v visit) bool { return v.search.Capacity != nil && v.search.Above == nil }) {
			title += ", or the search's limit where it was reached"
		}
		if s.Key == "rate" {
			unit = "req/s"
		}
		t.follow(trend{Name: capacityTrend, Title: title, Unit: unit, Higher: true}, func(v visit) []float64 {
			if v.search.Capacity == nil {
				return nil
			}
			return []float64{*v.search.Capacity}
		})
		return t
	}
	t.Name = cmp.Or(last.cell.Params.Describe(telling), last.cell.Name)
	for _, m := range results.Metrics {
		t.follow(trend{Name: m.Name, Title: m.Title, Unit: m.Unit, Higher: m.Higher}, func(v visit) []float64 { return v.cell.Samples(&m) })
	}
	return t
}

// follow adds the trend, if any run has its metric.
func (t *track) follow(next trend, samples func(visit) []float64) {
	runs := make([]compare.Observation, len(t.Visits))
	for i, v := range t.Visits {
		runs[i] = compare.Observation{Repeats: samples(v), Invalid: v.Invalid, Restart: v.Moved}
	}
	next.Verdicts = map[int]string{}
	for i, p := range compare.Trend(runs, next.Higher) {
		next.Points = append(next.Points, newPoint(p))
		if p != nil && p.Verdict != "" {
			next.Verdicts[i] = p.Verdict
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
