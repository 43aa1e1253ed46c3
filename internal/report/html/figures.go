package html

import (
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
)

// A figure is a number that a cell may have.
type figure struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Unit  string `json:"unit"`
	// Column puts it in the table. Tokens says that it is only as exact as the count of tokens.
	Column bool `json:"column,omitzero"`
	Tokens bool `json:"tokens,omitzero"`
	of     func(*results.Cell) *float64
}

// The figures that the charts and the scripts know by name.
const (
	requestRate = "requests_per_s"
	outputRate  = "output_tokens_per_s"
	userRate    = "user_tokens_per_s"
	outputCost  = "usd_per_million_output_tokens"
	requestCost = "usd_per_thousand_requests"
	sloPrefix   = "slo_"
)

var columns = []string{
	requestRate, outputRate, "goodput_per_s", "ttft_p50", "ttft_p99", "ttft_from_due_p99", "tpot_p50", "e2e_p50", "e2e_p99", "error_rate",
}

var costFigures = []figure{
	{Name: outputCost, Title: "Cost", Unit: "$/M output tok", Column: true, Tokens: true, of: func(c *results.Cell) *float64 { return c.Cost.MillionOutput }},
	{Name: "usd_per_million_total_tokens", Title: "Cost", Unit: "$/M total tok", Tokens: true, of: func(c *results.Cell) *float64 { return c.Cost.MillionTotal }},
	{Name: requestCost, Title: "Cost", Unit: "$/1,000 req", Column: true, of: func(c *results.Cell) *float64 { return c.Cost.Thousand }},
	{Name: "target_usd_per_hour", Title: "Cost at the target rate", Unit: "$/h", of: func(c *results.Cell) *float64 { return c.Cost.TargetPerHour }},
}

var derivedFigures = []figure{
	{Name: userRate, Title: "Output per user", Unit: "tok/s", Tokens: true, of: func(c *results.Cell) *float64 {
		if c.TPOT == nil || c.TPOT.P50 <= 0 {
			return nil
		}
		return new(1000 / c.TPOT.P50)
	}},
	{Name: "joules_per_output_token", Title: "GPU energy", Unit: "J/output tok", Column: true, Tokens: true, of: func(c *results.Cell) *float64 { return c.JoulesPerOutputToken }},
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

// figuresOf returns the figures that at least one of the cells has.
func figuresOf(cells []results.Cell) []figure {
	all := slices.Concat(costFigures, sloFigures(cells))
	for _, m := range results.Metrics {
		all = append(all, figure{
			Name: m.Name, Title: m.Title, Unit: m.Unit, Column: slices.Contains(columns, m.Name),
			Tokens: m.Unit == "tok/s" || strings.HasPrefix(m.Name, "tpot_"),
			of:     func(c *results.Cell) *float64 { return m.Of(&c.Figures) },
		})
	}
	return slices.DeleteFunc(slices.Concat(all, loggedFigures(cells), derivedFigures), func(f figure) bool {
		return !slices.ContainsFunc(cells, func(c results.Cell) bool { return f.of(&c) != nil })
	})
}

// sloFigures are the values that limits were held against, which in an open loop run from the due time.
func sloFigures(cells []results.Cell) (figures []figure) {
	for _, c := range cells {
		for _, l := range limits(&c) {
			if l.Name == "error_rate" || slices.ContainsFunc(figures, func(f figure) bool { return f.Name == sloPrefix+l.Name }) {
				continue
			}
			metric, stat, _ := strings.Cut(l.Name, "_")
			figures = append(figures, figure{
				Name: sloPrefix + l.Name, Title: latencyTitle(metric) + " " + stat, Unit: "ms", Column: true, Tokens: metric == "tpot",
				of: func(c *results.Cell) *float64 { return limit(c, l.Name).Value },
			})
		}
	}
	return figures
}

func latencyTitle(metric string) string {
	if metric == "e2e" {
		return "End to end"
	}
	return strings.ToUpper(metric)
}

func limits(c *results.Cell) []measure.LimitResult {
	if c.SLO == nil {
		return nil
	}
	return c.SLO.Limits
}

// limit returns the cell's limit of that name, or the zero value.
func limit(c *results.Cell, name string) measure.LimitResult {
	for _, l := range limits(c) {
		if l.Name == name {
			return l
		}
	}
	return measure.LimitResult{}
}
