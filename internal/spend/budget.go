package spend

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
)

// A Budget is what a run may spend. Any goroutine may use it.
type Budget struct {
	allowance Allowance
	path      string // of the ledger; empty for none

	mu       sync.Mutex
	ledger   ledger
	held     float64 // for requests in flight
	withheld float64
	err      error // the first failure to write the ledger, after which nothing more is spent
}

// A ledger is a budget as the disk has it. It is written ahead of the spending, so that it holds after kill -9.
type ledger struct {
	Account
	// Ahead is what may be spent, beyond the account, before the ledger is written again.
	Ahead float64 `json:"ahead_usd,omitempty"`
	// Grants are the allowances of other processes, which have not been accounted for.
	Grants map[string]float64 `json:"grants_usd,omitempty"`
	// CapUSD is the cap under which it was written.
	CapUSD float64 `json:"cap_usd,omitempty"`
}

// New returns a budget that is kept only in memory.
func New(a Allowance) *Budget {
	b := &Budget{allowance: a, ledger: ledger{Grants: map[string]float64{}}}
	b.ledger.Excess = a.Excess
	return b
}

// Open returns the budget whose ledger is at that path, with all that earlier processes have spent of it.
// The file is made only once something is spent.
func Open(path string, a Allowance) (*Budget, error) {
	b := New(a)
	b.path = path
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return b, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &b.ledger)
	}
	if err != nil {
		return nil, fmt.Errorf("read what has been spent, in %s: %w", path, err)
	}
	l := &b.ledger
	l.Add(assumed(l.Ahead)) // Its process was killed, and may have spent that too.
	l.Ahead = 0
	l.Capped = l.Capped && a.Limited && a.USD <= l.CapUSD
	if l.Grants == nil {
		l.Grants = map[string]float64{}
	}
	return b, nil
}

// Limited reports whether there is a cap.
func (b *Budget) Limited() bool { return b != nil && b.allowance.Limited }

// Account returns what has been spent. A grant that has not been settled counts in full.
func (b *Budget) Account() Account {
	b.mu.Lock()
	defer b.mu.Unlock()
	account := b.ledger.Account
	account.Add(assumed(b.granted()))
	return account
}

// Withhold keeps a part of the cap for something other than tokens, such as machines.
func (b *Budget) Withhold(usd float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.withheld += usd
}

// Left returns what is neither spent nor held.
func (b *Budget) Left() Allowance {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.left()
}

func (b *Budget) left() Allowance {
	left := Allowance{Limited: b.allowance.Limited, Excess: b.ledger.Excess}
	if left.Limited {
		left.USD = max(0, b.allowance.USD-b.ledger.USD-b.held-b.withheld-b.granted())
	}
	return left
}

func (b *Budget) granted() float64 {
	var sum float64
	for _, usd := range b.ledger.Grants {
		sum += usd
	}
	return sum
}

// Grant sets money aside for another process: what is left, up to most. Until Settle, the same name gives the same
// allowance, even after a restart, since that process may be spending it all the while.
func (b *Budget) Grant(name string, most Allowance) (Allowance, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	grant := b.left()
	if usd, known := b.ledger.Grants[name]; known {
		grant.Limited = true
		grant.USD = usd
		return grant, nil
	}
	if !grant.Limited {
		return grant, nil
	}
	grant.USD = min(grant.USD, most.USD)
	b.ledger.Grants[name] = grant.USD
	return grant, b.save()
}

// Settle ends a grant, of which so much was spent.
func (b *Budget) Settle(name string, spent Account) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.ledger.Grants, name)
	b.ledger.Add(spent)
	return b.save()
}

// Save writes the ledger as it stands, without the margin that is kept while requests are being sent.
// It also returns any earlier failure to write it.
func (b *Budget) Save() error {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ledger.Ahead == 0 && b.ledger.USD == 0 && !b.ledger.Capped {
		return b.err
	}
	b.ledger.Ahead = b.held
	return b.save()
}

// hold sets aside the cost of so many tokens, if the cap allows that.
func (b *Budget) hold(price Price, most Tokens) (usd float64, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	most.Input += b.ledger.Excess.Input
	most.Output += b.ledger.Excess.Output
	usd = max(price.Of(most, 0), price.Of(most, most.Input))
	left := b.left()
	if left.Limited && usd > left.USD {
		b.ledger.Capped = true
		return 0, false
	}
	if b.held+usd > b.ledger.Ahead {
		// A margin keeps the writes few. It is all that a kill can add to what counts as spent.
		margin := max(b.ledger.USD/10, 0.01)
		if left.Limited {
			margin = min(b.allowance.USD/100, left.USD-usd)
		}
		b.ledger.Ahead = b.held + usd + margin
		_ = b.save() // It is kept in b.err.
	}
	if b.err != nil {
		return 0, false
	}
	b.held += usd
	return usd, true
}

// charge ends a hold.
func (b *Budget) charge(held float64, spent Account) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = max(0, b.held-held)
	b.ledger.Add(spent)
	b.ledger.Ahead = max(0, b.ledger.Ahead-spent.USD)
}

// save replaces the ledger in one step. It does not wait for the disk, since a request is waiting for it.
func (b *Budget) save() error {
	if b.path == "" || b.err != nil {
		return b.err
	}
	b.ledger.CapUSD = b.allowance.USD
	text, err := json.Marshal(b.ledger)
	if err == nil {
		err = os.WriteFile(b.path+".partial", append(text, '\n'), 0o666)
	}
	if err == nil {
		err = os.Rename(b.path+".partial", b.path)
	}
	if err != nil {
		b.err = fmt.Errorf("note what is spent: %w", err)
	}
	return b.err
}
