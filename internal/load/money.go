package load

import (
	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/spend"
)

// settle charges the request that has just ended. Where the server has not said what it did, it may have done it all.
func (w *worker) settle(hold spend.Hold, rec *record.Record) {
	usage := w.reply.usage
	counted := usage.Input != api.Unknown && (usage.Output > 0 || !w.traits.Generates)
	switch {
	case rec.Error == "" && counted:
		hold.Settle(spend.Tokens{Input: usage.Input, Output: max(0, usage.Output)}, usage.Cached)
	case turnedAway(rec):
		hold.Release()
	default:
		hold.Forfeit()
	}
}

// turnedAway reports whether a request failed before a model can have worked on it.
func turnedAway(rec *record.Record) bool {
	const unavailable, overloaded, timedOut = 503, 529, 408 // Anthropic has a status of its own for overload.
	refused := rec.Status/100 == 4 && rec.Status != timedOut
	return cannotConnect(rec.Class()) || refused || rec.Status == unavailable || rec.Status == overloaded
}
