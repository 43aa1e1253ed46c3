package compare

import (
	"testing"

	"github.com/inferbench/inferbench/internal/archive"
	"github.com/inferbench/inferbench/internal/results"
)

// bounded makes a run of one search that has an interval.
func bounded(capacity, high, above float64) archive.Run {
	r := searched(capacity)
	r.Searches[0].Above = &above
	r.Searches[0].Interval = &results.Interval{Low: capacity, High: &high, Confidence: 0.9}
	return r
}

func TestAnUpgradeIsNoLossOfCapacity(t *testing.T) {
	// The server holds 28.4 a second throughout, of which the first release made 33 to 35.
	early := []archive.Run{searched(34), searched(33), searched(35), searched(34)}
	now := bounded(25, 31, 31)
	checkSays(t, "the first night", compared(t, usual, now, early...), Undecided, "the first release")
	checkSays(t, "the second night", compared(t, usual, now, append(early, now)...), Pass, "another release")
	checkSays(t, "a real loss", compared(t, usual, bounded(5, 6, 6), early...), Regression, "capacity worse")
	if c := compared(t, usual, searched(34), now); anyFinding(c) {
		t.Errorf("going back is a gain:\n%s", verdictsAndNotes(c))
	}
}

func TestIntervalsThatShareALoadShowNoChange(t *testing.T) {
	base := bounded(8, 10, 11)
	checkSays(t, "both may be 8", compared(t, usual, bounded(6, 8, 9), base), Undecided, "intervals overlap")
	checkSays(t, "8 is too much", compared(t, usual, bounded(6, 7, 8), base), Regression, "capacity worse")
	base.Searches[0].Interval.Low = 0
	checkSays(t, "8 was never shown", compared(t, usual, bounded(6, 7, 8), base), Undecided, "intervals overlap")
}
