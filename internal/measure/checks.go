package measure

import (
	"fmt"
	"math"
	"strings"

	"github.com/inferbench/inferbench/internal/record"
)

// A judge collects the warnings of one cell. docs/verdicts.md tabulates the thresholds.
type judge struct {
	*tally
	Figures
	warnings []Warning
}

func warningsOf(t *tally, f Figures) []Warning {
	j := &judge{tally: t, Figures: f, warnings: []Warning{}}
	j.checkCompletion()
	j.checkCap()
	j.checkFailures()
	j.checkThrottling()
	j.checkAdjustments()
	j.checkResent()
	j.checkCancelled()
	j.checkLoad()
	if f.Requests.OK > 0 {
		j.checkClient()
		j.checkLengths()
		j.checkTokenCounts()
		j.checkCache()
		j.checkUnseenOutput()
		j.checkFiltering()
		j.checkBuffering()
		j.checkQuality()
		j.checkSound()
		j.checkSamples()
		j.checkOffline()
		j.checkSessions()
	}
	return j.warnings
}

func (j *judge) warn(code string, verdict Verdict, fix, format string, args ...any) {
	j.warnings = append(j.warnings, Warning{
		Code:    code,
		Verdict: verdict,
		Message: fmt.Sprintf(format, args...),
		Fix:     fix,
	})
}

// often reports whether a count is over 5% of the successful requests.
func (j *judge) often(count int) bool { return count*20 > j.Requests.OK }

func (j *judge) checkCompletion() {
	switch {
	case j.outcome.Interrupted:
		verdict := Suspect
		if j.Requests.OK == 0 {
			verdict = Invalid
		}
		j.warn("interrupted", verdict, "Run the cell to its end.",
			"interrupted after %d requests; %d more were cut off, "+
				"so slow requests are under-represented and throughput is rough",
			j.Requests.OK+j.Requests.Failed, j.Requests.Cancelled-j.Requests.OnPurpose)
	case j.outcome.Stopped != "" && j.Requests.OK == 0:
		// The warning about the failures says all that there is to say.
	case j.outcome.Stopped != "":
		j.warn("stopped_early", Invalid, "See the failures, and the server's log.",
			"stopped early: %s", j.outcome.Stopped)
	case j.Requests.Sent == 0 && !j.outcome.Spent.Capped:
		j.warn("few_samples", Invalid, "Raise --duration or --requests.", "no request was measured")
	}
}

// checkCancelled looks for a bias: of the requests that are chosen, a delay cancels the slow and keeps the quick.
func (j *judge) checkCancelled() {
	const code = "cancelled_on_purpose"
	cancelled, quick, ok := j.Requests.OnPurpose, j.outranCancel, j.Requests.OK
	// The successes have too few slow requests by the share of them that was chosen.
	skewed := quick*5 > ok && cancelled*100 > cancelled+quick
	switch {
	case cancelled == 0:
	case ok == 0:
		j.warn(code, Suspect, "Lower --cancel-rate, or raise --cancel-after.",
			"%d of %d requests were cancelled as planned, and none is left to give a figure",
			cancelled, j.Requests.Sent)
	case skewed:
		j.warn(code, Suspect, "Lower --cancel-rate, or make --cancel-after shorter than any reply.",
			"latencies are too low: of the requests chosen to be cancelled, the %d slowest were, "+
				"and the other %d are among the %d that count", cancelled, quick, ok)
	default:
		j.warn(code, Valid, "Compare throughput only with runs that cancel as many, as late.",
			"%d of %d requests were cancelled as planned, and the figures cover the others", cancelled, j.Requests.Sent)
	}
}

func (j *judge) checkFailures() {
	if j.Requests.Failed == 0 {
		if j.Requests.OK == 0 && j.warmupFailure.Kind != "" {
			j.warn("requests_failed", Invalid, j.warmupFailure.Fix(),
				"the warm-up failed with %s: %s%s", j.warmupFailure.Kind, j.warmupFailure.Message, j.postedTo())
		}
		return
	}
	failures := j.commonestFailures()
	var kinds []string
	for _, f := range failures {
		kinds = append(kinds, fmt.Sprintf("%d %s (%s)", f.Count, f.Kind, f.Message))
		switch {
		case f.Kind == record.Unsigned:
			j.warn("client_limit", Invalid, f.Fix(), "the client had no credentials to sign %d requests", f.Count)
		case f.Class() == record.ClientLimit:
			j.warn("client_limit", Invalid, f.Fix(),
				"the client, not the server, ran out of file descriptors or ports for %d requests", f.Count)
		}
	}
	ended := j.Requests.OK + j.Requests.Failed
	verdict := Suspect
	if j.Requests.Failed*20 > ended {
		verdict = Invalid
	}
	j.warn("requests_failed", verdict, failures[0].Fix(),
		"%d of %d requests failed: %s%s", j.Requests.Failed, ended, strings.Join(kinds, "; "), j.postedTo())
}

func (j *judge) checkLoad() {
	if j.Load.OfferedRate == nil {
		return
	}
	offered := *j.Load.OfferedRate
	asked := j.spec.Load.Rate
	if asked > 0 && math.Abs(offered/asked-1) > 0.1 {
		j.warn("rate_differs", Valid, "Raise --requests or --duration, or pass --arrival even.",
			"by chance, these random arrivals offered %.3g %s a second, not %v", offered, j.arrivals(), asked)
	}
	j.checkSentRate(offered)
	growth := j.spans.growth
	if growth.grew() {
		j.warn("queue_growing", Suspect,
			"The rate is beyond the server's capacity, so latency depends on how long the cell ran: lower --rate.",
			"the wait for the first output kept growing, from %.0f ms in the first quarter to %.0f ms in the last",
			growth.first*1e3, growth.last*1e3)
	}
}

func (j *judge) checkSentRate(offered float64) {
	var sent float64
	if j.Load.SentRate != nil {
		sent = *j.Load.SentRate
	}
	tooSlow := sent < 0.95*offered
	fellBehind := j.spans.sent-j.spans.due > 0.1 || j.Requests.Unsent > 0
	if !tooSlow || !fellBehind {
		return
	}
	fix := "The client could not keep up: give it more CPU."
	if j.spec.Load.Concurrency > 0 {
		fix = "Lower --rate, or raise its cap, --concurrency. Latency from the due time includes the wait."
	}
	j.warn("rate_not_reached", Suspect, fix,
		"sent %.4g %s a second of the %.4g offered; %d were never sent", sent, j.arrivals(), offered, j.Requests.Unsent)
}

// arrivals names what a rate counts.
func (j *judge) arrivals() string {
	if j.Sessions != nil {
		return "conversations"
	}
	return "requests"
}

func (j *judge) checkLengths() {
	e := j.evidence
	j.checkPromptLengths()
	j.warnOfLengths(e.tooLong, "output_length", Suspect, "replies ran past their limit",
		"The server ignores the field that carries the limit: name its own with --length-field.")

	verdict := Suspect
	fix := "The server ignores ignore_eos, or its context is full. To accept natural lengths, pass --ignore-eos=false."
	if !j.spec.Protocol.IgnoresEOS {
		verdict = Valid
		fix = "This protocol cannot ask for the whole length, so compare only runs whose replies are about as long."
	}
	j.warnOfLengths(e.tooShort, "output_length", verdict, "replies stopped early", fix)
}

func (j *judge) warnOfLengths(l wrongLengths, code string, verdict Verdict, what, fix string) {
	if j.often(l.count) {
		j.warn(code, verdict, fix, "%d of %d %s: %d tokens on average, where %d were asked for",
			l.count, j.Requests.OK, what, l.got/l.count, l.asked/l.count)
	}
}

func (j *judge) checkCache() {
	const unknown = "these prompts may have been sent before, and the server does not say what its cache served"
	fixHits := "Leave --salt unset, or restart the server with an empty cache."
	if j.spec.Workload.Graded {
		fixHits = "Graded prompts have no salt: send each row once, or have the server report its cached tokens."
	}
	e := &j.evidence.prompts
	workload := j.spec.Workload
	hits := e.coldHits(workload)
	excess, overhead := e.beyondSharing()
	unreported := j.cached == nil
	switch {
	case j.often(hits):
		j.warn("cache_hits", Suspect, fixHits,
			"the server's cache served part of %d of %d prompts that were meant to be cold", hits, j.Requests.OK)
	case excess*10 > j.input-overhead:
		j.warn("cache_hits", Suspect, fixHits,
			"the server's cache served %d of %d prompt tokens beyond those that the workload shared",
			excess, j.input)
	case unreported && workload.Graded:
		if c := &j.quality.cacheable; j.often(c.total - c.rows) {
			j.warn("cache_unknown", Suspect, fixHits,
				"%d requests repeated an earlier one, and the server does not say what its cache served",
				c.total-c.rows)
		} else if c.total > 0 {
			j.warn("cache_unknown", Valid, fixHits, unknown)
		}
	case unreported && workload.UnsaltedText && !workload.Images:
		j.warn("cache_unknown", Suspect, "Leave --salt-text on.", unknown)
	case unreported && workload.FixedSalt != "" && !workload.RawBody:
		verdict := Valid
		if workload.SaltOff {
			verdict = Suspect
		}
		j.warn("cache_unknown", verdict, "Leave --salt unset.", "with --salt %s "+unknown, workload.FixedSalt)
	}
}

func (j *judge) checkBuffering() {
	const fix = "Turn off response buffering in any proxy on the way (nginx: proxy_buffering off), " +
		"or measure the server directly."
	e := j.evidence
	bursts := e.instantGaps - e.lateStamps // A late read is the client's doing, and no buffer's.
	switch {
	case j.mostlyInOnePiece():
		j.warn("buffered", Suspect, fix,
			"%d of %d replies arrived in one piece, so TTFT is the whole reply's time, and TPOT and ITL are unknown",
			e.inOnePiece, j.Requests.OK)
	case bursts*2 > e.gaps:
		j.warn("buffered", Suspect, fix,
			"%d of %d chunks came within 0.1 ms of the one before, so ITL shows bursts and not the pace of tokens",
			e.instantGaps, j.chunks)
	}
}

// checkSamples notes a percentile with no sample beyond it. That weakens the verdict only where an SLO rests on it.
func (j *judge) checkSamples() {
	const fix = "Raise --requests or --duration."
	for _, limit := range j.spec.SLO.limits() {
		samples := j.distribution(j.limitedLatency(limit)).count
		if samples == 0 {
			j.warn("few_samples", Suspect, "Limit a metric that this cell has.",
				"the SLO limits %s, which has no samples", limit.Name)
			return
		}
		isPercentile := !limit.Mean && limit.Percentile < 100
		if isPercentile && samples < samplesFor(limit.Percentile) {
			j.warn("few_samples", Suspect, fix,
				"the SLO's %s needs %d samples, and has %d", limit.Name, samplesFor(limit.Percentile), samples)
			return
		}
	}
	if int64(j.Requests.OK) < samplesFor(99) {
		j.warn("few_samples", Valid, fix,
			"p99 needs %d requests; with %d it is little more than the slowest", samplesFor(99), j.Requests.OK)
	}
}

// samplesFor returns how many samples it takes for one to lie beyond a percentile.
func samplesFor(percentile float64) int64 { return int64(math.Round(100 / (100 - percentile))) }

func (j *judge) checkOffline() {
	if j.spec.Load.Offline {
		j.warn("includes_http", Valid, "An engine called in its own process would be a little faster.",
			"this offline throughput is a server's, so it includes HTTP and tokenizing")
	}
}
