package compare

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAnotherMethodIsNoted(t *testing.T) {
	for _, c := range []struct {
		base, next int
		noted      bool
	}{
		{0, 2, true},
		{1, 2, true},
		{0, 1, false},
		{2, 2, false},
	} {
		base := simulate(rand.New(rand.NewPCG(1, 2)), 1, 5, 0.001, 1)
		next := simulate(rand.New(rand.NewPCG(3, 4)), 1, 5, 0.001, 1)
		base.Cells[0].Method = c.base
		next.Cells[0].Method = c.next
		cell := compared(t, usual, next, base).Cells[0]
		noted := strings.Contains(strings.Join(cell.Notes, "\n"), "by method 1 and then by method 2")
		if noted != c.noted || cell.Outcome != Pass {
			t.Errorf("methods %d and %d: %s with %q", c.base, c.next, cell.Outcome, cell.Notes)
		}
	}
}
