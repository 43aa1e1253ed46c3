package html

import (
	"slices"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
)

// A figure is a number that a cell may have.
type figure struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	// Short is its heading in the table, where that is not Title.
	Short string `json:"short,omitempty"`
	Unit  string `json:"unit"`
	// Column puts it in the table.
	Column bool `json:"column,omitzero"`
	// Tokens says that it is only as exact as the count of tokens.
	Tokens bool `json:"tokens,omitzero"`

	of func(*results.Cell) *float64
	// limit is set where the figure is the value that a limit was held against.
	limit *metric.Limit
}

// The page's own figures that the charts and the scripts know by name.
const (
	userRate    = "user_tokens_per_s"
	requestCost = "usd_per_thousand_requests"
	sloPrefix   = "slo_"
)

// columnMetrics are the metrics that the table shows.
var columnMetrics = []string{
	results.RequestRate,
	results.OutputRate,
	results.ItemRate,
	results.AudioRate,
	results.RequestRTFx,
	results.LatencyName(metric.RTF, results.P50),
	results.LatencyName(metric.TTFA, results.P50),
	results.LatencyName(metric.Underrun, results.P99),
	results.Goodput,
	results.LatencyName(metric.TTFT, results.P50),
	results.LatencyName(metric.TTFT, results.P99),
	results.LatencyName(metric.TTFTFromDue, results.P99),
	results.LatencyName(metric.TPOT, results.P50),
	results.LatencyName(metric.E2E, results.P50),
	results.LatencyName(metric.E2E, results.P99),
	results.ErrorRate,
}

func costFigures(cells []results.Cell) []figure {
	hourly := slices.ContainsFunc(cells, func(c results.Cell) bool { return c.Cost.Price.PerHour > 0 })
	figures := []figure{
		{
			Name: requestCost, Title: "Cost", Unit: "$/1,000 req", Column: true,
			of: func(c *results.Cell) *float64 { return c.Cost.Thousand },
		},
		{
			Name: "usd_per_million_output_tokens", Title: "All-in cost", Unit: "$/M output tok",
			Column: hourly, Tokens: true,
			of: func(c *results.Cell) *float64 { return c.Cost.MillionOutput },
		},
		{
			Name: "usd_per_million_total_tokens", Title: "All-in cost", Unit: "$/M total tok", Tokens: true,
			of: func(c *results.Cell) *float64 { return c.Cost.MillionTotal },
		},
	}
	for _, m := range results.MediaCosts {
		figures = append(figures, figure{Name: m.Name, Title: "Cost", Unit: m.Short, Column: true, of: m.Of})
	}
	for _, p := range results.TokenPrices {
		figures = append(figures, figure{Name: p.Name, Title: "Price", Unit: "$/M " + p.Short, Column: true, of: p.Of})
	}
	for _, t := range results.TargetFigures {
		figures = append(figures, figure{Name: t.Name, Title: "For the target rate", Unit: t.Short, of: t.Of})
	}
	return figures
}

var derivedFigures = []figure{
	{Name: userRate, Title: "Output per user", Unit: "tok/s", Tokens: true, of: outputPerUser},
	{
		Name: "joules_per_output_token", Title: "GPU energy", Unit: "J/output tok", Column: true, Tokens: true,
		of: func(c *results.Cell) *float64 { return c.JoulesPerOutputToken },
	},
}

var sharingFigures = []figure{
	{Name: "image_hits", Title: "Image hits", Unit: "%", Column: true, of: report.ImageHitPercent},
	{Name: "reusable_tokens", Title: "Reusable", Unit: "% of input", Column: true, of: report.ReusablePercent},
	{Name: "cached_tokens", Title: "Cached", Unit: "% of input", Column: true, of: report.CachedPercent},
}

func outputPerUser(c *results.Cell) *float64 {
	if c.TPOT == nil || c.TPOT.P50 <= 0 {
		return nil
	}
	return new(1000 / c.TPOT.P50)
}

// figuresOf returns the figures that at least one of the cells has.
func figuresOf(cells []results.Cell) []figure {
	all := slices.Concat(costFigures(cells), sloFigures(cells), metricFigures(), loggedFigures(cells), derivedFigures)
	all = slices.Concat(all, sharingFigures, qualityFigures(cells))
	return slices.DeleteFunc(all, func(f figure) bool {
		return !slices.ContainsFunc(cells, func(c results.Cell) bool { return f.of(&c) != nil })
	})
}

func metricFigures() []figure {
	var figures []figure
	for _, m := range results.Metrics {
		figures = append(figures, figure{
			Name:   m.Name,
			Title:  m.Title,
			Short:  m.Short,
			Unit:   m.Unit,
			Column: slices.Contains(columnMetrics, m.Name),
			Tokens: m.Tokens,
			of:     func(c *results.Cell) *float64 { return m.Of(&c.Figures) },
		})
	}
	return figures
}

// sloFigures are the values that limits were held against, which in an open loop run from the due time.
func sloFigures(cells []results.Cell) []figure {
	var figures []figure
	open := !slices.ContainsFunc(cells, func(c results.Cell) bool { return c.E2E != nil && c.E2EFromDue == nil })
	for _, l := range results.LatencyLimits(cells) {
		judged := l.Latency
		if open {
			judged = judged.FromDue()
		}
		figures = append(figures, figure{
			Name:   sloPrefix + l.Name,
			Title:  l.Latency.Title() + " " + l.Statistic(),
			Short:  judged.Short() + " " + l.Statistic(),
			Unit:   l.Latency.Unit(),
			Column: true,
			Tokens: l.Latency.CountsTokens(),
			of:     func(c *results.Cell) *float64 { return c.Limit(l.Name).Value },
			limit:  &l,
		})
	}
	return figures
}

// loggedFigures has the median of each time that the cells' servers logged.
func loggedFigures(cells []results.Cell) []figure {
	var figures []figure
	for _, t := range results.LoggedTimes(cells) {
		figures = append(figures, figure{
			Name: t.Stem() + "_p50", Title: t.Title + " p50", Unit: "ms", Column: true,
			of: func(c *results.Cell) *float64 { return c.Telemetry[t.Name].P50 },
		})
	}
	return figures
}

// latencyTitles gives the name and title of each latency that a cell's detail shows.
// One that runs from the due time follows the one that runs from the send.
func latencyTitles() []fact {
	var titles []fact
	for _, exported := range slices.Concat(metric.Exported, metric.OfSound) {
		for _, l := range []metric.Latency{exported, exported.FromDue()} {
			title := fact{l.Name(), l.Title()}
			if !slices.Contains(titles, title) && !l.IsRatio() {
				titles = append(titles, title)
			}
		}
	}
	return titles
}

func statisticNames() []string {
	var names []string
	for _, s := range results.Statistics {
		names = append(names, s.Name)
	}
	return names
}
