package spend

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

var dollarAToken = Price{Input: 1e6, Output: 1e6}

func open(t *testing.T, path string, a Allowance) *Budget {
	t.Helper()
	b, err := Open(path, a)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// A provider bills each request as it takes it, whatever then becomes of the sender.
type provider struct {
	rng    *rand.Rand
	billed float64
}

// use sends and ends requests in a random order, and may leave some in flight.
func (p *provider) use(b *Budget) {
	type flight struct {
		Hold
		used Tokens
	}
	tab := b.Tab(dollarAToken)
	var flying []flight
	for range p.rng.IntN(40) {
		if len(flying) > 0 && p.rng.IntN(2) == 0 {
			f := flying[0]
			flying = flying[1:]
			if p.rng.IntN(5) == 0 {
				f.Forfeit()
			} else {
				f.Settle(f.used, 0)
			}
			continue
		}
		most := Tokens{Input: 1 + p.rng.IntN(9), Output: 1 + p.rng.IntN(9)}
		if hold, ok := tab.Hold(most); ok {
			used := Tokens{Input: most.Input - p.rng.IntN(2), Output: most.Output - p.rng.IntN(2)}
			p.billed += dollarAToken.Of(used, 0)
			flying = append(flying, flight{hold, used})
		}
	}
}

func TestTheBillNeverPassesTheCapThroughKillsAndGrants(t *testing.T) {
	var reached int
	for seed := range uint64(100) {
		p := provider{rng: rand.New(rand.NewPCG(seed, 0))}
		path := filepath.Join(t.TempDir(), "ledger")
		limit := Cap(float64(20 + p.rng.IntN(600)))
		for range 5 { // Each process is killed: none saves its ledger at its end.
			b := open(t, path, limit)
			if counted := b.Account().USD; counted < p.billed-1e-9 {
				t.Fatalf("seed %d: the ledger has $%g of $%g", seed, counted, p.billed)
			}
			name := fmt.Sprint(p.rng.Int())
			grant, err := b.Grant(name, b.Left().Split(3))
			if err != nil {
				t.Fatal(err)
			}
			shard := New(grant)
			p.use(shard)
			p.use(b)
			if shard.held == 0 {
				if err := b.Settle(name, shard.Account()); err != nil {
					t.Fatal(err)
				}
			}
		}
		if p.billed > limit.USD {
			t.Errorf("seed %d: $%g were billed under a cap of $%g", seed, p.billed, limit.USD)
		}
		if p.billed > limit.USD/2 {
			reached++
		}
	}
	if reached < 30 {
		t.Errorf("only %d of 100 runs spent half of their cap", reached)
	}
}

func TestASavedLedgerIsExactAndRemembersItsCap(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger")
	b := open(t, path, Cap(30))
	tab := b.Tab(Price{Input: 1e6, Cached: 1e5, Output: 2e6})
	hold, _ := tab.Hold(Tokens{Input: 10, Output: 5})
	if _, ok := tab.Hold(Tokens{Input: 11}); ok {
		t.Error("a request in flight was not counted at its limit")
	}
	hold.Settle(Tokens{Input: 10, Output: 1}, 5)
	if err := b.Save(); err != nil {
		t.Fatal(err)
	}
	if got := open(t, path, Cap(30)).Account(); got != tab.Account() || math.Abs(got.USD-7.5) > 1e-9 || !got.Capped {
		t.Errorf("got %+v", got)
	}
	if open(t, path, Cap(31)).Account().Capped {
		t.Error("a higher cap counts as reached")
	}
}

func TestWhatAServerAddsIsHeldToo(t *testing.T) {
	tab := New(Cap(100)).Tab(dollarAToken)
	hold, _ := tab.Hold(Tokens{Input: 10})
	hold.Settle(Tokens{Input: 60}, 0)
	if _, ok := tab.Hold(Tokens{Input: 10}); ok {
		t.Error("a request that costs $60 may be sent with $40 left")
	}
}

func TestNothingIsSpentWithoutALedger(t *testing.T) {
	dir := t.TempDir()
	b := open(t, filepath.Join(dir, "gone", "ledger"), Cap(100))
	if _, ok := b.Tab(dollarAToken).Hold(Tokens{Input: 1}); ok || b.Save() == nil {
		t.Error("a ledger that cannot be written went unnoticed")
	}
	damaged := filepath.Join(dir, "damaged")
	if err := os.WriteFile(damaged, []byte(`{"usd":`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(damaged, Cap(1)); err == nil {
		t.Error("a damaged ledger counts as an empty one")
	}
}
