package report

import (
	"slices"
	"strings"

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

const fromDueTitle = "from due"

// speedFigures come before the times that a server logs.
var speedFigures = []figure{
	{title: "req/s", of: metricOf(results.RequestRate)},
	{title: "tok/s", unit: "out", tokens: true, of: metricOf(results.OutputRate)},
	{title: "tok/s", unit: "in", tokens: true, of: inputRateWithoutOutput},
	{title: "tok/s", unit: "total", tokens: true, of: offlineTotalRate},
	{title: "tok/s", unit: "steady", tokens: true, priority: 4, of: steadyOutputRate},
	latencyFigure(metric.TTFT, results.P50, alwaysShown),
	latencyFigure(metric.TTFT, results.P99, alwaysShown),
	{title: fromDueTitle, unit: "p99 ms", of: waitFromDue},
	{title: "answer", unit: "p50 ms", priority: 3, of: timeToAnswer},
	latencyFigure(metric.TPOT, results.P50, alwaysShown),
	latencyFigure(metric.ITL, results.P99, 5),
	latencyFigure(metric.E2E, results.P50, 2),
	latencyFigure(metric.E2E, results.P99, 3),
}

// extraFigures come after the times that a server logs.
var extraFigures = []figure{
	{title: "image", unit: "hits %", of: ImageHitPercent},
	{title: "reusable", unit: "tok %", of: ReusablePercent},
	{title: "cached", unit: "tok %", of: CachedPercent},
	{title: "drafts", unit: "accepted %", priority: 1, of: acceptancePercent},
	{title: "J/tok", unit: "out", priority: 3, of: func(c *results.Cell) *float64 { return c.JoulesPerOutputToken }},
	{title: "goodput", unit: "req/s", priority: 1, of: metricOf(results.Goodput)},
}

// figuresFor returns the columns that suit those cells.
func figuresFor(cells []results.Cell) []figure {
	all := slices.Concat(speedFigures, mediaFigures, loggedFigures(cells), extraFigures)
	streamed := slices.ContainsFunc(cells, func(c results.Cell) bool { return c.TTFT != nil || c.TTFA != nil })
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
		for _, fromDue := range []bool{false, true} {
			judged := limitFigure(limit, fromDue)
			if slices.ContainsFunc(cells, func(c results.Cell) bool { return judged.of(&c) != nil }) {
				all = withJudged(all, judged, cells)
			}
		}
	}
	return all
}

// withJudged adds the figure that a limit judged, unless a column has it already.
func withJudged(all []figure, judged figure, cells []results.Cell) []figure {
	differs := func(f figure) bool {
		return slices.ContainsFunc(cells, func(c results.Cell) bool { return f.text(&c) != judged.text(&c) })
	}
	for i, f := range all {
		switch {
		case f.unit != judged.unit:
		case f.title == judged.title:
			all[i].priority = alwaysShown
			return all
		case f.title == fromDueTitle && strings.HasSuffix(judged.title, fromDueTitle) && !differs(f):
			all[i] = judged
			return all
		}
	}
	return append(all, judged)
}

// tokenCostFigures are the prices of tokens as they were given, and for machines the whole cost over the output.
func tokenCostFigures(cells []results.Cell) []figure {
	var figures []figure
	for _, p := range results.TokenPrices {
		figures = append(figures, figure{title: "price", unit: "$/M " + p.Short, priority: 2, of: p.Of})
	}
	if slices.ContainsFunc(cells, func(c results.Cell) bool { return c.Cost.Price.PerHour > 0 }) {
		allIn := func(c *results.Cell) *float64 { return c.Cost.MillionOutput }
		figures = append(figures, figure{title: "all-in", unit: "$/M out", priority: 2, tokens: true, of: allIn})
	}
	for _, f := range results.MediaCosts {
		figures = append(figures, figure{title: "cost", unit: f.Short, priority: 1, of: f.Of})
	}
	return figures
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
		unit:     s.Name + " " + l.Unit(),
		priority: priority,
		tokens:   l.CountsTokens(),
		of:       func(c *results.Cell) *float64 { return statistic(c.Latency(l), s) },
	}
}

// limitFigure is the value that a limit was held against, in the cells where that ran from the due time or the others.
func limitFigure(limit metric.Limit, fromDue bool) figure {
	latency := limit.Latency
	if fromDue {
		latency = latency.FromDue()
	}
	return figure{
		title:  latency.Short(),
		unit:   limit.Statistic() + " " + latency.Unit(),
		tokens: latency.CountsTokens(),
		of: func(c *results.Cell) *float64 {
			if judgedFromDue(c, limit) != fromDue {
				return nil
			}
			return c.Limit(limit.Name).Value
		},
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
	if c.TTFA != nil {
		return statistic(c.TTFAFromDue, results.P99)
	}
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

// ImageHitPercent is the share of the images that an earlier request had sent too.
func ImageHitPercent(c *results.Cell) *float64 {
	if c.Images == nil {
		return nil
	}
	return new(100 * c.Images.HitRate)
}

// ReusablePercent is the share of the input that a perfect cache would have served.
func ReusablePercent(c *results.Cell) *float64 {
	if c.Prefix == nil || c.Tokens.Input <= 0 {
		return nil
	}
	return new(100 * float64(c.Prefix.ReusableTokens) / float64(c.Tokens.Input))
}

// CachedPercent is only for a workload that shares prefixes or images on purpose.
func CachedPercent(c *results.Cell) *float64 {
	shares := c.Prefix != nil || c.Images != nil || audioHitPercent(c) != nil
	if !shares || c.Tokens.Cached == nil || c.Tokens.Input <= 0 {
		return nil
	}
	return new(100 * float64(*c.Tokens.Cached) / float64(c.Tokens.Input))
}
