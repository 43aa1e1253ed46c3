package html

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/report"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
)

// A page is all that the scripts are given. assets/page.js describes it to them.
type page struct {
	Title string `json:"title"`
	// Byline says when and with what the last run was measured.
	Byline    string `json:"byline"`
	Simulated string `json:"simulated,omitempty"`
	// SLOs state each set of limits that cells were held against.
	SLOs     []string `json:"slos,omitzero"`
	Answers  []answer `json:"answers,omitzero"`
	Searches []string `json:"searches,omitzero"`
	// Falls say where quality falls as the load rises.
	Falls []string `json:"falls,omitzero"`
	// Varying names the parameters that tell the cells apart, and Shared gives the rest.
	Varying []string `json:"varying,omitzero"`
	// Swept are those of them that say what is sent.
	Swept     []string   `json:"swept,omitzero"`
	Shared    []fact     `json:"shared,omitzero"`
	Hosts     []fact     `json:"hosts,omitzero"`
	Figures   []figure   `json:"figures,omitzero"`
	Cells     []cell     `json:"cells,omitzero"`
	Workloads []workload `json:"workloads,omitzero"`
	// Breakdowns have the classes, stages and sessions of all the cells.
	Breakdowns []breakdown `json:"breakdowns,omitzero"`
	Tunings    []tuning    `json:"tunings,omitzero"`
	History    *history    `json:"history,omitzero"`
	// Latencies and Statistics are the rows and the columns of a cell's table of latencies.
	Latencies  []fact   `json:"latencies"`
	Statistics []string `json:"statistics"`
}

// A fact is a name and its value.
type fact [2]string

type answer struct {
	Workload string   `json:"workload"`
	Sentence string   `json:"sentence"`
	Details  []string `json:"details,omitzero"`
	Caveats  []string `json:"caveats,omitzero"`
	Command  string   `json:"command,omitzero"`
	Plan     string   `json:"plan,omitzero"`
	// Best is an index into the page's cells.
	Best *int `json:"best,omitzero"`
}

const timeFormat = "2006-01-02 15:04 UTC"

func newPage(runs []archive.Run) *page {
	r := report.Present(runs)
	p := &page{
		Title:      cmp.Or(r.Run.Name, "Benchmark report"),
		Byline:     byline(r.Run, len(runs)),
		Simulated:  simulated(runs),
		SLOs:       report.SLOs(r.Cells),
		Figures:    figuresOf(r.Cells),
		Falls:      report.QualityFalls(r),
		History:    newHistory(runs),
		Latencies:  latencyTitles(),
		Statistics: statisticNames(),
	}
	p.addParams(r.Cells)
	p.addCells(r.Cells)
	for _, table := range report.RunBreakdowns(r.Cells, p.Varying) {
		p.Breakdowns = append(p.Breakdowns, newBreakdown(table.Title, table.Columns))
	}
	if r.Tuning != nil {
		p.addTuning(r)
	} else {
		p.addAnswers(r)
	}
	for _, h := range r.Run.Hosts {
		p.Hosts = append(p.Hosts, fact{h.Name, cmp.Or(hardware(h), "unknown hardware")})
	}
	p.Workloads = workloads(r, p)
	return p
}

func (p *page) addParams(cells []results.Cell) {
	p.Varying = report.VaryingParams(cells)
	for _, name := range p.Varying {
		if len(report.Workload(plan.Params{name: nil})) > 0 {
			p.Swept = append(p.Swept, name)
		}
	}
	if len(cells) == 0 {
		return
	}
	first := cells[0].Params
	for _, name := range first.Names() {
		if !slices.Contains(p.Varying, name) {
			p.Shared = append(p.Shared, fact{name, first.Text(name)})
		}
	}
}

func (p *page) addCells(cells []results.Cell) {
	seen := map[string]int{}
	for i := range cells {
		c := &cells[i]
		shown := newCell(c, p.Varying, p.Figures)
		// Another tool's file may measure the same thing twice, and each needs a key of its own.
		seen[shown.Key]++
		if seen[shown.Key] > 1 {
			shown.Key += fmt.Sprint("-", seen[shown.Key])
		}
		p.Cells = append(p.Cells, shown)
	}
	fitTimelines(p.Cells)
}

func (p *page) addAnswers(r *results.Results) {
	index := map[*results.Cell]int{}
	for i := range r.Cells {
		index[&r.Cells[i]] = i
	}
	for _, a := range report.Answers(r) {
		shown := answer{Workload: a.Workload, Sentence: a.Sentence, Caveats: a.Caveats, Command: a.Command}
		if a.Best != nil {
			shown.Best = new(index[a.Best])
			p.Cells[*shown.Best].Best = !a.Alone
		}
		p.Answers = append(p.Answers, shown)
	}
	p.Searches = append(p.Searches, report.SearchAnswers(r)...)
}

// plain is what a browser without scripts shows.
func (p *page) plain() string {
	lines := append([]string{p.Simulated}, p.SLOs...)
	for _, a := range p.Answers {
		lines = append(lines, a.Workload, a.Sentence)
		lines = slices.Concat(lines, a.Details, a.Caveats)
		lines = append(lines, a.Command, a.Plan)
	}
	lines = slices.Concat(lines, p.Searches, p.Falls)
	return joinKnown("\n", lines...)
}

func byline(run results.Run, runs int) string {
	var started, version, count, spent string
	if run.Spend != nil {
		spent = spend.Dollars(run.Spend.USD) + " spent on tokens"
	}
	if !run.Started.IsZero() {
		started = run.Started.UTC().Format(timeFormat)
	}
	if run.Version != "" && run.Plan != "" {
		version = "inferbench " + run.Version
	}
	if runs > 1 {
		count = fmt.Sprintf("the latest of %d runs", runs)
	}
	return joinKnown(" · ", run.Label, started, count, version, spent)
}

// simulated says which of the runs' figures are not real, if any.
func simulated(runs []archive.Run) string {
	usesSim := func(c results.Cell) bool { return c.Simulated() }
	var anySimulated, anyReal, priced bool
	for _, r := range runs {
		// A simulated run that names no simulated engine, such as the demo, was given the URLs of some.
		allSimulated := r.Run.Simulated && !slices.ContainsFunc(r.Cells, usesSim)
		for _, c := range r.Cells {
			if allSimulated || usesSim(c) {
				anySimulated = true
				priced = priced || c.Cost.Thousand != nil
			} else {
				anyReal = true
			}
		}
	}
	if !anySimulated {
		return ""
	}
	text := "These figures come from a simulated engine, and say nothing of real hardware."
	if anyReal {
		text = "Some of these cells come from a simulated engine, and say nothing of real hardware."
	}
	if priced {
		text += " Their prices are made up."
	}
	return text
}

// hardware describes what a host's speed depends on.
func hardware(h results.Host) string {
	var parts, names []string
	count := map[string]int{}
	for _, gpu := range h.GPUs {
		count[gpu.Name]++
		if count[gpu.Name] == 1 {
			names = append(names, gpu.Name)
		}
	}
	for _, name := range names {
		parts = append(parts, fmt.Sprintf("%d × %s", count[name], name))
	}
	parts = append(parts, h.CPU)
	if h.CPUs > 0 {
		parts = append(parts, fmt.Sprint(h.CPUs, " CPUs"))
	}
	return joinKnown(", ", parts...)
}

// joinKnown leaves out the parts that are empty.
func joinKnown(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}
