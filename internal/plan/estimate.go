package plan

import (
	"cmp"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/spend"
)

// Generates reports whether the cell's replies have output tokens.
func (c Cell) Generates() bool { return api.Lookup(c.Server.API).Generates }

// RequestUSD estimates what the tokens of one request cost, if the plan alone gives its lengths.
// It takes each reply to reach its limit, and no prompt to be cached.
func (c Cell) RequestUSD() (usd float64, known bool) {
	if c.Mix != nil {
		return c.mixRequestUSD()
	}
	w := c.Workload
	agents := !w.SystemTokens.IsZero() || !w.ToolResultTokens.IsZero() || w.Tools.Max > 0 || w.FanOut.Max > 0
	media := w.Images != "" || w.Audio != "" || api.Lookup(c.Server.API).Speaks
	if w.InputTokens.IsZero() || media || agents || c.TokenPrice == (spend.Price{}) {
		return 0, false
	}
	input, output := w.InputTokens.mean(), w.OutputTokens.mean()
	history := float64(w.Turns.Typical()-1) / 2 * (input + output) // The mean turn carries half of the others.
	options := api.Options{LengthField: c.Server.LengthField, Extra: w.ExtraBody}
	tokens := spend.Tokens{
		Input:  max(1, w.BatchSize) * (w.QueryTokens + w.PrefixTokens + int(input+history)),
		Output: api.Lookup(c.Server.API).MostOutput(options, api.Request{MaxTokens: int(output)}),
	}
	return c.TokenPrice.Of(tokens, 0), true
}

func (c Cell) mixRequestUSD() (usd float64, known bool) {
	for _, class := range c.Classes() {
		class.TokenPrice = cmp.Or(c.ClassPrices[class.Class], c.TokenPrice)
		each, known := class.RequestUSD()
		if !known {
			return 0, false
		}
		usd += each * class.Share * float64(class.Workload.Turns.Typical())
	}
	return usd / c.meanTurns(), true
}

// meanTurns returns how many requests an arrival brings.
func (c Cell) meanTurns() float64 {
	if c.Mix == nil {
		return float64(c.Workload.Turns.Typical())
	}
	var turns float64
	for _, class := range c.Classes() {
		turns += class.Share * float64(class.Workload.Turns.Typical())
	}
	return turns
}

func (l Length) mean() float64 {
	if l.SD > 0 {
		return l.Mean
	}
	return float64(l.Min+l.Max) / 2
}

// AllRequests returns about how many requests the cell sends, with its warm-ups and repeats, if that does not depend
// on the server's speed.
func (c Cell) AllRequests() (requests float64, known bool) {
	l := c.Load
	perSecond := float64(l.Rate) * c.meanTurns()
	measured, warmup := float64(l.Requests), float64(l.Warm().Requests)
	if l.Level() {
		byTime := perSecond * l.Duration.Seconds()
		if byTime > 0 && (measured == 0 || byTime < measured) {
			measured = byTime
		}
		warmup += perSecond * l.Warm().Duration.Seconds()
	}
	known = measured > 0 && l.Search == "" && (l.Level() || l.Warm().Duration == 0)
	return (measured + warmup) * float64(c.Repeat), known
}
