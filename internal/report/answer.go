package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/cost"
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
	// Alone says that Best is its workload's only cell, so that it beat none.
	Alone bool
	// Caveats are whatever undermines the sentence.
	Caveats []string
	// Command would settle what the target rate takes. The last caveat leads up to it.
	Command string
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

// Answers returns one for each workload, and then one for each sweep of batch sizes.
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
		a := answerOf(groups[w.ID()], r, len(workloads) > 1)
		if len(workloads) > 1 {
			a.Workload = w.Describe(plan.Varying(workloads))
		}
		answers = append(answers, a)
	}
	return append(answers, batchAnswers(r, workloads)...)
}

// isIntermediateProbe reports whether the cell is a search's probe, other than the one that confirmed its capacity.
func isIntermediateProbe(r *results.Results, c *results.Cell) bool {
	return c.IsProbe() && !slices.ContainsFunc(r.Searches, func(s results.Search) bool { return s.Cell == c.ID })
}

// answerOf takes the cells of one workload, which may be one of several.
func answerOf(cells []*results.Cell, r *results.Results, several bool) Answer {
	a := Answer{Alone: several && len(cells) == 1}
	candidates := a.chooseBest(cells)
	if !r.Run.Complete {
		a.addCaveat("The run was cut short, so a better cell may be missing.")
	}
	a.addCaveatsOfCapacities(candidates, r.Searches)
	a.addSizing(candidates)
	return a
}

// chooseBest returns the cells that it chose from.
func (a *Answer) chooseBest(cells []*results.Cell) []*results.Cell {
	usable := filter(cells, func(c *results.Cell) bool {
		return c.Verdict != measure.Invalid && c.Throughput.Requests != nil
	})
	if n := len(cells) - len(usable); n > 0 {
		a.addCaveat("%d of %s invalid, and left out.", n, cellsAre(n, len(cells)))
	}
	withOutput := filter(usable, func(c *results.Cell) bool { return !c.LacksOutput() })
	if n := len(usable) - len(withOutput); n > 0 {
		a.addCaveat("%d of %d cells had replies with no output, and were left out.", n, len(cells))
	}
	usable = a.withoutGarbled(withOutput, len(cells))
	if len(usable) == 0 {
		a.Sentence = "No cell has figures that can be used."
		return nil
	}

	candidates := usable
	condition := ""
	if slices.ContainsFunc(cells, func(c *results.Cell) bool { return c.SLO != nil }) {
		candidates = filter(usable, func(c *results.Cell) bool { return c.SLO != nil && c.SLO.Met })
		condition = " that meets the SLO"
	}
	if len(candidates) == 0 {
		a.Sentence = "No cell meets the SLO." + nearestMiss(usable)
		return nil
	}

	by := rankingFor(candidates)
	superlative := "fastest"
	a.Best = slices.MinFunc(candidates, by.faster)
	priced := filter(candidates, func(c *results.Cell) bool { return c.Cost.Ranked() != nil })
	if len(priced) > 0 {
		superlative = "cheapest"
		a.Best = slices.MinFunc(priced, by.cheaper)
		if n := len(candidates) - len(priced); n > 0 {
			a.addCaveat("%s an unknown price, and may be cheaper.", counted(n, "other cell has", "other cells have"))
		}
	}
	if a.Alone {
		superlative = "only" // Beside the other workloads' answers, "fastest" would read as the run's.
	}
	a.Sentence = fmt.Sprintf("The %s cell%s is %s: %s.", superlative, condition, a.Best.Name, by.describe(a.Best))
	a.addCaveatsOfBest(candidates)
	return candidates
}

// counted puts a number before the words that agree with it.
func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

// cellsAre ends "some of all" with the verb that agrees with some.
func cellsAre(some, all int) string {
	if some == 1 {
		return counted(all, "cell", "cells") + " is"
	}
	return counted(all, "cell", "cells") + " are"
}

func (a *Answer) addCaveatsOfBest(candidates []*results.Cell) {
	unlike := filter(candidates, func(c *results.Cell) bool { return unlikeLengths(c, a.Best) })
	if n := len(unlike); n > 0 {
		a.addCaveat("%s had prompts or replies of quite another length, and so did other work.",
			counted(n, "other cell", "other cells"))
	}
	uncounted := filter(candidates, lacksCachedCount)
	if n := len(uncounted); n > 0 {
		a.addCaveat("In %s the server did not say what its cache served, so all input has the full price.",
			counted(n, "cell", "cells"))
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

// A ranking orders cells by their speed, in tokens or in requests, or by their cost.
type ranking struct {
	speed     func(*results.Cell) float64
	speedUnit string
}

var (
	tokenRanking   = ranking{func(c *results.Cell) float64 { return *c.Throughput.Output }, "output tokens a second"}
	requestRanking = ranking{func(c *results.Cell) float64 { return *c.Throughput.Requests }, "requests a second"}
)

// rankingFor goes by tokens if every cell has them, the fairer measure of speed where replies differ in length.
func rankingFor(cells []*results.Cell) ranking {
	if by, ok := mediaRanking(cells); ok {
		return by
	}
	for _, c := range cells {
		if c.Throughput.Output == nil || *c.Throughput.Output <= 0 {
			return requestRanking
		}
	}
	return tokenRanking
}

func (r ranking) faster(a, b *results.Cell) int { return cmp.Compare(r.speed(b), r.speed(a)) }

// cheaper takes priced cells, and breaks a tie by their speed. It goes by the request, since longer replies to the
// same prompts lower the cost of a token while they raise the bill.
func (r ranking) cheaper(a, b *results.Cell) int {
	return cmp.Or(cmp.Compare(*a.Cost.Ranked(), *b.Cost.Ranked()), r.faster(a, b))
}

func (r ranking) describe(c *results.Cell) string {
	speed := term.Number(r.speed(c)) + " " + r.speedUnit
	usd := c.Cost.Ranked()
	if usd == nil {
		return speed
	}
	if c.Cost.Capacity > 0 {
		speed = "its capacity of " + term.Number(c.Cost.Capacity) + " requests a second"
	}
	return fmt.Sprintf("$%s per 1,000 requests, at %s", term.Number(*usd), speed)
}

// unlikeLengths reports whether one cell's mean prompt or reply is over 1.5 times as long as the other's.
func unlikeLengths(a, b *results.Cell) bool {
	apart := func(ofA, ofB measure.Count) bool {
		ratio := float64(ofA) * float64(b.Requests.OK) / float64(ofB) / float64(a.Requests.OK)
		return min(ofA, ofB) > 0 && (ratio > 1.5 || ratio < 1/1.5)
	}
	return apart(a.Tokens.Input, b.Tokens.Input) || apart(a.Tokens.Output, b.Tokens.Output)
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}

// lacksCachedCount reports whether the cell, or a class of it, has a price for cached input and no count of that.
func lacksCachedCount(c *results.Cell) bool {
	lacks := func(p cost.Price, t measure.Tokens) bool { return p.ByToken() && p.CachedInput > 0 && t.Cached == nil }
	if c.Cost.ClassPrices == nil {
		return lacks(c.Cost.Price, c.Tokens)
	}
	return slices.ContainsFunc(c.Classes, func(class measure.Class) bool {
		return lacks(c.Cost.PriceOf(class.Name), class.Tokens)
	})
}
