package witness

import (
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/telemetry"
)

// Speculation is how well speculative decoding guessed. Its figures are ratios of sums.
type Speculation struct {
	// Source is "replies", which cover the measured requests, or else "counters", which include the warm-up.
	Source   string  `json:"source"`
	Accepted float64 `json:"accepted_tokens"`
	Proposed float64 `json:"proposed_tokens"`
	// Rate is the share of the draft tokens that were accepted.
	Rate float64 `json:"acceptance_rate"`
	// Length is the tokens that a step of verification yields. It is nil where the server does not count steps.
	Length *float64 `json:"acceptance_length"`
}

func newSpeculation(source string, accepted, proposed, steps float64) *Speculation {
	if proposed <= 0 {
		return nil
	}
	return &Speculation{
		Source:   source,
		Accepted: accepted,
		Proposed: proposed,
		Rate:     *ratio(accepted, proposed),
		Length:   ratio(steps+accepted, steps),
	}
}

func (j *judge) checkSpeculation() {
	told, counted := j.drafts, j.increase
	s := newSpeculation("replies", float64(told.Accepted), float64(told.Proposed), float64(told.Steps))
	if s == nil || s.Length == nil && counted[telemetry.ProposedTokens] > 0 {
		s = newSpeculation("counters",
			counted[telemetry.AcceptedTokens], counted[telemetry.ProposedTokens], counted[telemetry.DraftSteps])
	}
	j.account.Speculation = s
	forced := j.spec.Workload.IgnoreEOS && j.spec.Protocol.IgnoresEOS
	if s != nil && (j.synthetic || forced) {
		j.warn("speculation_synthetic", measure.Valid,
			"Measure speculative decoding on real prompts: pass --dataset and --ignore-eos=false.",
			"the server accepted %.0f%% of its draft tokens, but that depends on the text, "+
				"and random prompts or replies forced past their end are not like real ones", 100*s.Rate)
	}
}
