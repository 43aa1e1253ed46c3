// Package tune finds a host's best server setting in few starts, and checks that it is better than the defaults.
// It chooses each setting and each probe, and knows nothing of how one is run.
package tune

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/term"
	"github.com/inferbench/inferbench/internal/trial"
)

// A Lab is the machine that a tuning runs on.
type Lab interface {
	// Fit settles a cell's numbers of GPUs, and returns a key that cells share if they would start the same server.
	// Its error says why this machine cannot start the cell.
	Fit(ctx context.Context, cell *plan.Cell) (key string, err error)
	// Probe measures a cell, on the running server if that is the cell's. A server's failures are results.
	Probe(ctx context.Context, t trial.Trial) (results.Cell, error)
	// Stop ends the running server, if there is one.
	Stop() error
	// Save keeps the tuning as it stands.
	Save(results.Tuned) error
	Note(text string)
	Now() time.Time
}

// A tuner holds nothing that a later process cannot work out again from Tuned.
type tuner struct {
	results.Tuned
	lab   Lab
	space *space
	model *model
	// closed holds the settings that are not to be explored, and started the keys of their servers.
	closed, started map[string]bool
	// running is the setting whose server is up, or nil.
	running point
}

var errOutOfTime = errors.New("the budget ran out")

// Run tunes the servers of one host, and goes on from an earlier process's tuning if there is one. It saves the tuning
// after every step. A step that is cut short is not kept, and counts towards no bound.
func Run(ctx context.Context, servers []plan.Cell, earlier results.Tuned, lab Lab) error {
	outline, err := newOutline(servers)
	if err != nil {
		return err
	}
	if earlier.Settled(outline.MaxStarts, outline.BudgetS) {
		return lab.Save(earlier)
	}
	t := newTuner(servers, earlier, lab)
	t.Host = outline.Host
	t.Settings = outline.Settings
	t.MaxStarts = outline.MaxStarts
	t.BudgetS = outline.BudgetS
	if more := 1 + leastCheck.starts(); t.Complete && t.startsLeft() < more {
		lab.Note("The answer stands, since another would need a check of its own. To go on, give " + t.boundsFor(more))
		return lab.Save(earlier)
	}
	if t.Complete {
		t.Check = nil
	}
	t.Complete = false
	t.Problem = ""

	if t.BudgetS > 0 {
		left := time.Duration((t.BudgetS - t.Seconds()) * float64(time.Second))
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, left, errOutOfTime)
		defer cancel()
	}
	err = t.run(ctx)
	if errors.Is(err, errOutOfTime) || err != nil && errors.Is(context.Cause(ctx), errOutOfTime) {
		t.Problem = "The budget is too short to finish. The same --out goes on from here with " + t.boundsFor(t.owed())
		err = nil
	}
	return errors.Join(err, t.save())
}

func newTuner(servers []plan.Cell, earlier results.Tuned, lab Lab) *tuner {
	s := newSpace(servers)
	t := &tuner{Tuned: earlier, lab: lab, space: s, closed: map[string]bool{}, started: map[string]bool{}}
	t.Steps = append([]results.Step{}, earlier.Steps...)
	t.Unit = unitOf(servers[0])
	t.model = newModel(s, uint64(servers[0].Seed))
	t.model.learn(t.Steps)
	return t
}

func (t *tuner) offline() bool { return t.space.servers[0].Load.Offline }

func (t *tuner) run(ctx context.Context) error {
	if len(t.Steps) == 0 {
		step := results.Step{Stage: results.StageDefaults}
		gauge := func(v *visit) error { return v.gauge(ctx, 0, 0) }
		if err := t.take(ctx, t.space.defaults(), step, gauge); err != nil {
			return err
		}
	}
	if t.Check == nil {
		if err := t.explore(ctx); err != nil {
			return err
		}
		if err := t.planCheck(); err != nil {
			return err
		}
	}
	if err := t.check(ctx); err != nil {
		return err
	}
	if err := t.searchWinner(ctx); err != nil {
		return err
	}
	t.Complete = true
	if t.choose() == nil {
		t.Problem = t.whyNone()
	}
	return nil
}

// Exploring ends early once no setting is expected to add this share, in so many choices in a row.
const negligible, calmChoices = 0.002, 2

// explore tries the most promising setting, again and again, until only the final check's starts are left.
func (t *tuner) explore(ctx context.Context) error {
	for _, step := range t.Steps {
		t.claim(ctx, t.space.point(step.Setting))
	}
	var calm int
	for {
		left := t.startsLeft()
		kept := reserve(t.Starts()+left, t.lead() < clearLead)
		first := t.Steps[len(t.Steps)-1].Stage != results.StageExplore
		if first || t.model.ranked == nil && !t.defaultsWork() {
			kept = leastCheck.starts() // A small check is better than nothing to check.
		}
		if left <= kept {
			return nil
		}
		next, found := t.nextSetting(ctx)
		calm++
		if next.score > negligible || len(t.model.ranked) <= len(t.space.axes) {
			calm = 0
		}
		if !found || calm >= calmChoices {
			return ctx.Err()
		}
		near, leader := t.loads()
		gauge := func(v *visit) error { return v.gauge(ctx, near, leader) }
		if err := t.take(ctx, next.at, results.Step{Stage: results.StageExplore}, gauge); err != nil {
			return err
		}
	}
}

// loads returns the load to probe a new setting at, and the leader's capacity. Each is 0 while it is unknown.
func (t *tuner) loads() (near, leader float64) {
	if t.model.ranked != nil {
		leader = math.Exp(t.model.ranked[0].score)
		return leader, leader
	}
	if t.Steps[0].Held {
		return t.Steps[0].Estimate, 0
	}
	return 0, 0
}

// maxRefusals bounds the lists of candidates that may turn out to hold nothing that this machine can start.
const maxRefusals = 20

func (t *tuner) nextSetting(ctx context.Context) (rated, bool) {
	open := func(p point) bool { return !t.closed[p.key()] && !t.space.excludes(p) }
	for range maxRefusals {
		candidates := t.model.candidates(open)
		for _, c := range candidates {
			if t.claim(ctx, c.at) {
				return c, true
			}
		}
		if candidates == nil {
			break
		}
	}
	return rated{}, false
}

// claim closes a setting. It reports whether this machine can start it, as a server that no other setting has started.
func (t *tuner) claim(ctx context.Context, p point) bool {
	t.closed[p.key()] = true
	cell := t.cell(p)
	key, err := t.lab.Fit(ctx, &cell)
	if err != nil || t.started[key] {
		return false
	}
	// The plan may exclude the number of GPUs or copies that "all" or "max" has turned out to be.
	settled, params := t.space.setting(p), cell.Params()
	for _, name := range []string{"tensor_parallel", "copies"} {
		settled[name] = params.Text(name)
	}
	if t.space.servers[p[0]].Tuning.Excludes(settled) {
		return false
	}
	t.started[key] = true
	return true
}

func (t *tuner) cell(p point) plan.Cell { return t.space.servers[p[0]].With(t.space.setting(p)) }

// probesPerStep keeps the numbers of two steps' probes apart.
const probesPerStep = 100

// take gives a setting its turn, and adds the step. Only the full search may use the server of the step before, since
// two turns on one server would hide how much one start differs from the next.
func (t *tuner) take(ctx context.Context, p point, step results.Step, measure func(*visit) error) error {
	began := t.lab.Now()
	step.Name = t.space.name(p)
	step.Setting = t.space.setting(p)
	step.SameServer = step.Stage == results.StageCapacity && slices.Equal(p, t.running)
	v := &visit{lab: t.lab, step: step, curves: t.Curves, arrivals: probesPerStep * t.firstOfRound(step.Round)}
	v.trial = trial.Trial{Cell: t.cell(p), Number: t.Starts(), Of: t.MaxStarts}
	v.trial.Cell.Name = step.Name
	if step.SameServer {
		v.trial.Number--
	} else if err := t.lab.Stop(); err != nil {
		return err
	}
	if _, err := t.lab.Fit(ctx, &v.trial.Cell); err != nil {
		return fmt.Errorf("%s: %w", step.Name, err)
	}
	if err := measure(v); err != nil && !errors.Is(err, errFailed) {
		return err
	}
	v.step.Seconds = t.lab.Now().Sub(began).Round(time.Millisecond).Seconds()
	t.running = p
	t.Curves = v.curves
	t.Steps = append(t.Steps, v.step)
	t.lab.Note(describe(v.step))
	if step.Stage == results.StageDefaults || step.Stage == results.StageExplore {
		t.model.learn(t.Steps)
	}
	return t.save()
}

// firstOfRound returns the index of the next step or, in the final check, of the first step of its round.
// The settings of one round thereby get the same arrivals, which no other step has had.
func (t *tuner) firstOfRound(round int) int {
	i := len(t.Steps)
	for round > 0 && i > t.Check.From && t.Steps[i-1].Round == round {
		i--
	}
	return i
}

func describe(step results.Step) string {
	switch {
	case step.Failure != "":
		return step.Name + " failed: " + step.Failure
	case !step.Held:
		return step.Name + " missed the SLO"
	}
	return step.Name + " reached about " + term.Number(step.Estimate)
}

func (t *tuner) defaultsWork() bool { return len(t.Steps) > 0 && t.Steps[0].Works() }

func (t *tuner) save() error {
	t.Axes = t.model.effects(t.Steps)
	t.Best = t.choose()
	saved := t.Tuned
	saved.Steps = slices.Clone(t.Steps)
	return t.lab.Save(saved)
}

// whyNone explains a tuning in which no setting works.
func (t *tuner) whyNone() string {
	lived := slices.ContainsFunc(t.Steps, func(s results.Step) bool { return s.Failure == "" })
	if lived {
		return "No setting that was tried meets the SLO."
	}
	commonest := results.Failures(t.Steps)[0]
	return fmt.Sprintf("Every setting failed. The commonest cause, in %d of %d: %s",
		len(commonest), len(t.Steps), commonest[0].Failure)
}
