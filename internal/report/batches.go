package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
)

var (
	itemRanking  = ranking{func(c *results.Cell) float64 { return *c.Throughput.Items }, "items a second"}
	soundRanking = ranking{func(c *results.Cell) float64 { return *c.Throughput.Audio }, "seconds of audio a second"}
)

// mediaRanking goes by items or by sound, and reports whether every cell has the one that it goes by.
func mediaRanking(cells []*results.Cell) (ranking, bool) {
	if !slices.ContainsFunc(cells, func(c *results.Cell) bool { return c.Throughput.Items == nil }) {
		return itemRanking, true
	}
	// The work of a chat with sound is its replies.
	other := func(c *results.Cell) bool { return c.Throughput.Audio == nil || c.Params["api"] == "chat" }
	return soundRanking, !slices.ContainsFunc(cells, other)
}

// batchAnswers name the best cell among workloads that differ only in the size of their batches.
// A request is not the same work in each, so they go by the item.
func batchAnswers(r *results.Results, workloads []plan.Params) []Answer {
	const size = "batch_size"
	varying := plan.Varying(workloads)
	if !slices.Contains(varying, size) {
		return nil
	}
	varying = filter(varying, func(name string) bool { return name != size })

	var names []string
	groups := map[string][]*results.Cell{}
	for i := range r.Cells {
		c := &r.Cells[i]
		usable := c.Verdict != measure.Invalid && c.Throughput.Items != nil && !isIntermediateProbe(r, c)
		if !usable || c.SLO != nil && !c.SLO.Met {
			continue
		}
		name := "all batch sizes"
		if len(varying) > 0 {
			name += " at " + Workload(c.Params).Describe(varying)
		}
		if groups[name] == nil {
			names = append(names, name)
		}
		groups[name] = append(groups[name], c)
	}
	var answers []Answer
	for _, name := range names {
		a := bestBatch(groups[name])
		a.Workload = name
		answers = append(answers, a)
	}
	return answers
}

// bestBatch goes by cost if every cell has one.
func bestBatch(cells []*results.Cell) Answer {
	best := slices.MinFunc(cells, itemRanking.faster)
	superlative, price := "fastest", ""
	if !slices.ContainsFunc(cells, func(c *results.Cell) bool { return c.Cost.MillionItems == nil }) {
		best = slices.MinFunc(cells, func(a, b *results.Cell) int {
			return cmp.Or(cmp.Compare(*a.Cost.MillionItems, *b.Cost.MillionItems), itemRanking.faster(a, b))
		})
		superlative = "cheapest"
		price = fmt.Sprintf("$%s per million items, at ", term.Number(*best.Cost.MillionItems))
	}
	condition := ""
	if best.SLO != nil {
		condition = " that meets the SLO"
	}
	a := Answer{Best: best}
	a.Sentence = fmt.Sprintf("The %s cell%s is %s: %s%s items a second.",
		superlative, condition, best.Name, price, term.Number(*best.Throughput.Items))
	a.addCaveatsOfBest(nil)
	return a
}
