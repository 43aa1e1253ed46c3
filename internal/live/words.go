package live

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/trial"
)

// oneLine makes a user's or a server's text fit to stand in a line.
func oneLine(text string) string { return strings.ReplaceAll(term.Public(text), "\n", " ") }

// join puts a separator between those parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func share(done, total int64) string {
	if total > 0 {
		return fmt.Sprintf("%d%%", 100*done/total)
	}
	return fmt.Sprintf("%d MiB", done>>20)
}

func (s stage) String() string { return oneLine(join(": ", s.host, s.name, s.detail)) }

// source names the machine that sends a load, or is empty for this one.
func source(s trial.Status) string {
	if s.Shard > 0 {
		return fmt.Sprintf("%s shard %d", oneLine(s.Host), s.Shard-1) // as its warnings name it
	}
	return oneLine(s.Host)
}

func number(s trial.Status) string { return fmt.Sprintf("[%d/%d]", s.Number+1, s.Of) }

func title(s trial.Status) string {
	title := number(s) + " " + oneLine(s.Cell)
	if s.Repeats > 1 {
		title += fmt.Sprintf(" repeat %d/%d", s.Repeat+1, s.Repeats)
	}
	return title
}

func doneText(s trial.Status) string {
	switch {
	case s.Done() == 0 && s.Warmups > 0:
		return "warming up"
	case s.Planned > 0:
		return fmt.Sprintf("%d/%d done", s.Done(), s.Planned)
	}
	return fmt.Sprintf("%d done", s.Done())
}

// errorsText counts the failures by their kind, the commonest first.
func errorsText(s trial.Status) string {
	kinds := slices.SortedFunc(maps.Keys(s.Errors), func(a, b string) int {
		return cmp.Or(s.Errors[b]-s.Errors[a], cmp.Compare(a, b))
	})
	for i, kind := range kinds {
		kinds[i] = fmt.Sprintf("%d %s", s.Errors[kind], oneLine(kind))
	}
	return strings.Join(kinds, ", ")
}

func failedText(s trial.Status) string {
	if s.Failed == 0 {
		return "0 errors"
	}
	return fmt.Sprintf("%d errors (%s)", s.Failed, errorsText(s))
}

func seconds(d time.Duration) string { return (d + time.Second/2).Round(time.Second).String() }

func leftText(s trial.Status) string {
	if s.Left == 0 {
		return ""
	}
	return seconds(s.Left) + " left"
}

func amount(reading string, value float64) string {
	return term.Number(value) + " " + metric.UnitOf(reading)
}

func (l load) silenceText() string {
	if l.silence() == 0 {
		return ""
	}
	return "nothing has come for " + l.silence().Truncate(time.Second).String()
}

// rateText is the rate of the last second.
func (l load) rateText() string {
	rates, unit := l.rates()
	if rates == nil {
		return ""
	}
	return term.Number(rates[len(rates)-1]) + " " + unit
}

// telling returns the reading that is nearest to its limit or furthest over it, or with no SLO the first.
func (l load) telling() trial.Reading {
	strain := func(r trial.Reading) float64 {
		if r.Limit == 0 {
			return 0
		}
		return r.Value / r.Limit
	}
	return slices.MaxFunc(l.Recent, func(a, b trial.Reading) int { return cmp.Compare(strain(a), strain(b)) })
}

// summary is a load's figures in one line.
func (l load) summary(screen term.Screen) string {
	var reading string
	if len(l.Recent) > 0 {
		r := l.telling()
		reading = oneLine(r.Name) + " " + amount(r.Name, r.Value)
		if r.Over() {
			reading = screen.Paint(term.Red, reading+" (over "+amount(r.Name, r.Limit)+")")
		}
	}
	inFlight := fmt.Sprintf("%d in flight", l.InFlight)
	pace := cmp.Or(l.silenceText(), l.rateText())
	return join(", ", doneText(l.Status), failedText(l.Status), inFlight, pace, reading, leftText(l.Status))
}

func repeatEnded(s trial.Status) string {
	return fmt.Sprintf("  %d done in %s, %s", s.Done(), s.Elapsed.Round(100*time.Millisecond), failedText(s))
}

var verdictStyles = map[measure.Verdict]term.Style{
	measure.Valid:   term.Green,
	measure.Suspect: term.Yellow,
	measure.Invalid: term.Red,
}

// cellEnded gives the gist of a result.
func cellEnded(screen term.Screen, c *results.Cell) string {
	parts := []string{screen.Paint(verdictStyles[c.Verdict], oneLine(string(c.Verdict)))}
	if c.SLO != nil && c.SLO.Met {
		parts = append(parts, screen.Paint(term.Green, "SLO met"))
	} else if c.SLO != nil {
		parts = append(parts, screen.Paint(term.Red, "SLO missed"))
	}
	if rate := c.Throughput.Requests; rate != nil {
		parts = append(parts, term.Number(*rate)+" req/s")
	}
	if c.TTFT != nil {
		parts = append(parts, "TTFT p50 "+term.Number(c.TTFT.P50)+" ms")
	} else if c.E2E != nil {
		parts = append(parts, "E2E p50 "+term.Number(c.E2E.P50)+" ms")
	}
	if c.Requests.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", c.Requests.Failed))
	}
	for _, incident := range c.Incidents[:min(1, len(c.Incidents))] {
		parts = append(parts, screen.Paint(term.Yellow, "incident: "+oneLine(incident.Kind)))
	}
	return oneLine(c.Name) + ": " + strings.Join(parts, ", ")
}
