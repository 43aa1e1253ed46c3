package tune

import (
	"cmp"
	"context"
	"errors"
	"math"
	"regexp"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/search"
	"github.com/inferbench/inferbench/internal/trial"
)

// A visit is one step's use of a server. It runs the probes of that step's search, and fills the step in.
type visit struct {
	lab   Lab
	trial trial.Trial
	step  results.Step
	// curves is what the earlier steps have shown, and after a gauge this one too.
	curves search.Curves
	// arrivals is added to the probes' numbers, which choose their arrivals and lengths.
	arrivals int
	// load is that of the last probe. met is the highest load that met the SLO, and missed the lowest that did not.
	load, met, missed float64
}

// errFailed ends a visit whose step has its Failure.
var errFailed = errors.New("the server failed")

// Probe implements search.Prober.
func (v *visit) Probe(ctx context.Context, cell plan.Cell) (results.Cell, error) {
	t := v.trial
	t.Cell = cell
	t.Cell.Probe += v.arrivals
	probe, err := v.lab.Probe(ctx, t)
	if err != nil {
		return probe, err
	}
	v.step.Probes = append(v.step.Probes, probe.ID)
	if startup := probe.Server.StartupS; startup != nil && !v.step.SameServer {
		v.step.StartupS = *startup
	}
	v.load = float64(cell.Load.Rate)
	if cell.Load.Search == "concurrency" {
		v.load = float64(cell.Load.Concurrency)
	}
	if holds(&probe) {
		v.step.Held = true
		v.met = max(v.met, v.load)
		if v.met == v.load {
			v.step.Cell = probe.ID
		}
	} else {
		v.missed = min(cmp.Or(v.missed, v.load), v.load)
	}
	v.step.Failure = v.failure(&probe)
	if v.step.Failure != "" {
		return probe, errFailed
	}
	return probe, nil
}

// Gone implements search.Prober. A server that inferbench starts can always be started again.
func (*visit) Gone(context.Context, plan.Cell) bool { return false }

// holds judges a probe by its verdict and its SLO alone. An offline cell need have no SLO.
func holds(probe *results.Cell) bool {
	return probe.Verdict != measure.Invalid && (probe.SLO == nil || probe.SLO.Met)
}

// failure returns nothing for a server that lives and answers with text, however slowly.
func (v *visit) failure(probe *results.Cell) string {
	if probe.IsGarbled() {
		return "its replies were garbled"
	}
	if probe.LacksOutput() {
		return "many of its replies had no output"
	}
	for _, w := range probe.Warnings {
		if w.Code == "not_run" || w.Code == "server_died" {
			return cause(w.Message)
		}
	}
	if probe.Requests.OK > 0 || v.step.Held {
		return ""
	}
	if len(probe.Errors) == 0 {
		return "no request was answered"
	}
	return "no request was answered: " + probe.Errors[0].Message
}

var complaint = regexp.MustCompile(`(?i)error|exception|memory|fail|invalid|inferbench:`)

// cause cuts a message down to its first line, and the line of the server's log that is likeliest to explain it.
func cause(message string) string {
	first, rest, _ := strings.Cut(message, "\n")
	var last string
	for line := range strings.Lines(rest) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "Its log") {
			continue
		}
		last = line
		if complaint.MatchString(line) && !strings.HasPrefix(line, "raise ") {
			break
		}
	}
	return strings.TrimSuffix(first+": "+last, ": ")
}

const (
	// A setting that is shown to be below the leader gets at most so many probes. One in doubt usually gets so many,
	// and once it has probes on both sides of its capacity it stops at twice that.
	loserProbes, contenderProbes = 2, 3
	// maxProbes bounds the probes that look for a load on the other side of the capacity.
	maxProbes = 12
	// A reading with the first error needs no more probes, and one with the second none beyond the usual.
	sharp, fair = 0.015, 0.04
	// A loser is below the leader by this share, beside the error of its reading.
	losingMargin = 0.05
	// The load first rises by this factor from one that is near the capacity, and never moves by more than a stride.
	firstRise, stride = 1.15, 4
)

// gauge estimates a setting's capacity from a few probes. The first is at a load that is thought to be near it, if one
// is known. It gives up early on a setting that is shown to be below the leader's capacity, where that is not 0.
func (v *visit) gauge(ctx context.Context, near, leader float64) error {
	cell := v.trial.Cell
	if cell.Load.Offline {
		return v.drain(ctx)
	}
	load, rise := near, firstRise
	if near == 0 {
		load = cmp.Or(float64(cell.Load.Rate), float64(cell.Load.Concurrency))
		rise = stride
	}
	s := search.New(cell)
	var before float64
	for probes := 1; probes <= maxProbes; probes++ {
		met, err := s.Try(ctx, v, load)
		if err != nil {
			return err
		}
		v.conclude(s.Read(v.curves))
		scaleEnds := v.load == before && !v.bracketed()
		if scaleEnds || v.isEnough(probes, leader) {
			break
		}
		before = v.load
		load = v.nextLoad(probes, rise)
		rise = min(stride, rise*rise)
		if cell.Load.Search == "concurrency" {
			load = v.wholeLoad(load, met)
		}
	}
	v.curves = s.Teach(v.curves)
	return nil
}

func (v *visit) bracketed() bool { return v.met > 0 && v.missed > 0 }

// exact reports whether a concurrency has met the SLO and the next one has missed it.
func (v *visit) exact() bool {
	return v.trial.Cell.Load.Search == "concurrency" && v.met > 0 && v.missed == v.met+1
}

func (v *visit) isEnough(probes int, leader float64) bool {
	doubt := v.step.Error
	lost := v.missed > 0 && v.step.Estimate*math.Exp(losingMargin+doubt) < leader
	switch {
	case lost:
		return probes >= loserProbes || doubt < fair
	case v.met == 0:
		return false
	case v.exact():
		return true
	case v.missed > v.met*firstRise*firstRise: // An overloaded server may complete far less than it can hold.
		return false
	case doubt < sharp && probes > 1:
		return true
	case doubt < fair:
		return probes >= contenderProbes
	}
	return v.bracketed() && probes >= 2*contenderProbes
}

// nextLoad aims a little above the estimate, where a probe has more late requests to count, once a load has held.
func (v *visit) nextLoad(probes int, rise float64) float64 {
	estimate := v.step.Estimate
	switch {
	case v.met == 0:
		fall := math.Pow(1.05, float64(probes*probes))
		return max(min(estimate/1.05, v.load/fall), v.load/stride)
	case v.missed == 0 && v.step.Error > fair:
		return v.met * rise
	case v.missed > v.met*firstRise && v.met >= estimate: // The reading may be too low, so it is no guide.
		return min(v.met*firstRise*firstRise, math.Sqrt(v.met*v.missed))
	case v.missed > v.met*firstRise:
		return min(max(estimate*1.05, v.met*1.03), v.missed/1.03, estimate*firstRise)
	}
	return estimate * 1.05
}

// wholeLoad keeps a concurrency from being rounded back to the one that has just met the SLO.
func (v *visit) wholeLoad(load float64, met bool) float64 {
	if met {
		return max(math.Round(load), v.load+1)
	}
	return min(math.Round(load), v.load-1)
}

// conclude takes a reading as far as the probes bear it out.
func (v *visit) conclude(r search.Reading) {
	least, most := v.met/firstRise, v.missed*firstRise
	switch {
	case v.exact():
		least, most = v.met, v.met
	case v.met == 0:
		least, most = v.missed/stride, v.missed
	case v.missed == 0 && r.Error > fair:
		least, most = v.met, v.met
	case v.missed == 0:
		most = v.met * firstRise
	}
	v.step.Estimate = min(max(r.Capacity, least), most)
	v.step.Error = min(max(r.Error, 0.005), 0.5)
	if v.missed == 0 && r.Capacity > most {
		v.step.Error = max(v.step.Error, 2*fair)
	}
}

// drain measures an offline cell's throughput.
func (v *visit) drain(ctx context.Context) error {
	cell := v.trial.Cell
	cell.Probe = 1
	probe, err := v.Probe(ctx, cell)
	if err != nil {
		return err
	}
	rate := results.FindMetric(unitOf(cell)).Of(&probe.Figures)
	if rate == nil || *rate <= 0 {
		v.step.Failure = "its replies had no output"
		return errFailed
	}
	v.step.Estimate = *rate
	if !v.step.Held {
		v.step.Estimate /= stride // It is fast to no purpose, and so may its neighbours be.
	}
	return nil
}

// unitOf returns the unit of a cell's goal. Throughput is in tokens where there are any, so that a setting gains
// nothing by cutting replies short.
func unitOf(cell plan.Cell) string {
	switch {
	case !cell.Load.Offline:
		return (&results.Search{Key: cell.Load.Search, Params: cell.Params()}).LoadUnit()
	case api.Lookup(cell.Server.API).Generates:
		return results.OutputRate
	}
	return results.RequestRate
}
