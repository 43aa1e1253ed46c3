package load

import (
	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/spend"
)

// Settle charges a call that has ended, and returns its cost. Where the server has not said what it did, it may have
// done it all. The counts of a reply that failed are not believed, since they may be only those of its start.
func Settle(hold spend.Hold, traits Traits, usage api.Usage, failure *Failure) float64 {
	counted := usage.Input > 0 && (usage.Output > 0 || !traits.Generates)
	switch {
	case failure == nil && counted:
		return hold.Settle(spend.Tokens{Input: usage.Input, Output: max(0, usage.Output)}, usage.Cached)
	case failure != nil && failure.TurnedAway:
		hold.Release()
		return 0
	}
	return hold.Forfeit()
}
