package report

import (
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// A figure is one column of numbers. Nil is a cell that lacks it.
type figure struct {
	title, unit string
	// spare figures give way, from the highest, on a narrow terminal.
	spare int
	of    func(*results.Cell) *float64
}

func p50(s *measure.Summary) *float64 {
	if s == nil || s.Count == 0 && s.P50 == 0 { // another tool's file may lack a statistic
		return nil
	}
	return &s.P50
}

func p99(s *measure.Summary) *float64 {
	if s == nil || s.Count == 0 && s.P99 == 0 {
		return nil
	}
	return &s.P99
}

var figures = []figure{
	{"req/s", "", 0, func(c *results.Cell) *float64 { return c.Throughput.Requests }},
	{"tok/s", "out", 0, func(c *results.Cell) *float64 { return c.Throughput.Output }},
	{"tok/s", "in", 0, func(c *results.Cell) *float64 {
		if c.Throughput.Output != nil {
			return nil
		}
		return c.Throughput.Input
	}},
	{"tok/s", "total", 0, func(c *results.Cell) *float64 {
		if c.Params["offline"] != true {
			return nil
		}
		return c.Throughput.Total
	}},
	{"tok/s", "steady", 4, func(c *results.Cell) *float64 {
		if c.Steady == nil {
			return nil
		}
		return c.Steady.Output
	}},
	{"TTFT", "p50 ms", 0, func(c *results.Cell) *float64 { return p50(c.TTFT) }},
	{"TTFT", "p99 ms", 0, func(c *results.Cell) *float64 { return p99(c.TTFT) }},
	{"from due", "p99 ms", 0, func(c *results.Cell) *float64 {
		if c.TTFT == nil {
			return p99(c.E2EFromDue)
		}
		return p99(c.TTFTFromDue)
	}},
	{"answer", "p50 ms", 3, func(c *results.Cell) *float64 {
		if c.TTFAT == nil || c.TTFT == nil || c.TTFAT.Mean == c.TTFT.Mean {
			return nil
		}
		return p50(c.TTFAT)
	}},
	{"TPOT", "p50 ms", 0, func(c *results.Cell) *float64 { return p50(c.TPOT) }},
	{"ITL", "p99 ms", 5, func(c *results.Cell) *float64 { return p99(c.ITL) }},
	{"E2E", "p50 ms", 2, func(c *results.Cell) *float64 { return p50(c.E2E) }},
	{"E2E", "p99 ms", 3, func(c *results.Cell) *float64 { return p99(c.E2E) }},
}

// extraFigures come after the times that a server logs.
var extraFigures = []figure{
	{"image", "hits %", 0, func(c *results.Cell) *float64 {
		if c.Images == nil {
			return nil
		}
		return new(100 * c.Images.HitRate)
	}},
	{"reusable", "tok %", 0, func(c *results.Cell) *float64 {
		if c.Prefix == nil || c.Tokens.Input <= 0 {
			return nil
		}
		return new(100 * float64(c.Prefix.ReusableTokens) / float64(c.Tokens.Input))
	}},
	{"cached", "tok %", 0, func(c *results.Cell) *float64 {
		if c.Prefix == nil && c.Images == nil || c.Tokens.Cached == nil || c.Tokens.Input <= 0 {
			return nil
		}
		return new(100 * float64(*c.Tokens.Cached) / float64(c.Tokens.Input))
	}},
	{"J/tok", "out", 3, func(c *results.Cell) *float64 { return c.JoulesPerOutputToken }},
	{"goodput", "req/s", 1, func(c *results.Cell) *float64 {
		if c.SLO == nil {
			return nil
		}
		return c.SLO.Goodput
	}},
}

// loggedFigures has the median of each time that the cells' servers logged.
func loggedFigures(cells []results.Cell) []figure {
	var logged []figure
	for _, t := range results.LoggedTimes(cells) {
		median := func(c *results.Cell) *float64 { return c.Telemetry[t.Name].P50 }
		logged = append(logged, figure{t.Short, "p50 ms", pick(t.Minor, 4, 3), median})
	}
	return logged
}

// figuresFor returns the columns that suit those cells.
func figuresFor(cells []results.Cell) []figure {
	all := slices.Concat(figures, loggedFigures(cells), extraFigures)
	streamed := slices.ContainsFunc(cells, func(c results.Cell) bool { return c.TTFT != nil })
	for i := range all {
		switch f := &all[i]; {
		case f.title == "ITL" && slices.ContainsFunc(cells, severalTokensAChunk):
			f.title = "ITL/chunk"
		case f.title == "E2E" && !streamed: // the only latency that there is
			f.spare = 0
		}
	}
	// What an SLO limits is always shown, as it was judged.
	var limited []string
	for _, c := range cells {
		for _, name := range limitNames(c) {
			if !slices.Contains(limited, name) {
				limited = append(limited, name)
			}
		}
	}
	for _, name := range limited {
		metric, stat, _ := strings.Cut(name, "_")
		title, unit := strings.ToUpper(metric), stat+" ms"
		i := slices.IndexFunc(all, func(f figure) bool { return f.title == title && f.unit == unit })
		if i >= 0 {
			all[i].spare = 0
			continue
		}
		all = append(all, figure{title, unit, 0, func(c *results.Cell) *float64 {
			if i := slices.Index(limitNames(*c), name); i >= 0 {
				return c.SLO.Limits[i].Value
			}
			return nil
		}})
	}
	return all
}

// limitNames returns the latency limits of a cell's SLO, which come before its error rate.
func limitNames(c results.Cell) (names []string) {
	for i := 0; c.SLO != nil && i < len(c.SLO.Limits) && c.SLO.Limits[i].Name != "error_rate"; i++ {
		names = append(names, c.SLO.Limits[i].Name)
	}
	return names
}

func severalTokensAChunk(c results.Cell) bool {
	return c.Tokens.PerChunk != nil && *c.Tokens.PerChunk > 1.1
}

func (f figure) text(c *results.Cell) term.Text {
	v := f.of(c)
	switch {
	case v == nil:
		return term.Text{}
	case c.Tokens.Estimated && (f.title == "tok/s" || f.title == "TPOT"):
		return term.Text{Value: "~" + term.Number(*v)}
	}
	return term.Text{Value: term.Number(*v)}
}
