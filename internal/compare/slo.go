package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// A LostSLO is one that the base met and the new run misses.
type LostSLO struct {
	// Limits are those that are now missed. There are none for a search, or if the server only fell behind.
	Limits []LostLimit `json:"limits"`
}

// A LostLimit is in milliseconds, or a share for error_rate. Base is null where the base lacks the figure.
type LostLimit struct {
	Name  string   `json:"name"`
	Limit float64  `json:"limit"`
	Base  *float64 `json:"base"`
	New   *float64 `json:"new"`
}

// noteSLO says so if the new run misses an SLO that the base met, whatever the tests make of it.
func (c *Cell) noteSLO(o Options, base, next []measurement) {
	is := last(next)
	if is.SLO == nil || is.SLO.Met || len(base) == 0 {
		return
	}
	if slices.ContainsFunc(is.Classes, func(c measure.Class) bool { return c.SLO != nil && !c.SLO.Met }) {
		return // That class says so.
	}
	met := slices.DeleteFunc(slices.Clone(base), func(m measurement) bool { return !meets(m.Cell, is.SLO) })
	// A loss is still one on its second night, when the base's newest run has it too.
	if !meets(last(base).Cell, is.SLO) && 2*len(met) < len(base) {
		if was := last(base).SLO; was != nil && was.Met {
			c.note(Pass, "the base met its SLO, and the new run misses another, which the base is not known to meet")
		}
		return
	}

	c.LostSLO = &LostSLO{Limits: []LostLimit{}}
	for _, l := range is.SLO.Limits {
		if !l.Met {
			lost := LostLimit{Name: l.Name, Limit: l.Limit, Base: limited(last(met).Cell, l.Name), New: l.Value}
			c.LostSLO.Limits = append(c.LostSLO.Limits, lost)
		}
	}
	outcome := Undecided
	if o.Metrics != nil { // The user has said what is to be gated.
		outcome = Pass
	}
	c.note(outcome, "the SLO was met, and is now missed: %s", c.LostSLO)
}

// meets holds a cell against the limits that another was judged by.
func meets(c *results.Cell, slo *measure.SLOResult) bool {
	if c.SLO != nil && sameLimits(c.SLO.Asked(), slo.Asked()) {
		return c.SLO.Met
	}
	fellBehind := c.SLO != nil && !c.SLO.Met &&
		!slices.ContainsFunc(c.SLO.Limits, func(l measure.LimitResult) bool { return !l.Met })
	breaks := func(l measure.LimitResult) bool {
		v := limited(c, l.Name)
		return v == nil || *v != l.Limit && *v < l.Limit == metric.IsFloor(l.Kind())
	}
	return !fellBehind && !slices.ContainsFunc(slo.Limits, breaks)
}

// limited returns the cell's figure for the limit of that name, in the limit's unit.
func limited(c *results.Cell, name string) *float64 {
	if className, own := metric.CutClass(name); className != "" {
		class := c.Class(className)
		if class == nil {
			return nil
		}
		return limited(new(c.OfClass(*class)), own)
	}
	if limit, err := metric.NewLimit(name, 0); err == nil {
		return results.Judged(&c.Figures, limit)
	}
	if score, isScore := metric.FindScore(name); isScore {
		return c.Quality.Share(score)
	}
	percent := results.FindMetric(results.ErrorRate).Of(&c.Figures)
	if percent == nil {
		return nil
	}
	return new(*percent / 100)
}

// String says why the SLO is missed.
func (s *LostSLO) String() string {
	if len(s.Limits) == 0 {
		return "the server did not keep up with the load"
	}
	var parts []string
	for _, l := range s.Limits {
		parts = append(parts, fmt.Sprintf("%s went from %s to %s, and its limit is %s",
			l.Name, l.text(l.Base), l.text(l.New), l.text(&l.Limit)))
	}
	return strings.Join(parts, "; ")
}

func (l LostLimit) text(v *float64) string {
	switch {
	case v == nil:
		return "no figure"
	case metric.IsShare(l.Name):
		return fmt.Sprintf("%.3g%%", 100*(*v))
	}
	return term.Number(*v) + " " + metric.UnitOf(l.Name)
}

// lost reports whether the metric is that of a limit which the cell now misses.
func (c *Cell) lost(m *Change) bool {
	return c.LostSLO != nil && slices.ContainsFunc(c.LostSLO.Limits, func(l LostLimit) bool {
		return m.Metric == results.JudgedPrefix+l.Name
	})
}

func (m *Change) isJudged() bool { return strings.HasPrefix(m.Metric, results.JudgedPrefix) }

// sameLimits reports whether two SLOs are the same, in whatever order they were written.
func sameLimits(a, b *measure.SLO) bool {
	if a == nil || b == nil {
		return a == b
	}
	lacking := slices.ContainsFunc(a.Limits, func(l metric.Limit) bool { return !slices.Contains(b.Limits, l) })
	sameClasses := maps.EqualFunc(a.Classes, b.Classes, sameLimits)
	return sameClasses && !lacking && len(a.Limits) == len(b.Limits) && a.MaxErrorRate == b.MaxErrorRate &&
		slices.Equal(a.Floors, b.Floors)
}
