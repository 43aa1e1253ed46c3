package witness

import (
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
)

// cancelledTokens are of the requests that were cancelled on purpose: what they asked for, and had been sent.
type cancelledTokens struct{ asked, received float64 }

func (c *cancelledTokens) add(r *record.Record) {
	if r.OnPurpose {
		c.merge(cancelledTokens{float64(r.AskedOutput), float64(r.Output)})
	}
}

func (c *cancelledTokens) merge(other cancelledTokens) {
	c.asked += other.asked
	c.received += other.received
}

// checkCancelled notes a server that goes on generating for clients that have hung up.
func (j *judge) checkCancelled() {
	output, c := j.account.Output, j.heard.cancelled
	if !output.complete() || j.heard.estimated || c.asked == 0 || c.received > c.asked/2 {
		return
	}
	// Only what the cancelled requests can account for is laid to them.
	unseen := *output.Server - *output.Ours - j.heard.ok
	if unseen > 0.75*c.asked && unseen <= c.asked+j.probes() {
		j.warn("cancel_ignored", measure.Valid,
			"Check that the server, and any proxy before it, ends a request when its client hangs up.",
			"the server seems to have finished the cancelled requests: it made %.0f tokens beyond our replies, "+
				"where they had asked for %.0f and received about %.0f", unseen, c.asked, c.received)
	}
}
