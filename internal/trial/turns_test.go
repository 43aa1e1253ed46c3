package trial

import (
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/plan"
)

// schedule writes each round as a word, in which the first trial is A.
func schedule(groups [][]int, rounds int) string {
	var words []string
	for round := range rounds {
		var word []rune
		for _, i := range turns(groups, round) {
			word = append(word, 'A'+rune(i))
		}
		words = append(words, string(word))
	}
	return strings.Join(words, " ")
}

func TestOrderOfTurns(t *testing.T) {
	trial := func(image string, concurrency int) Trial {
		cell := plan.Default()
		cell.Server.Image = image
		cell.Load.Concurrency = concurrency
		return Trial{Cell: cell}
	}
	for want, trials := range map[string][]Trial{
		"AB BA BA AB":         {trial("old", 1), trial("new", 1)},
		"ABC CBA BCA ACB":     {trial("old", 1), trial("old", 2), trial("old", 3)},
		"ACDB BDCA CABD DBAC": {trial("old", 1), trial("old", 8), trial("new", 1), trial("new", 8)},
	} {
		if got := schedule(rivalsOf(trials), 4); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestASteadyDriftCostsEveryCellTheSame(t *testing.T) {
	groups := [][]int{{0, 1, 2}, {3, 4, 5}, {6}}
	places := make([]int, 7)
	for round := range 10 {
		for place, cell := range turns(groups, round) {
			places[cell] += place
		}
		if round%2 == 1 && slices.Min(places) != slices.Max(places) {
			t.Fatalf("after %d rounds, the cells' places add up to %v", round+1, places)
		}
	}
}
