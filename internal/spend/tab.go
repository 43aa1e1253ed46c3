package spend

import (
	"cmp"
	"sync"
)

// A Tab charges one piece of work, such as a repeat, to a budget. Any goroutine may use it.
// A nil Tab allows everything and counts nothing.
type Tab struct {
	budget *Budget
	price  Price

	mu      sync.Mutex
	account Account
}

// Tab returns a new tab, or nil if there is no budget or no price.
func (b *Budget) Tab(price Price) *Tab {
	if b == nil || price == (Price{}) {
		return nil
	}
	return &Tab{budget: b, price: price}
}

// Account returns what has been charged to the tab.
func (t *Tab) Account() Account {
	if t == nil {
		return Account{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.account
}

// A Hold is the money that is set aside for one request. It must end in one of Settle, Release and Forfeit.
type Hold struct {
	tab   *Tab
	price Price
	most  Tokens
	usd   float64
}

// Hold sets aside the most that a request can cost. If it reports false, the request must not be sent. It then refuses
// all others too: to go on with only the small ones would be to measure another workload.
func (t *Tab) Hold(most Tokens) (Hold, bool) { return t.HoldAt(Price{}, most) }

// HoldAt is Hold for a request that has a price of its own. The zero Price stands for the tab's.
func (t *Tab) HoldAt(price Price, most Tokens) (Hold, bool) {
	if t == nil {
		return Hold{}, true
	}
	price = cmp.Or(price, t.price)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.account.Capped {
		return Hold{}, false
	}
	usd, ok := t.budget.hold(price, most)
	if !ok {
		t.account.Capped = true
		return Hold{}, false
	}
	return Hold{tab: t, price: price, most: most, usd: usd}, true
}

// Settle charges the tokens that the server counted, of whose input its cache served so many. It returns their cost.
func (h Hold) Settle(used Tokens, cached int) float64 {
	excess := Tokens{Input: used.Input - h.most.Input, Output: used.Output - h.most.Output}
	return h.end(Account{USD: h.price.Of(used, cached), Excess: excess})
}

// Release charges nothing, for a request that the server never worked on.
func (h Hold) Release() { h.end(Account{}) }

// Forfeit charges all that was held, for a request whose cost is not known, and returns that.
func (h Hold) Forfeit() float64 { return h.end(assumed(h.usd)) }

func (h Hold) end(spent Account) float64 {
	if h.tab == nil {
		return 0
	}
	h.tab.budget.charge(h.usd, spent)
	h.tab.mu.Lock()
	defer h.tab.mu.Unlock()
	h.tab.account.Add(spent)
	return spent.USD
}
