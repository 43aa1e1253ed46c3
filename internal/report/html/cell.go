package html

import (
	"fmt"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/shell"
	"github.com/inferbench/inferbench/internal/term"
)

// A cell is a row of the table, and what opens from it.
type cell struct {
	// Key names the cell in a link.
	Key  string `json:"key"`
	Name string `json:"name"`
	// Params are the values of the page's varying parameters.
	Params    []string            `json:"params,omitzero"`
	Values    map[string]float64  `json:"values"`
	Estimated bool                `json:"estimated,omitzero"`
	Best      bool                `json:"best,omitzero"`
	Verdict   measure.Verdict     `json:"verdict"`
	SLO       *measure.SLOResult  `json:"slo,omitzero"`
	Warnings  []measure.Warning   `json:"warnings,omitempty"`
	Errors    []measure.ErrorKind `json:"errors,omitempty"`
	// Why has a line for each limit that it missed.
	Why       []string   `json:"why,omitempty"`
	Incidents []incident `json:"incidents,omitempty"`
	Facts     []fact     `json:"facts"`
	Command   string     `json:"command,omitempty"`
	FromRun   string     `json:"from_run,omitempty"`
	// Times has a row for each time that the server gave: its title, our mean and the server's.
	Times      [][3]string          `json:"times,omitempty"`
	Breakdowns []breakdown          `json:"breakdowns,omitempty"`
	Quality    [][2]string          `json:"quality,omitempty"`
	Replies    []report.SampleReply `json:"replies,omitempty"`
	detail
}

func newCell(c *results.Cell, varying []string, figures []figure) cell {
	shown := cell{
		Key:        c.MatchID(),
		Name:       c.Name,
		Values:     map[string]float64{},
		Estimated:  c.Tokens.Estimated,
		Verdict:    c.Verdict,
		SLO:        c.SLO,
		Warnings:   c.Warnings,
		Errors:     c.Errors,
		Why:        report.WhyMissed(c),
		Incidents:  incidentsOf(c),
		Facts:      facts(c),
		FromRun:    c.FromRun,
		Times:      serverTimes(c),
		Breakdowns: breakdownsOf(c),
		detail:     readDetail(c.Dir),
	}
	shown.addQuality(c)
	for _, name := range varying {
		shown.Params = append(shown.Params, report.ParamText(c, name))
	}
	for _, f := range figures {
		if v := f.of(c); v != nil {
			shown.Values[f.Name] = *v
		}
	}
	if len(c.Flags) > 0 {
		shown.Command = "inferbench run " + shell.Args(c.Flags...)
	}
	return shown
}

func serverTimes(c *results.Cell) [][3]string {
	text := func(ms *float64) string {
		if ms == nil {
			return "–"
		}
		return term.Number(*ms)
	}
	var rows [][3]string
	for _, t := range c.Account.Times() {
		if t.Ours != nil || t.Server != nil {
			rows = append(rows, [3]string{t.Title, text(t.Ours), text(t.Server)})
		}
	}
	return rows
}

func facts(c *results.Cell) []fact {
	var all []fact
	add := func(name, value string) {
		if value != "" {
			all = append(all, fact{name, value})
		}
	}
	add("From the earlier run", c.FromRun)
	add("Host", c.Host)
	add("Price", price(c))
	if n := c.Cost.TargetMachines; n != nil {
		machines := fmt.Sprint(*n)
		if c.Cost.LowerBound {
			machines = "at least " + machines + ", since this cell shows no arrival rate that holds"
		}
		add("Machines for "+plan.Format(c.Cost.TargetRate)+" req/s", machines)
	}
	add("Requests", requestCounts(c.Requests))
	if c.DurationS != nil {
		add("Measured for", term.Number(*c.DurationS)+" s")
	}
	if len(c.Repeats) > 1 {
		add("Repeats", fmt.Sprint(len(c.Repeats), ", pooled"))
	}
	if n := c.Tokens.PerChunk; n != nil && *n > 1.1 {
		add("Tokens a chunk", term.Number(*n)+", so ITL is the time between chunks")
	}
	if s := c.Speculation(); s != nil {
		add("Draft tokens accepted", fmt.Sprintf("%.0f of %.0f (%.0f%%)", s.Accepted, s.Proposed, 100*s.Rate))
		if s.Length != nil {
			add("Acceptance length", term.Number(*s.Length)+" tokens a step")
		}
	}
	add("Server version", c.Server.Version)
	add("Server command", shell.Args(c.Server.Command...))
	return all
}

// requestCounts leaves out the counts that are 0.
func requestCounts(r measure.Requests) string {
	count := func(n int, what string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprint(n, " ", what)
	}
	return joinKnown(", ",
		count(r.OK, "succeeded"),
		count(r.Failed, "failed"),
		count(r.Cancelled, "cancelled"),
		count(r.Unsent, "not sent"),
	)
}

func price(c *results.Cell) string {
	p := c.Cost.Price
	text := amounts(p)
	if p.Source != "" {
		text += " (" + p.Origin() + ")"
	}
	for _, class := range c.Classes {
		if own, ok := c.Cost.ClassPrices[class.Name]; ok {
			text += "; class " + class.Name + ": " + amounts(own)
		}
	}
	return text
}

func amounts(p cost.Price) string {
	switch {
	case p.PerHour > 0:
		return dollars(p.PerHour) + " an hour"
	case p.CachedInput > 0:
		return fmt.Sprintf("%s in, %s cached and %s out, per million tokens",
			dollars(p.Input), dollars(p.CachedInput), dollars(p.Output))
	case p.Input > 0 || p.Output > 0:
		return fmt.Sprintf("%s in and %s out, per million tokens", dollars(p.Input), dollars(p.Output))
	}
	return "unknown"
}

// dollars writes cents, and more digits where a price has them.
func dollars(usd float64) string {
	cents := fmt.Sprintf("%.2f", usd)
	full := plan.Format(term.Round(usd, 6))
	if len(full) > len(cents) {
		return "$" + full
	}
	return "$" + cents
}
