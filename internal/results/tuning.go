package results

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/inferbench/inferbench/internal/plan"
)

// A Tuning is what inferbench tune found.
type Tuning struct {
	// Starts counts the servers that were started, on all hosts.
	Starts int `json:"starts"`
	// Best is the server of the answer, as a plan gives it, and Host is where it runs. Null is none.
	Best  map[string]any `json:"best"`
	Host  string         `json:"host,omitempty"`
	Hosts []Tuned        `json:"hosts"`
}

// Tuned is the tuning of one host. Its steps are all that a later process needs to go on.
type Tuned struct {
	Host string `json:"host"`
	// Unit is that of every estimate: a search's, or for an offline plan that of a throughput.
	Unit string `json:"unit"`
	// Settings counts the combinations of the axes, before exclude.
	Settings  float64     `json:"settings"`
	Axes      []TunedAxis `json:"axes"`
	MaxStarts int         `json:"max_starts"`
	BudgetS   float64     `json:"budget_s,omitempty"`
	Steps     []Step      `json:"steps"`
	Check     *Check      `json:"check,omitempty"`
	// Curves is what the probes have shown of how steeply each limit is used up. Only the tuner reads it.
	Curves map[string][]float64 `json:"curves,omitempty"`
	// Complete says that the tuning has ended within its bounds.
	Complete bool `json:"complete"`
	// Best is the answer or, while there is none, the best so far.
	Best *Choice `json:"best"`
	// Problem says why there is no answer, or why it has not been checked.
	Problem string `json:"problem,omitempty"`
}

// Starts counts the servers that the steps started.
func (t *Tuned) Starts() int {
	var starts int
	for _, s := range t.Steps {
		if !s.SameServer {
			starts++
		}
	}
	return starts
}

// Seconds is how long the steps took.
func (t *Tuned) Seconds() float64 {
	var seconds float64
	for _, s := range t.Steps {
		seconds += s.Seconds
	}
	return seconds
}

// Settled reports whether the tuning is complete, and those bounds would let it go no further.
func (t *Tuned) Settled(maxStarts int, budgetS float64) bool {
	moreTime := t.BudgetS > 0 && (budgetS == 0 || budgetS > t.BudgetS)
	return t.Complete && maxStarts <= t.MaxStarts && !moreTime
}

// A TunedAxis is an axis, with what each of its values was found to do.
type TunedAxis struct {
	Name   string   `json:"name"`
	Values []Effect `json:"values"`
}

// An Effect is what one value of an axis does.
type Effect struct {
	Value string `json:"value"`
	// Tried counts the settings that had the value, and Failed those of them that crashed.
	Tried  int `json:"tried"`
	Failed int `json:"failed"`
	// Change is the model's estimate of giving the leading setting this value, as a share. It is null for a value
	// that no working setting had.
	Change *float64 `json:"change"`
}

// The stages of a tuning, in their order.
const (
	StageDefaults = "defaults"
	StageExplore  = "explore"
	StageCheck    = "check"
	StageCapacity = "capacity"
)

// A Step is one setting's turn: a start of its server, and some probes.
type Step struct {
	Stage string `json:"stage"`
	// Round numbers the rounds of the final check, from 1.
	Round   int          `json:"round,omitempty"`
	Name    string       `json:"name"`
	Setting plan.Setting `json:"setting"`
	Probes  []string     `json:"probes"`
	// Estimate is where the probes put the capacity, and Error the standard error of its logarithm.
	Estimate float64 `json:"estimate,omitempty"`
	Error    float64 `json:"error,omitempty"`
	// Held says that a probe met the SLO, and Cell is the ID of the one that did so at the highest load.
	Held bool   `json:"held"`
	Cell string `json:"cell,omitempty"`
	// Search is the full search of the last stage.
	Search *Search `json:"search,omitempty"`
	// Failure says why the server did not start, died, or answered nothing.
	Failure string `json:"failure,omitempty"`
	// SameServer says that the server of the step before was still running.
	SameServer bool    `json:"same_server,omitempty"`
	Seconds    float64 `json:"seconds"`
	StartupS   float64 `json:"startup_s"`
}

// Works reports whether the setting met the SLO in this step, and its server lived.
func (s Step) Works() bool { return s.Held && s.Failure == "" }

var digits = regexp.MustCompile(`\d+`)

// Failures groups the steps that failed by their cause, the commonest first. Causes may differ in their numbers.
func Failures(steps []Step) [][]Step {
	var groups [][]Step
	for _, step := range steps {
		if step.Failure == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(group []Step) bool {
			return digits.ReplaceAllString(group[0].Failure, "") == digits.ReplaceAllString(step.Failure, "")
		})
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], step)
	}
	slices.SortStableFunc(groups, func(a, b []Step) int { return len(b) - len(a) })
	return groups
}

// A Check is the plan of the final check, which is fixed before any of it is measured.
type Check struct {
	// From is the index of its first step.
	From      int            `json:"from"`
	Finalists []plan.Setting `json:"finalists"`
	// Expected is what exploring made of each finalist's capacity.
	Expected []float64 `json:"expected"`
	Rounds   int       `json:"rounds"`
}

// A Choice is the setting that a tuning recommends.
type Choice struct {
	Name    string       `json:"name"`
	Setting plan.Setting `json:"setting"`
	// Defaults says that it is the engine's defaults.
	Defaults bool `json:"defaults"`
	// Server is the setting as a plan gives it, and Plan the same as text.
	Server map[string]any `json:"server"`
	Plan   string         `json:"plan"`
	// Cell is the ID of its last probe that met the SLO.
	Cell string `json:"cell"`
	// Checked says that Estimate is the final check's, and not the luckiest of many.
	Checked  bool    `json:"checked"`
	Estimate float64 `json:"estimate"`
	// Search is the full search for its capacity. An offline plan has none.
	Search *Search `json:"search,omitempty"`
	// Gain is that of the check's winner, Rival, over the defaults. It is absent if the defaults do not work.
	Gain  *Gain  `json:"gain,omitempty"`
	Rival string `json:"rival,omitempty"`
	// Edges names each axis whose best value is its "lowest" or its "highest".
	Edges map[string]string `json:"edges,omitempty"`
	// RequestsPerS is what it serves within the SLO, and USDPerThousand what 1,000 requests then cost.
	RequestsPerS   *float64 `json:"requests_per_s,omitempty"`
	USDPerThousand *float64 `json:"usd_per_thousand_requests,omitempty"`
}

// A Gain is a change as a share of the base, with its interval.
type Gain struct {
	Change     float64 `json:"change"`
	Low        float64 `json:"low"`
	High       float64 `json:"high"`
	Confidence float64 `json:"confidence"`
	Rounds     int     `json:"rounds"`
}

// Shown reports whether the gain is more than noise.
func (g *Gain) Shown() bool { return g != nil && g.Low > 0 }

// Cell returns the cell with that ID, or nil.
func (r *Results) Cell(id string) *Cell {
	i := slices.IndexFunc(r.Cells, func(c Cell) bool { return c.ID == id })
	if i < 0 {
		return nil
	}
	return &r.Cells[i]
}

// rankHosts prices each host's choice, and makes the cheapest the tuning's answer. Without prices it is the fastest.
// A choice that has been checked outranks any that has not.
func (r *Results) rankHosts() {
	if r.Tuning == nil {
		return
	}
	ranked := &Tuning{Hosts: append([]Tuned{}, r.Tuning.Hosts...)}
	var best *Choice
	for i := range ranked.Hosts {
		host := &ranked.Hosts[i]
		ranked.Starts += host.Starts()
		if host.Best == nil {
			continue
		}
		host.Best = r.priced(*host.Best, host.Unit)
		if best == nil || compareChoices(host.Best, best) < 0 {
			best = host.Best
			ranked.Host = host.Host
			ranked.Best = best.Server
		}
	}
	r.Tuning = ranked
}

func (r *Results) priced(c Choice, unit string) *Choice {
	c.RequestsPerS = nil
	c.USDPerThousand = nil
	cell := r.Cell(c.Cell)
	switch {
	case cell == nil, c.Search != nil && c.Search.Capacity == nil:
		return &c
	case c.Search != nil && c.Search.RequestRate() != nil:
		c.RequestsPerS = c.Search.RequestRate()
	case unit == OutputRate && cell.Throughput.Output != nil && cell.Throughput.Requests != nil:
		c.RequestsPerS = new(c.Estimate * *cell.Throughput.Requests / *cell.Throughput.Output)
	case unit == RequestRate:
		c.RequestsPerS = &c.Estimate
	default:
		c.RequestsPerS = cell.Throughput.Requests
	}
	if perHour := cell.Cost.Price.PerHour; perHour > 0 && c.RequestsPerS != nil {
		c.USDPerThousand = new(1000 * perHour / 3600 / *c.RequestsPerS)
	}
	return &c
}

// usualDoubt is the factor by which a figure that has no interval may be too low.
const usualDoubt = 1.05

// MayBeat reports whether c could be cheaper than the other choice, or without prices faster, if its capacity lay at
// the upper end of its interval.
func (c *Choice) MayBeat(other *Choice) bool {
	if c.RequestsPerS == nil || other.RequestsPerS == nil {
		return false
	}
	doubt := usualDoubt
	if s := c.Search; s != nil && s.Interval != nil {
		if s.Interval.High == nil {
			return true
		}
		doubt = *s.Interval.High / *s.Capacity
	}
	if other.USDPerThousand == nil {
		return *c.RequestsPerS*doubt >= *other.RequestsPerS
	}
	return c.USDPerThousand != nil && *c.USDPerThousand/doubt <= *other.USDPerThousand
}

// compareChoices puts the better choice first.
func compareChoices(a, b *Choice) int {
	standing := func(c *Choice) []float64 {
		var checked, serves, perDollar, rate float64
		if c.Checked {
			checked = 1
		}
		if c.RequestsPerS != nil {
			serves = 1
			rate = *c.RequestsPerS
		}
		if c.USDPerThousand != nil {
			perDollar = 1 / *c.USDPerThousand
		}
		return []float64{serves, checked, perDollar, rate}
	}
	return slices.CompareFunc(standing(b), standing(a), cmp.Compare)
}
