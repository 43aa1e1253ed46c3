package fleet

import (
	"context"
	"fmt"

	"github.com/inferbench/inferbench/internal/cost"
)

// A Priced host can ask its cloud what it costs.
type Priced interface {
	// Price returns what an hour costs now, and the most dollars that one can come to cost.
	// Either may be known where the other is not.
	Price(context.Context) (now cost.Price, most float64, err error)
}

// askPrice asks the cloud for the price of a task that was given none. A run does not need one.
func (t *Task) askPrice(ctx context.Context) {
	if host, ok := t.Host.(Priced); ok && t.PerHour == 0 {
		t.Asked, t.PerHour, t.priceErr = host.Price(ctx)
		t.Plan.USDPerHour = t.Asked.PerHour
	}
}

// priceNote says what came of asking for the price, on a line of its own.
func (t *Task) priceNote() string {
	switch {
	case t.priceErr != nil:
		return fmt.Sprintf("\n    Its price could not be had: %v", t.priceErr)
	case t.Asked.PerHour == 0:
		return ""
	}
	return fmt.Sprintf("\n    It now costs $%.4g an hour, by %s", t.Asked.PerHour, t.Asked.Origin())
}
