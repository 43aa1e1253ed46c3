package witness

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/telemetry"
)

const (
	// countTolerance is the share by which two counts may differ unexplained.
	countTolerance = 0.02
	// A health probe may be a real request of one output token, as SGLang's is.
	probesPerSecond = 1
	probeInput      = 8

	replicaFix = "To have the server's counters checked, measure one replica directly."
)

// A count is one of the server's counters, with the range that our requests explain.
type count struct {
	what string
	Pair
	least, most float64
}

func (c count) tooMany() bool { return *c.Server > c.most*(1+countTolerance) }
func (c count) tooFew() bool  { return *c.Server < c.least*(1-countTolerance) }

// checkCounts reports whether the server counted the work that we sent, and no other.
func (j *judge) checkCounts() bool {
	counts := j.counts()
	switch {
	case slices.ContainsFunc(counts, count.tooMany):
		j.warn("other_traffic", measure.Suspect,
			"Stop the server's other clients, or measure a server of your own. "+
				"If it has none, a proxy repeats requests, or the replies' usage is too low.",
			"the server did more work than we sent: it counted %s", j.describe(counts))
	case !slices.ContainsFunc(counts, count.tooFew):
		return true
	case j.heard.readEarly:
		j.warn("counters_partial", measure.Valid, "Bound the cell with --duration, so that the shards end together.",
			"the server's page was read before the last shard had ended, so missing work would not show: "+
				"it counted %s", j.describe(counts))
	case j.looksLikeOneReplica():
		j.oneReplica = true
		j.warn("counters_partial", measure.Valid, replicaFix,
			"the server's page seems to be one replica's, as its requests were as slow as ours but fewer: "+
				"it counted %s", j.describe(counts))
	default:
		j.warn("work_missing", measure.Suspect,
			"Look for a gateway that answers from a cache or reports wrong usage. "+
				"If /metrics shows only one of several replicas, pass --telemetry=false.",
			"the server did less work than its replies claim: it counted %s", j.describe(counts))
	}
	return false
}

// probes returns how many health probes the server may have had.
func (j *judge) probes() float64 { return math.Ceil(probesPerSecond * float64(j.heard.lastEnd) / 1e6) }

// counts returns the counters that can be held against our records.
func (j *judge) counts() []count {
	a, ours, probes := j.account, j.heard, j.probes()
	// vLLM counts each choice as a request, with a prompt of its own. A failed request does not show how many it had,
	// nor its template and images, so these are taken to be as many and as long as any other's.
	uncertainInput := ours.mostChoices * (ours.uncertainInput + ours.uncertain*ours.longestInput)
	mostInput := ours.choicesInput + uncertainInput + probes*probeInput
	requests := count{"requests", a.Requests, ours.ok, ours.choices + ours.mostChoices*ours.uncertain + probes}
	if !j.spec.Protocol.Generates {
		requests.most = math.Inf(1) // Each text of a batch may count as a request.
	}
	// A server that counts only what it computed may have had hits that the replies do not tell of. See checkCache.
	computed := count{"uncached prompt tokens", a.Computed, 0, mostInput}
	counts := []count{requests}
	if !ours.estimated {
		// Engines differ by one over whether the end-of-sequence token counts.
		mostOutput := ours.output + ours.choices + ours.mostChoices*ours.uncertainOutput + probes
		counts = append(counts,
			count{"prompt tokens", a.Input, ours.input, mostInput},
			computed,
			count{"output tokens", a.Output, ours.output - ours.choices, mostOutput},
		)
	}
	return slices.DeleteFunc(counts, func(c count) bool { return !c.complete() })
}

func (j *judge) describe(counts []count) string {
	var parts []string
	for _, c := range counts {
		parts = append(parts, fmt.Sprintf("%.0f %s for our %.0f", *c.Server, c.what, *c.Ours))
	}
	return strings.Join(parts, ", ") + " (warm-up included)"
}

// looksLikeOneReplica tells a page that covers a share of the work from work that was never done. The replies of a
// cache come sooner than the server's own, and wrong usage leaves the count of requests as it is.
func (j *judge) looksLikeOneReplica() bool {
	a := j.account
	near := func(share, want float64) bool { return math.Abs(share/want-1) < 0.15 }
	tokens := a.Output
	if !tokens.complete() {
		tokens = a.Input
	}
	if !tokens.complete() || tokens.share() > 0.75 {
		return false
	}
	if !a.Requests.complete() {
		// Our TPOT says nothing of the replies that came in one piece, but our mean decode time does.
		theirs := j.increase[telemetry.DecodeSeconds] * 1e3 / (j.heard.ok * tokens.share())
		return a.TPOT.complete() && near(a.TPOT.share(), 1) && a.Decode.complete() && near(theirs, *a.Decode.Ours)
	}
	return near(a.Requests.share(), tokens.share()) && a.E2E.complete() && near(a.E2E.share(), 1)
}

// checkCache asks the counters what the cache served, where the replies do not say.
func (j *judge) checkCache() {
	ours := j.heard
	if ours.cacheReported || ours.estimated {
		return
	}
	hits := j.leastHits()
	if hits-ours.cacheable <= ours.measuredInput/10 {
		return
	}
	j.result.Warnings = slices.DeleteFunc(j.result.Warnings, func(w measure.Warning) bool {
		return w.Code == "cache_unknown"
	})
	j.warn("cache_hits", measure.Suspect, "Leave --salt unset, or restart the server with an empty cache.",
		"by the server's counters, its cache served at least %.0f of %.0f prompt tokens, "+
			"where the workload and the warm-up explain %.0f", hits, ours.input, ours.cacheable)
}

// leastHits returns how many of our prompt tokens the cache must have served.
func (j *judge) leastHits() float64 {
	if hits, ok := j.increase[telemetry.CacheHitTokens]; ok {
		// vLLM looks a prompt up again at each step that it waits for room, and after each preemption, and then finds
		// the request's own blocks. So every query beyond our prompts is taken to have been a hit.
		return hits - max(0, j.increase[telemetry.CacheQueryTokens]-j.heard.input)
	}
	computed, output := j.account.Computed, j.account.Output
	sawAll := output.complete() && *output.Server >= *output.Ours-j.heard.ok && !j.heard.readEarly
	if computed.complete() && sawAll {
		return j.heard.input - *computed.Server
	}
	return 0
}
