package telemetry

import (
	"context"
	"maps"
	"time"
)

// An Edge names one of the two readings of a server's counters that enclose a repeat, warm-up and all.
// None of our requests is under way at either, so the increase between them is exact.
type Edge string

// The edges of a repeat.
const (
	Before Edge = "before"
	After  Edge = "after"
)

// The counters that are read only at the edges.
const (
	Requests     = "requests"
	InputTokens  = "input_tokens"
	OutputTokens = "output_tokens"
	// ComputedTokens are the prompt tokens that no cache served.
	ComputedTokens = "computed_input_tokens"

	AcceptedTokens = "accepted_draft_tokens"
	ProposedTokens = "proposed_draft_tokens"
	DraftSteps     = "draft_steps"

	// These are sums of seconds. Where the server says how many times it summed, that is under CountOf.
	QueueSeconds    = "queue_s"
	PrefillSeconds  = "prefill_s"
	DecodeSeconds   = "decode_s"
	TTFTSeconds     = "ttft_s"
	TokenGapSeconds = "token_gap_s"
	E2ESeconds      = "e2e_s"

	// started is no counter, but tells one process from another.
	started = "process_start_s"
	// mixed is 1 in an edge whose readings cannot all have come from one process.
	mixed = "mixed_processes"
)

// CountOf returns the name of the count that goes with a sum of seconds.
func CountOf(sum string) string { return sum + "_count" }

const (
	edgeLimit = 2 * time.Second // the longest that the reading of an edge may take
	// Counters have settled once they have stood still for idleWait, or for busyWait on a page that still shows
	// requests. SGLang goes on showing its last ones for many seconds.
	idleWait = 20 * time.Millisecond
	busyWait = 250 * time.Millisecond
)

// ReadEdge reads a server's page until its counters have settled, since engines publish them a little late.
// It also waits for them to show outputTokens. After two seconds it settles for what it has.
// It returns the last reading and when it was asked for, or nil if the page cannot be read.
func ReadEdge(ctx context.Context, page Source, outputTokens float64) (last map[string]float64, at time.Time) {
	// A deadline would make Server give up on a page that is only slow.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(edgeLimit, cancel).Stop()
	var changed time.Time
	var severalProcesses bool
	for pause := idleWait; ctx.Err() == nil; pause = min(2*pause, busyWait) {
		asked := time.Now()
		values := map[string]float64{}
		page(ctx, values)
		if len(values) == 0 {
			break
		}
		if last == nil || !maps.Equal(countersOf(values), countersOf(last)) {
			changed = time.Now()
		}
		severalProcesses = severalProcesses || !oneProcess(last, values)
		last, at = values, asked
		if settled(values, time.Since(changed), outputTokens) {
			break
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	if severalProcesses {
		last[mixed] = 1
	}
	return last, at
}

func settled(values map[string]float64, still time.Duration, outputTokens float64) bool {
	if shown, counts := values[OutputTokens]; counts && shown < outputTokens {
		return false
	}
	if values[Running]+values[Queued] > 0 {
		return still >= busyWait
	}
	return still >= idleWait
}

func countersOf(values map[string]float64) map[string]float64 {
	counters := maps.Clone(values)
	maps.DeleteFunc(counters, func(name string, _ float64) bool { return kindOf(name) != counter })
	return counters
}

// oneProcess reports whether two readings, in order of time, can be of the same process.
func oneProcess(earlier, later map[string]float64) bool {
	for name, was := range earlier {
		is, listed := later[name]
		if listed && (name == started && is != was || kindOf(name) == counter && is < was) {
			return false
		}
	}
	return true
}

// Increase returns by how much each counter rose between a repeat's edges. It reports false if the two are not of one
// process, as after a restart, or behind a load balancer that shows now one replica's page and now another's.
func Increase(before, after Sample) (map[string]float64, bool) {
	if before.Values[mixed]+after.Values[mixed] > 0 || !oneProcess(before.Values, after.Values) {
		return nil, false
	}
	increase := countersOf(after.Values)
	for name := range increase {
		increase[name] -= before.Values[name] // SGLang lists a counter only once it has counted something.
	}
	return increase, true
}

// Periodic returns the part of a server's page that is sampled through a repeat.
func Periodic(page Source) Source {
	return func(ctx context.Context, into map[string]float64) {
		page(ctx, into)
		maps.DeleteFunc(into, func(name string, _ float64) bool { return !figures[name].server })
	}
}

// Copies reads the pages of a server's copies as one. It gives nothing unless all answer,
// since the figures of some would pass for those of all.
func Copies(pages []Source) Source {
	return func(ctx context.Context, into map[string]float64) {
		sums := map[string]float64{}
		for _, page := range pages {
			values := map[string]float64{}
			page(ctx, values)
			if len(values) == 0 {
				return
			}
			for name, value := range values {
				if name == KVCachePercent {
					value /= float64(len(pages))
				}
				sums[name] += value
			}
		}
		maps.Copy(into, sums)
	}
}
