package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/measure"
)

func TestSessionTable(t *testing.T) {
	c := cellAt(1, 2)
	c.Sessions = &measure.Sessions{Started: 12, Completed: 11, MeanRequests: 4.5, Duration: summary(400)}
	_, after, _ := strings.Cut(tableOf(runOf(c)), "\n\n")
	checkText(t, after, `
Sessions
started  completed  requests  duration  duration
                        mean    p50 ms    p99 ms
     12         11      4.50       400       800
`)
}

func TestALongSessionShowsSomeOfItsTurns(t *testing.T) {
	var turns []measure.Turn
	for turn := 1; turn <= measure.LastTurn; turn++ {
		turns = append(turns, measure.Turn{Turn: turn})
	}
	var names []string
	for _, turn := range shownTurns(turns) {
		names = append(names, turnName(turn))
	}
	checkText(t, fmt.Sprint(names), "[1 2 11 21 31 41 51 60 70 80 90 100+]")
}
