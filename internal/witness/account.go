package witness

import (
	"math"

	"github.com/inferbench/inferbench/internal/telemetry"
)

// An Account is what the server says of a cell, beside what we say. Both sides include the warm-up,
// since the server's counters cannot tell it from the measured part. Times are means.
type Account struct {
	Requests Pair `json:"requests,omitzero"`
	Input    Pair `json:"input_tokens,omitzero"`
	// Computed are the prompt tokens that no cache served, for a server that counts only those.
	Computed Pair `json:"computed_input_tokens,omitzero"`
	Output   Pair `json:"output_tokens,omitzero"`

	Queue   Pair `json:"queue_ms,omitzero"`
	Prefill Pair `json:"prefill_ms,omitzero"`
	TTFT    Pair `json:"ttft_ms,omitzero"`
	Decode  Pair `json:"decode_ms,omitzero"`
	TPOT    Pair `json:"tpot_ms,omitzero"`
	E2E     Pair `json:"e2e_ms,omitzero"`
	// Outside is the part of our TTFT that is neither the server's queue nor its prefill: the network and front end.
	Outside *float64 `json:"outside_engine_ms,omitempty"`

	Speculation *Speculation `json:"speculation,omitempty"`
}

// A Pair is one figure as each side has it. It is empty where the server does not give it.
type Pair struct {
	Ours   *float64 `json:"ours"`
	Server *float64 `json:"server"`
}

func pair(ours, server *float64) Pair {
	if server == nil {
		return Pair{}
	}
	return Pair{ours, server}
}

func (p Pair) complete() bool { return p.Ours != nil && p.Server != nil }

// share is the server's figure as a part of ours. The pair must be complete.
func (p Pair) share() float64 { return *p.Server / *p.Ours }

// A Time is one line of an account, as tables show it.
type Time struct {
	Title string
	Pair
}

// Times returns the times in the order that a request spends them. Those that the account lacks are empty.
func (a *Account) Times() []Time {
	if a == nil {
		a = &Account{}
	}
	return []Time{
		{"outside", Pair{Ours: a.Outside}},
		{"queue", a.Queue},
		{"prefill", a.Prefill},
		{"TTFT", a.TTFT},
		{"decode", a.Decode},
		{"TPOT", a.TPOT},
		{"E2E", a.E2E},
	}
}

// counted returns a counter's increase, or nil where the server has no such counter.
func (j *judge) counted(name string) *float64 {
	if value, ok := j.increase[name]; ok {
		return &value
	}
	return nil
}

// leavesOutPrompts reports whether the counters stood still, as llama.cpp's do over embeddings and rerank.
func (j *judge) leavesOutPrompts() bool {
	computed := j.counted(telemetry.ComputedTokens)
	return !j.spec.Protocol.Generates && computed != nil && *computed == 0
}

func (j *judge) fillCounts() {
	a, ours := &j.account, j.heard
	a.Requests = pair(&ours.ok, j.counted(telemetry.Requests))
	if j.spec.Protocol.Prompts {
		a.Input = pair(&ours.input, j.counted(telemetry.InputTokens))
	}
	if j.spec.Protocol.Prompts && !j.leavesOutPrompts() {
		a.Computed = pair(new(ours.input-ours.cached), j.counted(telemetry.ComputedTokens))
	}
	if j.spec.Protocol.Generates {
		a.Output = pair(&ours.output, j.counted(telemetry.OutputTokens))
	}
}

func (j *judge) fillTimes() {
	a, ours := &j.account, j.heard
	a.Queue = pair(nil, j.meanMS(telemetry.QueueSeconds))
	if !j.leavesOutPrompts() {
		a.Prefill = pair(nil, j.meanMS(telemetry.PrefillSeconds))
	}
	a.E2E = pair(ours.e2e.ms(), j.meanMS(telemetry.E2ESeconds))
	if !j.spec.Protocol.Generates {
		return
	}
	a.TTFT = pair(ours.ttft.ms(), j.meanMS(telemetry.TTFTSeconds))
	a.Decode = pair(ours.decode.ms(), j.meanMS(telemetry.DecodeSeconds))
	if j.result.TPOT == nil {
		ours.tpot = mean{} // The cell's replies were buffered.
	}
	a.TPOT = pair(ours.tpot.ms(), j.serverTPOT())
	a.Outside = j.outside()
}

// outside returns our TTFT less the engine's part of it. That is nil if most of it may be the warm-up's, as where a
// fresh front end takes seconds over its first requests.
func (j *judge) outside() *float64 {
	a, measured := j.account, j.heard.measuredTTFT.ms()
	all := j.heard.ttft.ms()
	if measured == nil || a.Queue.Server == nil || a.Prefill.Server == nil {
		return nil
	}
	outside := max(0, *all-*a.Queue.Server-*a.Prefill.Server)
	if outside > noteMS && *all-*measured > outside/2 {
		return nil
	}
	return ratio(outside, 1)
}

// meanMS returns the mean of one of the server's sums of seconds, or nil where it has none.
func (j *judge) meanMS(sum string) *float64 {
	seconds, ok := j.increase[sum]
	if !ok {
		return nil
	}
	return ratio(1e3*seconds, j.countOf(sum))
}

// countOf returns how many times a sum holds. llama.cpp does not say, so its requests are taken to be ours.
func (j *judge) countOf(sum string) float64 {
	if count, ok := j.increase[telemetry.CountOf(sum)]; ok {
		return count
	}
	return j.heard.ok
}

// serverTPOT prefers the decode time, since vLLM's gaps are between steps, each of which may yield several tokens.
func (j *judge) serverTPOT() *float64 {
	seconds, ok := j.increase[telemetry.DecodeSeconds]
	if !ok {
		return j.meanMS(telemetry.TokenGapSeconds)
	}
	return ratio(1e3*seconds, j.increase[telemetry.OutputTokens]-j.countOf(telemetry.DecodeSeconds))
}

// ratio has four decimals, and is nil where there is nothing to divide by.
func ratio(a, b float64) *float64 {
	if b <= 0 {
		return nil
	}
	return new(math.Round(a/b*1e4) / 1e4)
}
