// Package spend keeps what is paid by the token under a cap. Whoever is about to send a request first holds the most
// that it can cost, and settles when it has ended:
//
//	tab := budget.Tab(price)
//	hold, ok := tab.Hold(spend.Tokens{Input: len(body), Output: limit})
//	if !ok {
//		return // the cap is reached
//	}
//	...
//	hold.Settle(spend.Tokens{Input: usage.Input, Output: usage.Output}, 0) // or Release, or Forfeit
package spend

import (
	"cmp"
	"fmt"
	"math"
)

// A Price is in dollars for a million tokens. The zero Price is that of a server that is not paid by the token.
type Price struct {
	Input, Output float64
	// Cached is for the input that the server's cache served. Where it is 0, that costs the same as other input.
	Cached float64
}

// Tokens are those of one request.
type Tokens struct {
	Input  int `json:"input"`
	Output int `json:"output"`
}

// Of returns the cost of a request, of whose input the cache served so many tokens.
func (p Price) Of(t Tokens, cached int) float64 {
	cached = min(max(cached, 0), t.Input)
	input := float64(t.Input-cached)*p.Input + float64(cached)*cmp.Or(p.Cached, p.Input)
	return (input + float64(t.Output)*p.Output) / 1e6
}

// An Account is what has been spent.
type Account struct {
	USD float64 `json:"usd"`
	// AssumedUSD is the part of it that no reply accounted for, and that was therefore counted at its limit.
	AssumedUSD float64 `json:"assumed_usd,omitempty"`
	// Excess is the most that a server has counted beyond a request's limits, as for a system prompt of its own.
	// Later requests are held at so much more.
	Excess Tokens `json:"excess_tokens,omitzero"`
	// Capped says that a request was not sent, because it could have passed the cap.
	Capped bool `json:"capped,omitempty"`
}

// Add joins another account to this one.
func (a *Account) Add(other Account) {
	a.USD += other.USD
	a.AssumedUSD += other.AssumedUSD
	a.Excess.Input = max(a.Excess.Input, other.Excess.Input)
	a.Excess.Output = max(a.Excess.Output, other.Excess.Output)
	a.Capped = a.Capped || other.Capped
}

func assumed(usd float64) Account { return Account{USD: usd, AssumedUSD: usd} }

// An Allowance is what one process may spend. The zero Allowance has no cap.
type Allowance struct {
	Limited bool    `json:"limited"`
	USD     float64 `json:"usd"`
	// Excess is what is already known of the servers, as in an Account.
	Excess Tokens `json:"excess_tokens,omitzero"`
}

// Cap returns the allowance of so many dollars.
func Cap(usd float64) Allowance { return Allowance{Limited: true, USD: max(0, usd)} }

// Split returns one of so many equal parts.
func (a Allowance) Split(parts int) Allowance {
	a.USD /= float64(max(1, parts))
	return a
}

// After returns what is left of the allowance once so much has been spent.
func (a Allowance) After(spent Account) Allowance {
	spent.Add(Account{Excess: a.Excess})
	return Allowance{Limited: a.Limited, USD: max(0, a.USD-spent.USD), Excess: spent.Excess}
}

// Forfeit returns the account of a process that was lost, and may have spent all of its allowance.
func (a Allowance) Forfeit() Account { return assumed(a.USD) }

// Dollars writes an amount in cents, or with two digits where it is below ten of them.
func Dollars(usd float64) string {
	decimals := 2
	if usd > 0 {
		decimals = min(max(2, 1-int(math.Floor(math.Log10(usd)))), 8)
	}
	return fmt.Sprintf("$%.*f", decimals, usd)
}
