package measure

import "slices"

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

// verdictOf returns the worst verdict of the warnings.
func verdictOf(warnings []Warning) Verdict {
	verdict := Valid
	for _, w := range warnings {
		verdict = verdict.Worse(w.Verdict)
	}
	return verdict
}
