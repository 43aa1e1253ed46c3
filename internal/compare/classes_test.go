package compare

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/measure"
)

func TestARegressionOfOneClassFailsItsMix(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	mix := func(slowdownOfFew float64) archive.Run {
		run := simulate(rng, 1, 5, 0.005, 1)
		cell := &run.Cells[0]
		add := func(name string, slowdown float64) {
			for i, figures := range simulate(rng, 1, 5, 0.005, slowdown).Cells[0].Repeats {
				class := measure.Class{Name: name, Verdict: measure.Valid, Figures: figures}
				cell.Repeats[i].Classes = append(cell.Repeats[i].Classes, class)
			}
		}
		add("many", 1)
		add("few", slowdownOfFew)
		cell.Figures = cell.Repeats[0]
		return run
	}
	c := compared(t, usual, mix(1.3), mix(1))
	got := string(c.Outcome)
	for _, cell := range c.Cells {
		got += fmt.Sprintf(" %s:%s", cell.Class, cell.Outcome)
	}
	if got != "regression :pass many:pass few:regression" {
		t.Errorf("the outcomes are %s", got)
	}
}
