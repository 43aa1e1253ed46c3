package report

import (
	"slices"

	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/witness"
)

const accountHeading = "The server's own mean times beside ours, in ms, warm-up included."

// outsideNote explains the one column that is neither side's own figure.
const outsideNote = " Outside is the part of our TTFT spent in the network and the front end."

// accountTable returns the table of the servers' own times and its heading, or no columns where none gave any.
func accountTable(cells []results.Cell, varying []string) (heading string, columns []term.Column) {
	t := cellTable{cells: cells}
	t.addParams(varying)
	params := len(t.columns)
	for i, time := range new(witness.Account).Times() {
		t.add(term.Column{Title: time.Title, Unit: "ours"}, func(c *results.Cell) term.Text {
			return optionalNumber(c.Account.Times()[i].Ours)
		})
		t.add(term.Column{Title: time.Title, Unit: "server"}, func(c *results.Cell) term.Text {
			return optionalNumber(c.Account.Times()[i].Server)
		})
	}
	if len(t.columns) == params {
		return "", nil
	}
	heading = accountHeading
	if slices.ContainsFunc(cells, func(c results.Cell) bool { return c.Account != nil && c.Account.Outside != nil }) {
		heading += outsideNote
	}
	return heading, t.columns
}

func optionalNumber(v *float64) term.Text {
	if v == nil {
		return term.Text{}
	}
	return term.Text{Value: term.Number(*v)}
}

func acceptancePercent(c *results.Cell) *float64 {
	if s := c.Speculation(); s != nil {
		return new(100 * s.Rate)
	}
	return nil
}
