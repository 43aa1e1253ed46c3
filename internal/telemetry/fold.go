package telemetry

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/inferbench/inferbench/internal/record"
)

// A Stat holds a gauge's mean and maximum, or a counter's increase. Logged times have percentiles too.
type Stat struct {
	Mean  *float64 `json:"mean,omitempty"`
	Max   *float64 `json:"max,omitempty"`
	Total *float64 `json:"total,omitempty"`
	P50   *float64 `json:"p50,omitempty"`
	P90   *float64 `json:"p90,omitempty"`
	P99   *float64 `json:"p99,omitempty"`
	Count int      `json:"count,omitempty"`
}

// A Summary holds a cell's figures by name.
type Summary map[string]Stat

// DropServer takes out the figures of the server's page.
func (s Summary) DropServer() {
	maps.DeleteFunc(s, func(name string, _ Stat) bool { return figures[name].server })
}

// minCoverage is the share of the measured time that a gauge's readings must cover. With less, its
// mean would describe some other span than the cell's.
const minCoverage = 0.9

// maxDoubt is the largest share of a counter's total that may rest on interpolation.
const maxDoubt = 0.05

// A Fold summarises a cell's samples, a repeat at a time. The zero value is ready.
type Fold struct {
	samples      []Sample // of the current repeat
	tallies      map[string]*tally
	measured     record.Micros
	serverMissed bool // the server gave nothing in some repeat, so its counters have a hole
}

// A tally adds up one figure over the repeats.
type tally struct {
	span, covered record.Micros
	area, peak    float64
	increase      float64
	doubt         float64 // how much of the increase may lie on either side of the span's ends
}

// Add adds a sample of the current repeat, and keeps its Values until that ends.
func (f *Fold) Add(s Sample) { f.samples = append(f.samples, s) }

// EndRepeat counts the span from..to of the samples added since the last call.
// A warm-up before the span is what keeps a counter's first edge from standing for its start.
func (f *Fold) EndRepeat(from, to record.Micros, warmedUp bool) {
	countFrom, countTo := from, to
	for _, s := range f.samples {
		if s.Edge == Before && !warmedUp {
			countFrom = s.At
		}
		if s.Edge == After {
			countTo = max(to, s.At)
		}
	}
	curves, answered := toCurves(f.samples)
	f.samples = nil
	if to <= from {
		return
	}
	if f.tallies == nil {
		f.tallies = map[string]*tally{}
	}
	f.measured += to - from
	f.serverMissed = f.serverMissed || !answered
	for name, c := range curves {
		if f.tallies[name] == nil {
			f.tallies[name] = &tally{}
		}
		if figures[name].kind == counter {
			f.tallies[name].addCounter(c, countFrom, countTo)
		} else {
			f.tallies[name].addGauge(c, figures[name].kind, from, to)
		}
	}
}

// toCurves turns samples into a curve for each figure, and says whether any came from the server.
func toCurves(samples []Sample) (curves map[string]curve, answered bool) {
	slices.SortStableFunc(samples, func(a, b Sample) int { return cmp.Compare(a.At, b.At) })
	curves = map[string]curve{}
	var zeros curve // a 0 at each of the server's answers so far
	for _, s := range samples {
		fromServer := false
		// The sample at the start may have been read after the first requests, and must not take the edge's place.
		besideEdge := s.Edge == "" && s.At == 0 && len(zeros) > 0
		for name, v := range s.Values {
			if figures[name].kind == logged || s.Edge != "" && figures[name].kind != counter {
				continue
			}
			if besideEdge && figures[name].kind == counter {
				continue
			}
			// SGLang lists a counter only once it has counted something.
			if curves[name] == nil && figures[name].kind == counter {
				curves[name] = slices.Clone(zeros)
			}
			curves[name] = append(curves[name], point{s.At, v})
			fromServer = fromServer || figures[name].server
		}
		if fromServer {
			zeros = append(zeros, point{at: s.At})
		}
	}
	return curves, len(zeros) > 0
}

// addCounter needs only the ends: a counter loses nothing in a gap between them.
func (t *tally) addCounter(c curve, from, to record.Micros) {
	c = c.rising()
	t.increase += c.at(to) - c.at(from)
	t.doubt += c.doubt(from) + c.doubt(to)
}

func (t *tally) addGauge(c curve, k kind, from, to record.Micros) {
	if k == gauge {
		c = c.within(from, to) // Those outside show an idle server.
	}
	if k == trailing {
		c = c.steps()
	} else if len(c) < 2 {
		return // One moment is no mean.
	}
	area, peak := c.integrate(from, to)
	t.area += area
	t.peak = max(t.peak, peak)
	t.span += to - from
	t.covered += c.coverage(from, to)
}

// Summary returns the figures of the repeats ended so far, or nil if there are none. A figure
// with too few readings to speak for those repeats is left out.
func (f *Fold) Summary() Summary {
	summary := Summary{}
	for name, t := range f.tallies {
		if figures[name].kind == counter {
			if t.doubt <= maxDoubt*t.increase && !f.serverMissed {
				summary[name] = Stat{Total: new(math.Round(t.increase))}
			}
			continue
		}
		if t.span > 0 && float64(t.covered) >= minCoverage*float64(f.measured) {
			// Rounding must not lift a constant's mean above its maximum.
			mean := min(t.area/float64(t.span), t.peak)
			summary[name] = Stat{Mean: &mean, Max: new(t.peak)}
		}
	}
	if len(summary) == 0 {
		return nil
	}
	return summary
}
