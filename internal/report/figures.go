package report

import (
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// A figure is one column of numbers.
type figure struct {
	title, unit string
	// priority runs from alwaysShown to lowestPriority. A table that is short of room drops the lowest first.
	priority int
	// tokens says that the figure is only as exact as the count of tokens.
	tokens bool
	// of returns nil for a cell that lacks the figure.
	of func(*results.Cell) *float64
}

const (
	alwaysShown    = 0
	lowestPriority = 5
)

// speedFigures come before the times that a server logs.
var speedFigures = []figure{
	{title: "req/s", of: metricOf(results.RequestRate)},
	{title: "tok/s", unit: "out", tokens: true, of: metricOf(results.OutputRate)},
	{title: "tok/s", unit: "in", tokens: true, of: inputRateWithoutOutput},
	{title: "tok/s", unit: "total", tokens: true, of: offlineTotalRate},
	{title: "tok/s", unit: "steady", tokens: true, priority: 4, of: steadyOutputRate},
	latencyFigure(metric.TTFT, results.P50, alwaysShown),
	latencyFigure(metric.TTFT, results.P99, alwaysShown),
	{title: "from due", unit: "p99 ms", of: waitFromDue},
	{title: "answer", unit: "p50 ms", priority: 3, of: timeToAnswer},
	latencyFigure(metric.TPOT, results.P50, alwaysShown),
	latencyFigure(metric.ITL, results.P99, 5),
	latencyFigure(metric.E2E, results.P50, 2),
	latencyFigure(metric.E2E, results.P99, 3),
}

// extraFigures come after the times that a server logs.
var extraFigures = []figure{
	{title: "image", unit: "hits %", of: imageHitPercent},
	{title: "reusable", unit: "tok %", of: reusablePercent},
	{title: "cached", unit: "tok %", of: cachedPercent},
	{title: "J/tok", unit: "out", priority: 3, of: func(c *results.Cell) *float64 { return c.JoulesPerOutputToken }},
	{title: "goodput", unit: "req/s", priority: 1, of: metricOf(results.Goodput)},
}

// figuresFor returns the columns that suit those cells.
func figuresFor(cells []results.Cell) []figure {
	all := slices.Concat(speedFigures, loggedFigures(cells), extraFigures)
	streamed := slices.ContainsFunc(cells, func(c results.Cell) bool { return c.TTFT != nil })
	for i, f := range all {
		switch {
		case f.title == metric.ITL.Short() && slices.ContainsFunc(cells, severalTokensAChunk):
			all[i].title += "/chunk"
		case f.title == metric.E2E.Short() && !streamed: // It is the only latency that there is.
			all[i].priority = alwaysShown
		}
	}

	// What an SLO limits is always shown.
	for _, limit := range results.LatencyLimits(cells) {
		judged := limitFigure(limit)
		i := slices.IndexFunc(all, func(f figure) bool { return f.title == judged.title && f.unit == judged.unit })
		if i >= 0 {
			all[i].priority = alwaysShown
		} else {
			all = append(all, judged)
		}
	}
	return all
}

func severalTokensAChunk(c results.Cell) bool {
	return c.Tokens.PerChunk != nil && *c.Tokens.PerChunk > 1.1
}

// text marks an estimate with a tilde.
func (f figure) text(c *results.Cell) term.Text {
	v := f.of(c)
	switch {
	case v == nil:
		return term.Text{}
	case f.tokens && c.Tokens.Estimated:
		return term.Text{Value: "~" + term.Number(*v)}
	}
	return term.Text{Value: term.Number(*v)}
}

func metricOf(name string) func(*results.Cell) *float64 {
	m := results.FindMetric(name)
	return func(c *results.Cell) *float64 { return m.Of(&c.Figures) }
}

func latencyFigure(l metric.Latency, s results.Statistic, priority int) figure {
	return figure{
		title:    l.Short(),
		unit:     s.Name + " ms",
		priority: priority,
		tokens:   l.CountsTokens(),
		of:       func(c *results.Cell) *float64 { return statistic(c.Latency(l), s) },
	}
}

// limitFigure is the value that a limit was held against.
func limitFigure(limit metric.Limit) figure {
	return figure{
		title:  limit.Latency.Short(),
		unit:   limit.Statistic() + " ms",
		tokens: limit.Latency.CountsTokens(),
		of:     func(c *results.Cell) *float64 { return c.Limit(limit.Name).Value },
	}
}

// loggedFigures has the median of each time that the cells' servers logged.
func loggedFigures(cells []results.Cell) []figure {
	var logged []figure
	for _, t := range results.LoggedTimes(cells) {
		f := figure{title: t.Short, unit: "p50 ms", priority: 3}
		f.of = func(c *results.Cell) *float64 { return c.Telemetry[t.Name].P50 }
		if t.Minor {
			f.priority++
		}
		logged = append(logged, f)
	}
	return logged
}

// statistic returns nil where there is none. Another tool's summary has no count, and 0 for a statistic that it lacks.
func statistic(summary *measure.Summary, s results.Statistic) *float64 {
	if summary == nil || summary.Count == 0 && s.Of(summary) == 0 {
		return nil
	}
	return new(s.Of(summary))
}

func inputRateWithoutOutput(c *results.Cell) *float64 {
	if c.Throughput.Output != nil {
		return nil
	}
	return c.Throughput.Input
}

func offlineTotalRate(c *results.Cell) *float64 {
	if c.Params["offline"] != true {
		return nil
	}
	return c.Throughput.Total
}

func steadyOutputRate(c *results.Cell) *float64 {
	if c.Steady == nil {
		return nil
	}
	return c.Steady.Output
}

// waitFromDue ends at the first token, or at the whole reply where that is not streamed.
func waitFromDue(c *results.Cell) *float64 {
	if c.TTFT == nil {
		return statistic(c.E2EFromDue, results.P99)
	}
	return statistic(c.TTFTFromDue, results.P99)
}

// timeToAnswer is left out where it is the same as TTFT, as it is without reasoning.
func timeToAnswer(c *results.Cell) *float64 {
	if c.TTFAT == nil || c.TTFT == nil || c.TTFAT.Mean == c.TTFT.Mean {
		return nil
	}
	return statistic(c.TTFAT, results.P50)
}

func imageHitPercent(c *results.Cell) *float64 {
	if c.Images == nil {
		return nil
	}
	return new(100 * c.Images.HitRate)
}

func reusablePercent(c *results.Cell) *float64 {
	if c.Prefix == nil || c.Tokens.Input <= 0 {
		return nil
	}
	return new(100 * float64(c.Prefix.ReusableTokens) / float64(c.Tokens.Input))
}

// cachedPercent is only for a workload that shares prefixes or images on purpose.
func cachedPercent(c *results.Cell) *float64 {
	shares := c.Prefix != nil || c.Images != nil
	if !shares || c.Tokens.Cached == nil || c.Tokens.Input <= 0 {
		return nil
	}
	return new(100 * float64(*c.Tokens.Cached) / float64(c.Tokens.Input))
}
