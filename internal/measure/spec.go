package measure

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/metric"
)

// A Spec is all that must be known of a cell, beside its records, to work out its figures and verdict.
// It is stored in the cell's folder, so its fields keep their names and meanings.
type Spec struct {
	// Repeats is how many were planned. A cell that was cut short has fewer.
	Repeats  int          `json:"repeats"`
	Protocol ProtocolSpec `json:"protocol"`
	Workload WorkloadSpec `json:"workload"`
	Load     LoadSpec     `json:"load"`
	SLO      *SLO         `json:"slo,omitempty"`
	// Classes are those of a mix. Each is judged by its own workload, and held against its own part of the SLO.
	Classes []ClassSpec `json:"classes,omitempty"`
	// Probe says that the cell is a step of a search, whose result therefore has Blocks.
	Probe bool `json:"probe,omitempty"`
}

// A ProtocolSpec says what the cell's requests and replies can hold.
type ProtocolSpec struct {
	Stream    bool `json:"stream,omitempty"`
	Prompts   bool `json:"prompts,omitempty"`   // Requests have input tokens.
	Generates bool `json:"generates,omitempty"` // Replies have output tokens.
	// IgnoresEOS says that the protocol has a way to ask for the whole length.
	IgnoresEOS bool `json:"ignores_eos,omitempty"`
	Speaks     bool `json:"speaks,omitempty"` // Replies are sound.
}

// A WorkloadSpec says what the server was asked for, and what its cache may rightly have served.
type WorkloadSpec struct {
	IgnoreEOS bool `json:"ignore_eos,omitempty"`
	// FixedSalt is the salt that the user gave, if any. SaltOff says that it was "off".
	FixedSalt string `json:"fixed_salt,omitempty"`
	SaltOff   bool   `json:"salt_off,omitempty"`
	// UnsaltedText says that the salt is kept out of the prompts' text.
	// PromptBytes is the length of a given prompt.
	UnsaltedText bool `json:"unsalted_text,omitempty"`
	PromptBytes  int  `json:"prompt_bytes,omitempty"`

	// Graded says that replies are held against references, so that the prompts' text has no salt.
	Graded bool `json:"graded,omitempty"`

	Images  bool `json:"images,omitempty"`
	RawBody bool `json:"raw_body,omitempty"`
	Prefix  bool `json:"prefix,omitempty"`
	// Shares says that requests begin alike on purpose: by a prefix, by repeated images or as in a trace.
	Shares bool `json:"shares,omitempty"`
}

// A LoadSpec says when requests were meant to be sent.
type LoadSpec struct {
	// OpenLoop says that requests have due times, and Paced that those are spread out.
	OpenLoop bool `json:"open_loop,omitempty"`
	Paced    bool `json:"paced,omitempty"`
	Ramped   bool `json:"ramped,omitempty"`
	// Rate is set only where it is meant to stay the same through the cell.
	Rate        float64       `json:"rate,omitempty"`
	Concurrency int           `json:"concurrency,omitempty"`
	Duration    time.Duration `json:"duration_ns,omitempty"`
	Offline     bool          `json:"offline,omitempty"`

	// Stages are set where the rate changes by stages. Counted says that a number of requests may end them early.
	Stages  []StageSpec `json:"stages,omitempty"`
	Counted bool        `json:"counted,omitempty"`
}

// An SLO is the limits that a cell is held against.
type SLO struct {
	Limits       []metric.Limit `json:"limits"`
	MaxErrorRate float64        `json:"max_error_rate"`
	Floors       []metric.Floor `json:"floors,omitempty"`
	// Classes holds the whole SLO of each class of a mix that has limits of its own. The other classes are held
	// against the limits above, unless OnlyClasses is set.
	Classes     map[string]*SLO `json:"classes,omitempty"`
	OnlyClasses bool            `json:"only_classes,omitempty"`
}

// OfClass returns what one class of a mix is held against, or nil.
func (s *SLO) OfClass(name string) *SLO {
	switch {
	case s == nil:
		return nil
	case s.Classes[name] != nil:
		return s.Classes[name]
	case s.OnlyClasses:
		return nil
	}
	return &SLO{Limits: s.Limits, MaxErrorRate: s.MaxErrorRate, Floors: s.Floors}
}

// Equal reports whether two SLOs, either of which may be nil, have the same limits in the same order.
func (s *SLO) Equal(other *SLO) bool {
	if s == nil || other == nil {
		return s == other
	}
	sameClasses := s.OnlyClasses == other.OnlyClasses && maps.EqualFunc(s.Classes, other.Classes, (*SLO).Equal)
	sameShares := s.MaxErrorRate == other.MaxErrorRate && slices.Equal(s.Floors, other.Floors)
	return sameClasses && sameShares && slices.Equal(s.Limits, other.Limits)
}

// limits returns nothing where there is no SLO.
func (s *SLO) limits() []metric.Limit {
	if s == nil {
		return nil
	}
	return s.Limits
}

// Asked returns the SLO that a result was held against, or nil for no result.
func (r *SLOResult) Asked() *SLO {
	if r == nil {
		return nil
	}
	whole := &SLO{}
	for _, judged := range r.Limits {
		class, name := metric.CutClass(judged.Name)
		slo := whole.part(class)
		most := time.Duration(math.Round(judged.Limit * float64(time.Millisecond)))
		if limit, err := metric.NewLimit(name, most); err == nil {
			slo.Limits = append(slo.Limits, limit)
		} else if score, isScore := metric.FindScore(name); isScore {
			slo.Floors = append(slo.Floors, metric.Floor{Score: score, Share: judged.Limit})
		} else {
			slo.MaxErrorRate = judged.Limit
		}
	}
	return whole
}

// part returns the SLO of a class, which it adds if need be, or s itself for no class.
func (s *SLO) part(class string) *SLO {
	if class == "" {
		return s
	}
	if s.Classes == nil {
		s.Classes, s.OnlyClasses = map[string]*SLO{}, true
	}
	if s.Classes[class] == nil {
		s.Classes[class] = &SLO{}
	}
	return s.Classes[class]
}

// FreshSalt reports whether no earlier run can have sent these prompts.
func (w WorkloadSpec) FreshSalt() bool { return w.FixedSalt == "" && !w.UnsaltedText }
