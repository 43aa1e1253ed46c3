package measure

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/record"
)

// A Verdict says whether a cell's figures can be trusted.
type Verdict string

// The verdicts, from best to worst.
const (
	Valid   Verdict = "valid"
	Suspect Verdict = "suspect"
	Invalid Verdict = "invalid"
)

// Worse returns the worse of two verdicts.
func (v Verdict) Worse(w Verdict) Verdict {
	order := []Verdict{Valid, Suspect, Invalid}
	return order[max(0, slices.Index(order, v), slices.Index(order, w))]
}

// A Warning qualifies a cell's figures. Its code is stable, and its message gives the evidence.
type Warning struct {
	Code    string  `json:"code"`
	Verdict Verdict `json:"verdict"` // the best that the cell can be with it
	Message string  `json:"message"`
	Fix     string  `json:"fix"`
}

// A case under judgement collects its warnings. docs/verdicts.md tabulates the thresholds.
type judgement struct {
	*tally
	Figures
	warnings []Warning
}

func judge(t *tally, f Figures) (Verdict, []Warning) {
	j := &judgement{tally: t, Figures: f, warnings: []Warning{}}
	j.checkCompletion()
	j.checkFailures()
	j.checkLoad()
	if f.Requests.OK > 0 {
		j.checkClient()
		j.checkLengths()
		j.checkCache()
		j.checkBuffering()
		j.checkSamples()
		if t.spec.Load.Offline {
			j.warn("includes_http", Valid, "An engine called in its own process would be a little faster.", "this offline throughput is a server's, so it includes HTTP and tokenizing")
		}
	}
	verdict := Valid
	for _, w := range j.warnings {
		verdict = verdict.Worse(w.Verdict)
	}
	return verdict, j.warnings
}

func (j *judgement) warn(code string, verdict Verdict, fix, format string, args ...any) {
	j.warnings = append(j.warnings, Warning{code, verdict, fmt.Sprintf(format, args...), fix})
}

func (j *judgement) common(count int) bool { return count*20 > j.Requests.OK }

func (j *judgement) checkCompletion() {
	switch {
	case j.outcome.Interrupted:
		verdict := Suspect
		if j.Requests.OK == 0 {
			verdict = Invalid
		}
		j.warn("interrupted", verdict, "Run the cell to its end.",
			"interrupted after %d requests; %d more were cut off, so slow requests are under-represented and throughput is rough", j.Requests.OK+j.Requests.Failed, j.Requests.Cancelled)
	case j.outcome.Stopped != "" && j.Requests.OK == 0: // the failures say it all
	case j.outcome.Stopped != "":
		j.warn("stopped_early", Invalid, "See the failures, and the server's log.", "stopped early: %s", j.outcome.Stopped)
	case j.Requests.Sent == 0:
		j.warn("few_samples", Invalid, "Raise --duration or --requests.", "no request was measured")
	}
}

func (j *judgement) checkFailures() {
	if j.Requests.Failed == 0 {
		if j.Requests.OK == 0 && j.refusal.Kind != "" {
			j.warn("requests_failed", Invalid, j.refusal.Fix(), "the warm-up failed with %s: %s", j.refusal.Kind, j.refusal.Message)
		}
		return
	}
	var kinds []string
	for _, e := range j.commonestFailures() {
		kinds = append(kinds, fmt.Sprintf("%d %s (%s)", e.Count, e.Kind, e.Message))
		if e.Class() == record.ClientLimit {
			j.warn("client_limit", Invalid, e.Fix(), "the client, not the server, ran out of file descriptors or ports for %d requests", e.Count)
		}
	}
	verdict, ended := Suspect, j.Requests.OK+j.Requests.Failed
	if j.Requests.Failed*20 > ended {
		verdict = Invalid
	}
	j.warn("requests_failed", verdict, j.commonestFailures()[0].Fix(), "%d of %d requests failed: %s", j.Requests.Failed, ended, strings.Join(kinds, "; "))
}

func (j *judgement) checkLoad() {
	offered, sent := j.Load.OfferedRate, j.Load.SentRate
	if offered == nil {
		return
	}
	if l := j.spec.Load; l.Rate > 0 && math.Abs(*offered/l.Rate-1) > 0.1 {
		j.warn("rate_differs", Valid, "Raise --requests or --duration, or pass --arrival even.", "by chance, these random arrivals offered %.3g requests a second, not %v", *offered, l.Rate)
	}
	if sent = cmp.Or(sent, new(0.0)); *sent < 0.95**offered && (j.spans.sent-j.spans.due > 0.1 || j.Requests.Unsent > 0) {
		fix := "The client could not keep up: give it more CPU."
		if j.spec.Load.Concurrency > 0 {
			fix = "Lower --rate, or raise its cap, --concurrency. Latency from the due time includes the wait."
		}
		j.warn("rate_not_reached", Suspect, fix, "sent %.4g requests a second of the %.4g offered; %d were never sent", *sent, *offered, j.Requests.Unsent)
	}
	if g := j.spans.growth; g != (growth{}) {
		j.warn("queue_growing", Suspect, "The rate is beyond the server's capacity, so latency depends on how long the cell ran: lower --rate.",
			"the wait for the first output kept growing, from %.0f ms in the first quarter to %.0f ms in the last", g.first*1e3, g.last*1e3)
	}
}

func (j *judgement) checkClient() {
	const fix = "Give the client cores of its own, or lower the load."
	e, lag := j.evidence, j.Client.SendLag
	blurs := func(count, of int64) bool { return count >= 10 && count*100 > of && !j.allAtOnce() }
	switch {
	case blurs(e.late, e.gaps):
		j.warn("client_lag", Suspect, fix, "the client read too late to tell %d of %d chunks from the one before", e.late, j.chunks)
	case blurs(int64(e.lateFirst), int64(j.Requests.OK)): // few among the chunks, but TTFT rests on them
		j.warn("client_lag", Suspect, fix, "the client read too late to tell the first chunk from the second in %d of %d replies, so TTFT may be too high", e.lateFirst, j.Requests.OK)
	// A read has the stamp of its newest chunk, so one that ends a stall just after a chunk does not look late.
	case blurs(e.shared, e.gaps) && j.outcome.Stalled > 0.1:
		j.warn("client_lag", Suspect, fix, "%d of %d chunks were read with the one before, and the client woke over 5 ms late %.0f%% of the time", e.shared, j.chunks, 100*j.outcome.Stalled)
	case j.userClock() && j.outcome.Stalled > 0.2:
		j.warn("client_lag", Suspect, fix, "there are no kernel stamps here, and the client woke over 5 ms late %.0f%% of the time", 100*j.outcome.Stalled)
	case j.spec.Load.Paced && lag.P90 > max(5, j.E2E.P50/100):
		j.warn("client_lag", Suspect, fix, "the client sent a tenth of the requests %.1f ms or more after they were due", lag.P90)
	case !j.spec.Load.OpenLoop && lag.Mean > max(0.2, j.E2E.Mean/20):
		j.warn("client_lag", Suspect, fix, "slots stood empty for %.1f ms between requests that took %.1f ms", lag.Mean, j.E2E.Mean)
	}
}

func (j *judgement) checkLengths() {
	verdict := Suspect
	report := func(l lengths, code, what, fix string) {
		if j.common(l.count) {
			j.warn(code, verdict, fix, "%d of %d %s: %d tokens on average, where %d were asked for", l.count, j.Requests.OK, what, l.got/l.count, l.asked/l.count)
		}
	}
	e := j.evidence
	report(e.wrongInput, "prompt_length", "prompts had another length at the server",
		"Name the model's own tokenizer with --tokenizer, and check that the prompts fit the server's context.")
	report(e.tooLong, "output_length", "replies ran past their limit",
		"The server ignores the field that carries the limit: name its own with --length-field.")
	fix := "The server ignores ignore_eos, or its context is full. To accept natural lengths, pass --ignore-eos=false."
	if !j.spec.Protocol.IgnoresEOS {
		verdict, fix = Valid, "This protocol cannot ask for the whole length, so compare only runs whose replies are about as long."
	}
	report(e.tooShort, "output_length", "replies stopped early", fix)
	const noUsage = "the server gave no token counts for %d of %d replies, so they are "
	if e.estimated > e.tokenized {
		j.warn("tokens_estimated", Suspect, "Name the model's tokenizer with --tokenizer, or have the server send usage.", noUsage+"estimated from the text", e.estimated, j.Requests.OK)
	} else if e.estimated > 0 {
		j.warn("tokens_estimated", Valid, "For exact counts, have the server send usage.", noUsage+"the tokenizer's counts of the text", e.estimated, j.Requests.OK)
	}
}

func (j *judgement) checkCache() {
	switch salt := j.spec.Workload.FixedSalt; {
	case j.common(j.evidence.cacheHits):
		j.warn("cache_hits", Suspect, "Leave --salt unset, or restart the server with an empty cache.",
			"the server's cache served part of %d of %d prompts that were meant to be cold", j.evidence.cacheHits, j.Requests.OK)
	case j.evidence.overShared*10 > j.input:
		j.warn("cache_hits", Suspect, "Leave --salt unset, or restart the server with an empty cache.",
			"the server's cache served %d of %d prompt tokens beyond those that the workload shared", j.evidence.overShared, j.input)
	case j.spec.Workload.UnsaltedText && !j.spec.Workload.Images && j.cached == nil:
		j.warn("cache_unknown", Suspect, "Leave --salt-text on.", "these prompts may have been sent before, and the server does not say what its cache served")
	case salt != "" && j.cached == nil && !j.spec.Workload.RawBody:
		verdict := Valid
		if j.spec.Workload.SaltOff {
			verdict = Suspect
		}
		j.warn("cache_unknown", verdict, "Leave --salt unset.",
			"with --salt %s these prompts may have been sent before, and the server does not say what its cache served", salt)
	}
}

func (j *judgement) checkBuffering() {
	const fix = "Turn off response buffering in any proxy on the way (nginx: proxy_buffering off), or measure the server directly."
	if n := j.evidence.unseen; j.common(n) {
		j.warn("output_unseen", Suspect, "Check that --api names the server's protocol. A model that hides its reasoning needs more --output-tokens.",
			"%d of %d replies counted tokens but streamed no output, so they have no TTFT", n, j.Requests.OK)
	}
	switch e := j.evidence; {
	case j.allAtOnce():
		j.warn("buffered", Suspect, fix, "%d of %d replies arrived in one piece, so TTFT is the whole reply's time, and TPOT and ITL are unknown", e.atOnce, j.Requests.OK)
	case (e.instantGaps-e.late)*2 > e.gaps:
		j.warn("buffered", Suspect, fix, "%d of %d chunks came within 0.1 ms of the one before, so ITL shows bursts and not the pace of tokens", e.instantGaps, j.chunks)
	}
}

// checkSamples notes a percentile with no sample beyond it. That weakens the verdict only where an SLO rests on it.
func (j *judgement) checkSamples() {
	needs := func(p float64) int64 { return int64(math.Round(100 / (100 - p))) }
	const fix = "Raise --requests or --duration."
	for _, limit := range j.spec.SLO.limits() {
		if n := j.distribution(j.judged(limit)).count; n == 0 {
			j.warn("few_samples", Suspect, "Limit a metric that this cell has.", "the SLO limits %s, which has no samples", limit.Name)
			return
		} else if !limit.Mean && limit.Percentile < 100 && n < needs(limit.Percentile) {
			j.warn("few_samples", Suspect, fix, "the SLO's %s needs %d samples, and has %d", limit.Name, needs(limit.Percentile), n)
			return
		}
	}
	if n := int64(j.Requests.OK); n < needs(99) {
		j.warn("few_samples", Valid, fix, "p99 needs %d requests; with %d it is little more than the slowest", needs(99), n)
	}
}
