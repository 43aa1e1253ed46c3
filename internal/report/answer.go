package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

// An Answer names the best cell of one workload. Cells that do different work are not compared.
type Answer struct {
	Workload string // what tells it from the run's other workloads; empty if there is only one
	Sentence string
	Best     *results.Cell // nil where there is none
	// Caveats are whatever undermines the sentence.
	Caveats []string
}

// String is the sentence, after the workload that it is about.
func (a Answer) String() string {
	if a.Workload == "" {
		return a.Sentence
	}
	return "For " + a.Workload + ": " + a.Sentence
}

func (a *Answer) addCaveat(format string, args ...any) {
	a.Caveats = append(a.Caveats, fmt.Sprintf(format, args...))
}

// Workload returns the part of a cell's parameters that says what it sends.
func Workload(p plan.Params) plan.Params {
	w := maps.Clone(p)
	maps.DeleteFunc(w, func(name string, _ any) bool {
		k := plan.Lookup(name)
		return k == nil || k.Section != "workload"
	})
	return w
}

// Answers returns one for each workload.
func Answers(r *results.Results) []Answer {
	var workloads []plan.Params
	groups := map[string][]*results.Cell{}
	for i := range r.Cells {
		c := &r.Cells[i]
		if isIntermediateProbe(r, c) {
			continue
		}
		w := Workload(c.Params)
		id := w.ID()
		if groups[id] == nil {
			workloads = append(workloads, w)
		}
		groups[id] = append(groups[id], c)
	}

	var answers []Answer
	for _, w := range workloads {
		a := answerOf(groups[w.ID()])
		if len(workloads) > 1 {
			a.Workload = w.Describe(plan.Varying(workloads))
		}
		if !r.Run.Complete {
			a.addCaveat("The run was cut short, so a better cell may be missing.")
		}
		answers = append(answers, a)
	}
	return answers
}

// isIntermediateProbe reports whether the cell is a search's probe, other than the one that confirmed its capacity.
func isIntermediateProbe(r *results.Results, c *results.Cell) bool {
	return c.IsProbe() && !slices.ContainsFunc(r.Searches, func(s results.Search) bool { return s.Cell == c.ID })
}

// answerOf takes the cells of one workload.
func answerOf(cells []*results.Cell) Answer {
	var a Answer
	usable := filter(cells, func(c *results.Cell) bool {
		return c.Verdict != measure.Invalid && c.Throughput.Requests != nil
	})
	if n := len(cells) - len(usable); n > 0 {
		a.addCaveat("%d of %d cells are invalid, and were left out.", n, len(cells))
	}
	withOutput := filter(usable, func(c *results.Cell) bool { return !c.LacksOutput() })
	if n := len(usable) - len(withOutput); n > 0 {
		a.addCaveat("%d of %d cells had replies with no output, and were left out.", n, len(cells))
	}
	usable = withOutput
	if len(usable) == 0 {
		a.Sentence = "No cell has figures that can be used."
		return a
	}

	candidates := usable
	condition := ""
	if slices.ContainsFunc(cells, func(c *results.Cell) bool { return c.SLO != nil }) {
		candidates = filter(usable, func(c *results.Cell) bool { return c.SLO != nil && c.SLO.Met })
		condition = " that meets the SLO"
	}
	if len(candidates) == 0 {
		a.Sentence = "No cell meets the SLO."
		return a
	}

	by := rankingFor(candidates)
	superlative := "fastest"
	a.Best = slices.MinFunc(candidates, by.faster)
	priced := filter(candidates, func(c *results.Cell) bool { return by.dollars(c) != nil })
	if len(priced) > 0 {
		superlative = "cheapest"
		a.Best = slices.MinFunc(priced, by.cheaper)
		if n := len(candidates) - len(priced); n > 0 {
			a.addCaveat("%d other cells have an unknown price, and may be cheaper.", n)
		}
	}
	a.Sentence = fmt.Sprintf("The %s cell%s is %s: %s.%s",
		superlative, condition, a.Best.Name, by.describe(a.Best), targetSentence(a.Best))
	a.addCaveatsOfBest(candidates)
	return a
}

func (a *Answer) addCaveatsOfBest(candidates []*results.Cell) {
	unlike := filter(candidates, func(c *results.Cell) bool { return unlikeLengths(c, a.Best) })
	if n := len(unlike); n > 0 {
		a.addCaveat("%d other cells had prompts or replies of quite another length, so they did other work.", n)
	}
	if a.Best.FromRun != "" {
		a.addCaveat("That cell's figures are%s.", fromRunText(a.Best.FromRun))
	}
	for _, w := range a.Best.Warnings {
		if w.Verdict != measure.Valid {
			a.addCaveat("That cell is %s (%s): %s.", w.Verdict, w.Code, strings.TrimSuffix(w.Message, "."))
		}
	}
}

// A ranking orders cells by their speed or their cost, in tokens or in requests.
type ranking struct {
	speed               func(*results.Cell) float64
	dollars             func(*results.Cell) *float64 // nil where the price is unknown
	speedUnit, costUnit string
}

var (
	tokenRanking = ranking{
		speed:     func(c *results.Cell) float64 { return *c.Throughput.Output },
		dollars:   func(c *results.Cell) *float64 { return c.Cost.MillionOutput },
		speedUnit: "output tokens a second",
		costUnit:  "per million output tokens",
	}
	requestRanking = ranking{
		speed:     func(c *results.Cell) float64 { return *c.Throughput.Requests },
		dollars:   func(c *results.Cell) *float64 { return c.Cost.Thousand },
		speedUnit: "requests a second",
		costUnit:  "per 1,000 requests",
	}
)

// rankingFor goes by tokens if every cell has them, since they are the fairer measure where replies differ in length.
func rankingFor(cells []*results.Cell) ranking {
	for _, c := range cells {
		if c.Throughput.Output == nil || *c.Throughput.Output <= 0 {
			return requestRanking
		}
	}
	return tokenRanking
}

func (r ranking) faster(a, b *results.Cell) int { return cmp.Compare(r.speed(b), r.speed(a)) }

// cheaper takes priced cells, and breaks a tie by their speed.
func (r ranking) cheaper(a, b *results.Cell) int {
	return cmp.Or(cmp.Compare(*r.dollars(a), *r.dollars(b)), r.faster(a, b))
}

func (r ranking) describe(c *results.Cell) string {
	speed := term.Number(r.speed(c)) + " " + r.speedUnit
	usd := r.dollars(c)
	if usd == nil {
		return speed
	}
	return fmt.Sprintf("$%s %s, at %s", term.Number(*usd), r.costUnit, speed)
}

// unlikeLengths reports whether one cell's mean prompt or reply is over 1.5 times as long as the other's.
func unlikeLengths(a, b *results.Cell) bool {
	apart := func(ofA, ofB measure.Count) bool {
		ratio := float64(ofA) * float64(b.Requests.OK) / float64(ofB) / float64(a.Requests.OK)
		return min(ofA, ofB) > 0 && (ratio > 1.5 || ratio < 1/1.5)
	}
	return apart(a.Tokens.Input, b.Tokens.Input) || apart(a.Tokens.Output, b.Tokens.Output)
}

// targetSentence says what the target rate would take. It starts with a space, or is empty.
func targetSentence(c *results.Cell) string {
	var needs []string
	if n := c.Cost.TargetMachines; n != nil {
		noun := "machines"
		if *n == 1 {
			noun = "machine"
		}
		needs = append(needs, fmt.Sprintf("%d %s", *n, noun))
	}
	if usd := c.Cost.TargetPerHour; usd != nil {
		needs = append(needs, fmt.Sprintf("$%.2f an hour", *usd))
	}
	if needs == nil {
		return ""
	}
	rate := plan.Format(c.Cost.TargetRate)
	return fmt.Sprintf(" %s requests a second would take %s.", rate, strings.Join(needs, " and "))
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}
