package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/term"
)

// missesShown is how many cells a terminal or a comment explains.
const missesShown = 5

// WhyMissed has a line for each limit that a cell missed: the margin, and where the time went.
func WhyMissed(c *results.Cell) []string {
	if c.SLO == nil || c.SLO.Met {
		return nil
	}
	var lines []string
	for _, l := range missedLimits(c) {
		line := missText(c, l)
		limit, err := metric.NewLimit(l.Kind(), 0)
		if err == nil && l.Value != nil && l.Limit > 0 {
			line += fmt.Sprintf(", so it is %s%% over. %s", term.Number(100*(*l.Value/l.Limit-1)),
				whereTimeWent(limitedPart(c, l), limit))
		} else if err != nil && l.Value != nil { // It is a share, such as the error rate.
			line += fmt.Sprintf(", so it is %s points off", term.Number(100*math.Abs(*l.Value-l.Limit)))
		}
		lines = append(lines, strings.TrimRight(line, ". ")+".")
	}
	if lines == nil && len(c.SLO.Limits) > 0 {
		return []string{"Every limit was kept, but the server did not keep up with the rate."}
	}
	return lines
}

// limitedPart returns the class that a limit is on, or else the cell.
func limitedPart(c *results.Cell, l measure.LimitResult) *results.Cell {
	name, _ := metric.CutClass(l.Name)
	if class := c.Class(name); class != nil {
		return new(c.OfClass(*class))
	}
	return c
}

// statisticNear returns the stored statistic that is nearest to the limit's, or 0.
func statisticNear(s *measure.Summary, limit metric.Limit) float64 {
	switch {
	case s == nil:
		return 0
	case limit.Mean:
		return s.Mean
	case limit.Percentile < 70:
		return s.P50
	case limit.Percentile < 92.5:
		return s.P90
	case limit.Percentile < 97:
		return s.P95
	case limit.Percentile < 99.5:
		return s.P99
	}
	return s.Max
}

func whereTimeWent(c *results.Cell, limit metric.Limit) string {
	if limit.Latency.BetweenTokens() {
		return inDecoding(c)
	}
	if limit.Latency == metric.Underrun {
		return "The sound came more slowly than it plays."
	}
	if limit.Latency.IsRatio() { // It is no time, but a request's whole time for each second of sound.
		limit.Latency = metric.E2E
	}
	took := statisticNear(c.Latency(limit.Latency), limit)
	if judgedFromDue(c, limit) && statisticNear(c.Latency(limit.Latency.FromDue()), limit) > 2*took {
		return "Most of the time went before the requests were sent: they waited for a slot, or the client was late."
	}
	if limit.Latency == metric.TTFA { // The quickest request is timed to its end, so it bounds nothing here.
		return "The server does not say whether the time went in a queue or in making the first sound."
	}
	if c.TTFT == nil {
		return beforeOutput(c, took, "the work on the request")
	}
	wait := statisticNear(c.TTFT, limit)
	if took > 2*wait {
		return inDecoding(c)
	}
	return beforeOutput(c, wait, "the prefill")
}

func inDecoding(c *results.Cell) string {
	if preempted := c.Telemetry[telemetry.Preemptions].Total; preempted != nil && *preempted > 0 {
		return fmt.Sprintf("The time went in the decoding, which %.0f preemptions held up.", *preempted)
	}
	return "The time went in the decoding."
}

// beforeOutput says whether most of a wait for the first output was a queue or the request's own work. The server
// gives only means, and the client only the quickest request, so each is scaled up to the longest request's size.
func beforeOutput(c *results.Cell, wait float64, work string) string {
	if a := c.Account; a != nil && a.Queue.Server != nil && a.Prefill.Server != nil && c.TTFT != nil {
		means := fmt.Sprintf("the server's means are %s ms in its queue and %s ms in the prefill.",
			term.Number(*a.Queue.Server), term.Number(*a.Prefill.Server))
		longest := *a.Prefill.Server * spreadOf(c.Tokens.InputPerRequest, results.Mean)
		switch {
		case *a.Prefill.Server > wait/2:
			return "Most of the time went in the prefill: " + means
		case a.Outside != nil && *a.Outside > wait/2:
			return "Most of the time went in the network or the server's front end: " + means
		case *a.Queue.Server > wait/2 || longest < wait/2:
			return "Most of the time went in a queue: " + means
		}
		return "The time went in a queue, or in the prefill of the longer prompts: " + means
	}
	if c.Quickest == nil {
		return ""
	}
	quickest := fmt.Sprintf("the quickest request waited %s ms.", term.Number(*c.Quickest))
	least := results.Statistic{Of: func(s *measure.Summary) float64 { return s.Min }}
	longest := *c.Quickest * spreadOf(c.Tokens.InputPerRequest, least)
	if c.TTFT == nil {
		longest = max(longest, *c.Quickest*spreadOf(c.Tokens.OutputPerRequest, least))
	}
	uneven := c.Prefix != nil || c.Images != nil || c.Audio != nil // The quickest may then have had little to do.
	switch {
	case *c.Quickest > wait/2:
		return "Most of the time went in " + work + " or the network: even " + quickest
	case longest < wait/2 && !uneven:
		return "Most of the time went in a queue, behind other requests or a stall: " + quickest
	}
	return "The server does not say whether the time went in a queue or in " + work + "; " + quickest
}

// spreadOf returns how many times a statistic of the lengths the longest one is.
func spreadOf(lengths *measure.Summary, stat results.Statistic) float64 {
	if lengths == nil {
		return 1
	}
	return max(1, lengths.Max) / max(1, stat.Of(lengths))
}

// missLines explains the first cells that missed their SLO. A search's probes are meant to miss it.
func missLines(r *results.Results) []string {
	missed := slices.DeleteFunc(slices.Clone(r.Cells), func(c results.Cell) bool {
		return c.IsProbe() || WhyMissed(&c) == nil
	})
	var lines []string
	for i, c := range missed {
		if i == missesShown {
			return append(lines, fmt.Sprintf("and %d more cells, which the report explains", len(missed)-i))
		}
		for _, why := range WhyMissed(&c) {
			lines = append(lines, c.Name+": "+why)
		}
	}
	return lines
}

func printMisses(s term.Screen, r *results.Results) {
	if lines := missLines(r); lines != nil {
		fmt.Fprintf(s, "\n%s\n  %s\n", s.Paint(term.Red, "missed the SLO:"), term.Clean(strings.Join(lines, "\n  ")))
	}
}
