package report

import (
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/spend"
)

// Spent says what a run has spent on tokens. It is empty where they had no price.
func Spent(r *results.Results) string {
	s := r.Run.Spend
	if s == nil {
		return ""
	}
	text := "Spent " + spend.Dollars(s.USD) + " on tokens"
	if s.MaxUSD > 0 {
		text += ", under a cap of " + spend.Dollars(s.MaxUSD)
	}
	if s.AssumedUSD > 0 {
		text += ". Of that, " + spend.Dollars(s.AssumedUSD) + " is the most that requests with no count can have cost"
	}
	return text + "."
}
