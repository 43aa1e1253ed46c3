package report

import (
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/witness"
)

func TestAMissSaysWhereTheTimeWent(t *testing.T) {
	means := func(queue, prefill float64) *witness.Account {
		return &witness.Account{Queue: witness.Pair{Server: &queue}, Prefill: witness.Pair{Server: &prefill}}
	}
	ofSound := func(c *results.Cell) {
		c.TTFT, c.E2E, c.Quickest, c.Audio = nil, summary(2000), new(200.0), &measure.Audio{}
	}
	// TTFT is 800 ms at p99, and prompts are of one length unless a case says otherwise.
	for want, c := range map[string]struct {
		limit  string
		change func(*results.Cell)
	}{
		"went in a queue, behind other requests": {"ttft_p99", func(c *results.Cell) { c.Quickest = new(40.0) }},
		"in the prefill or the network":          {"ttft_p99", func(c *results.Cell) { c.Quickest = new(700.0) }},
		"does not say whether": {"ttft_p99", func(c *results.Cell) {
			c.Quickest = new(40.0)
			c.Tokens.InputPerRequest = &measure.Summary{Min: 100, Max: 4000}
		}},
		"went in a queue: the server's means": {"ttft_p99", func(c *results.Cell) { c.Account = means(20, 40) }},
		"went in the prefill: the server's":   {"ttft_p99", func(c *results.Cell) { c.Account = means(20, 500) }},
		"before the requests were sent": {"ttft_p99", func(c *results.Cell) {
			c.TTFTFromDue, c.E2EFromDue = summary(2000), summary(3000)
		}},
		"The time went in the decoding.": {"e2e_p99", func(c *results.Cell) { c.E2E = summary(2000) }},
		"ms, so it is 60.0% over.":       {"tpot_p99", func(*results.Cell) {}},

		// The quickest request is a twentieth of the slow ones, so the work alone does not explain them.
		"whether the time went in a queue or in the work": {"rtf_p99", ofSound},
		"in making the first sound":                       {"ttfa_p99", ofSound},
		"more slowly than it plays":                       {"underrun_p99", ofSound},
	} {
		cell := cellAt(1, 2)
		cell.TTFT = summary(400)
		cell.SLO = &measure.SLOResult{Limits: []measure.LimitResult{{Name: c.limit, Limit: 500, Value: new(800.0)}}}
		c.change(&cell)
		if got := WhyMissed(&cell); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAMissedShareHasItsMargin(t *testing.T) {
	cell := cellAt(1, 2)
	cell.SLO = &measure.SLOResult{Limits: []measure.LimitResult{{Name: "accuracy", Limit: 0.7, Value: new(0.55)}}}
	if got := WhyMissed(&cell); len(got) != 1 || !strings.Contains(got[0], "15.0 points off") {
		t.Errorf("got %q", got)
	}
}

func TestAMissWithNoKnownCauseEndsInOneFullStop(t *testing.T) {
	cell := cellAt(1, 2)
	cell.TTFT = nil
	cell.SLO = &measure.SLOResult{Limits: []measure.LimitResult{{Name: "ttft_p99", Limit: 500, Value: new(800.0)}}}
	if got := WhyMissed(&cell); len(got) != 1 || !strings.HasSuffix(got[0], "60.0% over.") {
		t.Errorf("got %q", got)
	}
}

func TestIncidentsAreShownWithTheSlowestRequests(t *testing.T) {
	c := cellAt(1, 2)
	c.Incidents = []measure.Incident{{
		Kind: measure.Stall, StartS: 31, Started: time.Date(2026, 1, 1, 12, 0, 31, 0, time.UTC),
		Message: "nothing came", Telemetry: map[string]float64{"queued": 3, "kv_cache_percent": 99.2},
	}}
	c.Slowest = []measure.SlowRequest{{Index: 7, SentS: 30.9, E2E: 1900, RequestID: "chatcmpl-1"}}
	got := tableOf(runOf(c))
	for _, want := range []string{
		"c1: stall at 31.0 s (12:00:31 UTC): nothing came. At the time: Queued 3, KV cache use 99%.", "chatcmpl-1",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s\nlacks %s", got, want)
		}
	}
}
