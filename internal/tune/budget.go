package tune

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

const (
	// usualStarts bounds a tuning that was given no bound, and timedStarts one that was given only a time.
	usualStarts, timedStarts = 40, 200
	// mostStarts keeps the model's work, which grows with the cube of the starts, far below the time of one.
	mostStarts = 500
	// capacityProbes is what the winner's full search takes, in probes of the plan's length.
	capacityProbes = 15
)

// A checkSize is the shape of a final check. Each round drops the weakest finalist, until one is left.
type checkSize struct{ finalists, rounds int }

var leastCheck = checkSize{1, compare.MinPairs}

// leastStarts are for the defaults, one other setting, and the smallest check.
var leastStarts = 2 + leastCheck.starts()

func (c checkSize) inRound(round int) int { return max(1, c.finalists-round) }

func (c checkSize) starts() int {
	var starts int
	for round := range c.rounds {
		starts += 1 + c.inRound(round)
	}
	return starts
}

// reserve is how many of a tuning's starts are kept for its end. A close race needs more rounds, and one start beyond
// the check for the full search, in case the defaults win.
func reserve(total int, closeRace bool) int {
	switch {
	case total >= 30 && closeRace:
		return checkSize{2, 5}.starts() + 1
	case total >= 30:
		return checkSize{2, 4}.starts()
	case total >= 14 && closeRace:
		return checkSize{2, 3}.starts() + 1
	case total >= 14:
		return checkSize{2, 3}.starts()
	}
	return leastCheck.starts()
}

// An Outline is the most that the tuning of one host may take.
type Outline struct {
	Host      string       `json:"host"`
	Settings  float64      `json:"settings"`
	Axes      []OutlineRow `json:"axes"`
	BuiltIn   bool         `json:"built_in"`
	MaxStarts int          `json:"max_starts"`
	// Up to CheckStarts of those are kept for the final check.
	CheckStarts int     `json:"check_starts"`
	BudgetS     float64 `json:"budget_s,omitempty"`
	// UsualLoadS and MostLoadS leave out the starts. They are 0 where the server's speed decides how long a probe is.
	UsualLoadS float64 `json:"usual_load_s,omitempty"`
	MostLoadS  float64 `json:"most_load_s,omitempty"`
}

// An OutlineRow is one axis.
type OutlineRow struct {
	Name   string   `json:"name"`
	Values []string `json:"values"`
}

// Outlines returns one for each host. It refuses bounds that leave no room for the final check.
func Outlines(servers []plan.Cell) ([]Outline, error) {
	var outlines []Outline
	for _, own := range plan.ByHost(servers) {
		o, err := newOutline(own)
		if err != nil {
			return nil, err
		}
		outlines = append(outlines, o)
	}
	return outlines, nil
}

func newOutline(servers []plan.Cell) (Outline, error) {
	s, first := newSpace(servers), servers[0]
	bounds := first.Tuning.Bounds
	o := Outline{
		Host:      first.Host.Label(),
		Settings:  s.size(),
		BuiltIn:   first.Tuning.BuiltIn,
		MaxStarts: bounds.MaxStarts,
		BudgetS:   bounds.Budget.Seconds(),
	}
	for d, a := range s.axes {
		if s.varies(d) {
			o.Axes = append(o.Axes, OutlineRow{a.name, a.values})
		}
	}
	switch {
	case o.MaxStarts == 0 && o.BudgetS > 0:
		o.MaxStarts = timedStarts
	case o.MaxStarts == 0:
		o.MaxStarts = int(min(usualStarts, 13+o.Settings/3))
	case o.MaxStarts < leastStarts:
		return o, fmt.Errorf("--max-starts: %d is too few for the defaults, another setting and the final check: "+
			"give at least %d", o.MaxStarts, leastStarts)
	case o.MaxStarts > mostStarts:
		return o, fmt.Errorf("--max-starts: the limit is %d", mostStarts)
	}
	o.CheckStarts = reserve(o.MaxStarts, true)

	var probe time.Duration
	if !first.Load.Offline && first.Load.Requests == 0 {
		probe = (first.Load.Duration + first.Load.Warmup.Duration) * time.Duration(first.Repeat)
	}
	if least := probe * time.Duration(loserProbes*leastStarts+capacityProbes); o.BudgetS > 0 && bounds.Budget < least {
		return o, fmt.Errorf("--budget: %s is too short for the final check, since the smallest tuning has %s of load "+
			"and %d starts\nRaise the budget, or shorten the probes with --duration",
			plan.ShortDuration(bounds.Budget), plan.ShortDuration(least), leastStarts)
	}
	o.UsualLoadS = probe.Seconds() * float64(contenderProbes*o.MaxStarts+capacityProbes)
	o.MostLoadS = probe.Seconds() * float64(maxProbes*(o.MaxStarts+1)+maxSearchProbes)
	return o, nil
}

// maxSearchProbes is the most that a full search takes, in probes of the plan's length.
const maxSearchProbes = 50

// pace returns how long a step is expected to take with some room to spare, and how long the full search, in seconds.
// It goes by the steps whose servers worked, since a crash is quick.
func (t *tuner) pace() (step, search float64) {
	var steps, probes, seconds, startups float64
	for _, s := range t.Steps {
		if s.Failure == "" && s.Stage != results.StageCapacity {
			steps++
			probes += float64(len(s.Probes))
			seconds += s.Seconds
			startups += s.StartupS
		}
	}
	if steps == 0 {
		return 0, 0
	}
	probe := (seconds - startups) / probes
	if t.offline() {
		return 1.1 * seconds / steps, 0
	}
	return 1.1 * (startups/steps + contenderProbes*probe), capacityProbes * probe
}

// startsLeft returns how many more steps both bounds allow, beside the full search.
func (t *tuner) startsLeft() int {
	left := float64(t.MaxStarts - t.Starts())
	if step, search := t.pace(); t.BudgetS > 0 && step > 0 {
		left = min(left, math.Floor((t.BudgetS-t.Seconds()-search)/step))
	}
	return int(max(0, left))
}

// boundsFor words the bounds that must rise to allow so many more steps.
func (t *tuner) boundsFor(more int) string {
	var flags []string
	if starts := t.Starts() + more; starts > t.MaxStarts || t.BudgetS == 0 {
		flags = append(flags, fmt.Sprint("--max-starts ", max(t.MaxStarts, starts)))
	}
	if t.BudgetS > 0 {
		step, search := t.pace()
		seconds := 1.1 * max(t.BudgetS, t.Seconds()+float64(more)*step+search)
		flags = append(flags, "--budget "+plan.ShortDuration(time.Duration(math.Ceil(seconds))*time.Second))
	}
	return strings.Join(flags, " ")
}
