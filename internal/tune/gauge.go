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

// failure returns nothing for a server that lives and answers, however badly.
func (v *visit) failure(probe *results.Cell) string {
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
	// A setting that is shown to be below the leader gets at most so many probes, and one in doubt so many.
	loserProbes, contenderProbes = 2, 3
	// maxProbes bounds the probes that look for a load on the other side of the capacity.
	maxProbes = 12
	// An estimate is sharp once its ends are within the first factor, and will do for a loser within the second.
	sharp, rough = 1.1, 1.5
	// The load first rises by this factor from one that is near the capacity, and never moves by more than a stride.
	firstRise, stride = 1.15, 4
	// zScores is the width of a search's estimate, in standard deviations.
	zScores = 3.76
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
		est := s.Estimate()
		v.conclude(est)
		bracketed := v.met > 0 && v.missed > 0
		lost := v.missed > 0 && min(est.High, stride*v.missed) < leader || v.missed > 0 && v.missed*firstRise < leader
		switch {
		case lost && (probes >= loserProbes || est.High < est.Low*rough):
			return nil
		case v.met > 0 && est.High < est.Low*sharp, bracketed && probes >= contenderProbes && v.isClose(probes):
			return nil
		case !bracketed && v.load == before: // The scale of loads ends here.
			return nil
		case bracketed:
			load = v.step.Estimate
		case met:
			load = v.load * rise
			rise = min(stride, rise*rise)
		default:
			load = min(v.step.Estimate, v.load/math.Pow(1.05, float64(probes*probes)))
			load = max(load, v.load/stride)
		}
		if cell.Load.Search == "concurrency" {
			load = v.wholeLoad(load, met)
		}
		before = v.load
	}
	return nil
}

// isClose reports whether the probes on the two sides are near enough, or many enough, to go by.
func (v *visit) isClose(probes int) bool {
	return v.missed < v.met*rough || v.step.Error < 0.05 || probes >= maxProbes/2+1
}

// wholeLoad keeps a concurrency from being rounded back to the one that has just met the SLO.
func (v *visit) wholeLoad(load float64, met bool) float64 {
	if met {
		return max(math.Round(load), v.load+1)
	}
	return min(math.Round(load), v.load-1)
}

// conclude takes the search's estimate as far as the probes bear it out.
func (v *visit) conclude(est search.Estimate) {
	least, most := v.met/firstRise, v.missed*firstRise
	if v.met == 0 {
		least, most = v.missed/stride, v.missed
	}
	if v.missed == 0 {
		least, most = v.met, v.met
	}
	v.step.Estimate = min(max(est.Middle, least), most)
	width := math.Log(min(est.High, stride*most) / max(est.Low, least/stride))
	v.step.Error = min(max(width/zScores, 0.005), 0.5)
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
