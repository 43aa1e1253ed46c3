package telemetry

import (
	"cmp"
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

// minCoverage is the share of the measured time that a gauge's readings must cover. With less, its
// mean would describe some other span than the cell's.
const minCoverage = 0.9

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
	incomplete    bool // part of the increase is unknown
}

// Add adds a sample of the current repeat, and keeps its Values until that ends.
func (f *Fold) Add(s Sample) { f.samples = append(f.samples, s) }

// EndRepeat counts the span from..to of the samples added since the last call.
func (f *Fold) EndRepeat(from, to record.Micros) {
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
		f.tallies[name].add(c, figures[name].kind, from, to)
	}
}

// toCurves turns samples into a curve for each figure, and says whether any came from the server.
func toCurves(samples []Sample) (curves map[string]curve, answered bool) {
	slices.SortStableFunc(samples, func(a, b Sample) int { return cmp.Compare(a.At, b.At) })
	curves = map[string]curve{}
	var zeros curve // a 0 at each of the server's answers so far
	for _, s := range samples {
		fromServer := false
		for name, v := range s.Values {
			if figures[name].kind == logged {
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

func (t *tally) add(c curve, k kind, from, to record.Micros) {
	switch k {
	case counter:
		// Only the ends matter: a counter loses nothing in a gap between them.
		t.incomplete = t.incomplete || len(c) < 2 || !c.covers(from) || !c.covers(to)
		c = c.rising()
		t.increase += c.at(to) - c.at(from)
		return
	case trailing:
		c = c.steps()
	case gauge:
		if len(c) < 2 {
			return // most likely the idle moment before or after the load
		}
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
			if !t.incomplete && !f.serverMissed {
				summary[name] = Stat{Total: new(math.Round(t.increase))}
			}
			continue
		}
		if float64(t.covered) >= minCoverage*float64(f.measured) {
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
