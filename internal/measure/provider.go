package measure

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
)

// A throttling counts the requests that met a quota or a rate limit.
type throttling struct {
	requests int
	longest  record.Micros // of the waits that the server asked for
}

func (t *throttling) add(r *record.Record) {
	throttled := r.Status == http.StatusTooManyRequests || r.Error == record.StatusKind(http.StatusTooManyRequests)
	// A slot that the warm-up has put to wait is missing from the measured load.
	if throttled && !r.Warmup || r.RetryAfter > 0 && r.Warmup {
		t.requests++
		t.longest = max(t.longest, r.RetryAfter)
	}
}

func (j *judge) checkThrottling() {
	const fix = "Lower the load until no request is refused, or have the limit raised."
	const finding = "the server throttled %d requests, so this cell measured a quota or a rate limit, and not the model"
	t := j.throttling
	switch {
	case t.requests == 0:
	case t.longest > 0 && !j.spec.Load.OpenLoop:
		j.warn("throttled", Suspect, fix, finding+"; slots waited as Retry-After said, which was up to %.3g s",
			t.requests, float64(t.longest)/1e6)
	default:
		j.warn("throttled", Suspect, fix, finding, t.requests)
	}
}

// filterReasons are the reasons to stop by which providers say that a filter ended a reply, and not the model.
var filterReasons = []string{
	"content_filter",                           // OpenAI and Azure
	"refusal",                                  // Anthropic
	"content_filtered", "guardrail_intervened", // Bedrock
	"safety", "recitation", "blocklist", "prohibited_content", "spii", // Gemini
}

// A filtering counts the successful replies that a filter ended.
type filtering struct {
	replies int
	reason  string // the first in the alphabet, so that the order of the records does not matter
}

func (f *filtering) add(r *record.Record) {
	if slices.Contains(filterReasons, r.Finish) {
		f.replies++
		f.reason = min(cmp.Or(f.reason, r.Finish), r.Finish)
	}
}

func (j *judge) checkFiltering() {
	f := j.filtering
	if f.replies == 0 {
		return
	}
	verdict := Valid
	if j.often(f.replies) {
		verdict = Suspect
	}
	j.warn("replies_filtered", verdict,
		"Send real prompts with --dataset, since a filter may take random words for an attack.",
		"a content filter ended %d of %d replies (%s), so they were quicker and cheaper than the model's own",
		f.replies, j.Requests.OK, f.reason)
}

// CapFix says what to do about a run that has reached its cap.
const CapFix = "Raise --max-usd. With the same --out the finished cells are kept, and what was spent still counts."

func (j *judge) checkCap() {
	if !j.outcome.Spent.Capped {
		return
	}
	verdict := Suspect
	if j.Requests.OK == 0 {
		verdict = Invalid
	}
	j.warn("spending_cap", verdict, CapFix,
		"stopped after %d requests: with one more, and those in flight at their limits, the run could pass --max-usd",
		j.Requests.Sent)
}

func (j *judge) checkAdjustments() {
	omitted := j.outcome.Omitted
	if omitted == "" {
		return
	}
	var effects string
	if strings.Contains(omitted, api.IgnoreEOSField) {
		effects += "; replies may end before their limit"
	}
	if strings.Contains(omitted, api.StreamOptionsField) {
		effects += "; streams may have no token counts"
	}
	j.warn("fields_omitted", Valid,
		"To send no trial request, set --ignore-eos=false and --length-field yourself, and pass --warmup 0.",
		"the server refused a trial request, so the requests went without %s%s", omitted, effects)
}

// postedTo ends a message about failures with their address, where that is known.
func (j *judge) postedTo() string {
	if j.outcome.Address == "" {
		return ""
	}
	return ", posted to " + j.outcome.Address
}

func (t *tally) addProviderFacts(outcome record.Outcome) {
	t.outcome.Spent.Add(outcome.Spent)
	t.outcome.Omitted = cmp.Or(t.outcome.Omitted, outcome.Omitted)
	t.outcome.Address = cmp.Or(t.outcome.Address, outcome.Address)
}
