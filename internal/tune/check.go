package tune

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/inferbench/inferbench/internal/compare"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/search"
	"github.com/inferbench/inferbench/internal/trial"
)

const (
	// A setting is a finalist if the model puts it within this share of the leader.
	contending = 0.08
	// Settings within this factor of each other begin their turns at one load, so that neither has a head start.
	alike = 1.3
	// The model's estimate of a finalist draws on its neighbours too, so it counts as so many turns.
	modelTurns = 2
	// A lead over the defaults, as a logarithm, is clear from the first of these and wide from the second.
	clearLead, wideLead = 0.2, 0.6
)

// lead returns the logarithm of the leader's capacity over that of the defaults. It is infinite if only the leader
// works, and 0 while there is none.
func (t *tuner) lead() float64 {
	switch {
	case t.model.ranked == nil:
		return 0
	case !t.defaultsWork():
		return math.Inf(1)
	}
	return t.model.ranked[0].score - math.Log(t.Steps[0].Estimate)
}

// planCheck fixes the finalists and the rounds. A small gain needs more rounds to be shown than a large one.
func (t *tuner) planCheck() error {
	ranked := t.model.ranked
	check := &results.Check{From: len(t.Steps)}
	if ranked == nil {
		if t.defaultsWork() && len(t.Steps) == 1 && t.startsLeft() <= leastCheck.starts() {
			return errOutOfTime
		}
		t.Check = check
		return nil
	}
	size := checkSize{finalists: 1, rounds: leastCheck.rounds}
	for size.finalists < min(3, len(ranked)) && ranked[0].score-ranked[size.finalists].score < contending {
		size.finalists++
	}
	lead := t.lead()
	switch {
	case lead > 0 && lead < clearLead:
		size.rounds = 6
	case lead > 0 && lead < wideLead:
		size.rounds = 4
	}
	left := t.startsLeft()
	if left > leastCheck.starts() && lead < clearLead && !t.offline() {
		left-- // The full search may need a start of its own.
	}
	for size.starts() > left {
		switch {
		case size.rounds > leastCheck.rounds && size.finalists < 3:
			size.rounds--
		case size.finalists > 1:
			size.finalists--
		case t.MaxStarts-t.Starts() < size.starts():
			return errOutOfTime
		default:
			left = size.starts() // Only the time is in doubt, and the deadline will tell.
		}
	}
	check.Rounds = size.rounds
	for _, finalist := range ranked[:size.finalists] {
		check.Finalists = append(check.Finalists, t.space.setting(finalist.at))
		check.Expected = append(check.Expected, math.Exp(finalist.score))
	}
	t.Check = check
	return nil
}

// owed returns how many starts the tuning needs at the least.
func (t *tuner) owed() int {
	if t.Check == nil {
		return leastStarts
	}
	return 1 + checkSize{len(t.Check.Finalists), t.Check.Rounds}.starts() - (len(t.Steps) - t.Check.From)
}

// A record is what one setting has shown in the rounds of the check.
type record struct {
	at        point
	estimates []float64
	failed    bool
	last      results.Step
}

func (r record) mean() float64 { return stat.GeometricMean(r.estimates, nil) }

// recordOf takes the rounds before the one given, which counts from 0.
func (t *tuner) recordOf(p point, rounds int) record {
	r := record{at: p}
	for _, step := range t.Steps[t.Check.From:] {
		if step.Stage == results.StageCheck && step.Round <= rounds && slices.Equal(t.space.point(step.Setting), p) {
			r.estimates = append(r.estimates, step.Estimate)
			r.failed = r.failed || !step.Works()
			r.last = step
		}
	}
	return r
}

// survivors returns the finalists that take part in a round, the best first. One that fails a turn is out.
func (t *tuner) survivors(round int) []record {
	size := checkSize{len(t.Check.Finalists), t.Check.Rounds}
	var left []rated
	for i, setting := range t.Check.Finalists {
		p := t.space.point(setting)
		r := t.recordOf(p, round)
		if r.failed || len(r.estimates) < round {
			continue
		}
		// What exploring showed may help to choose among finalists, though not to prove the gain.
		sum := modelTurns * math.Log(t.Check.Expected[i])
		for _, estimate := range r.estimates {
			sum += math.Log(estimate)
		}
		left = append(left, rated{p, sum})
	}
	sortBestFirst(left)
	var records []record
	for _, finalist := range left[:min(len(left), size.inRound(round))] {
		records = append(records, t.recordOf(finalist.at, round))
	}
	return records
}

// explored returns a setting's first step.
func (t *tuner) explored(p point) results.Step {
	isOwn := func(s results.Step) bool { return slices.Equal(t.space.point(s.Setting), p) }
	return t.Steps[slices.IndexFunc(t.Steps, isOwn)]
}

// rivals returns the settings of a round in the order of their turns. It is balanced as in an interleaved run, and
// begins so that the last round ends with the likely answer, whose server the full search can then use.
func (t *tuner) rivals(round int) []point {
	var rivals []point
	for _, r := range t.survivors(round) {
		rivals = append(rivals, r.at)
	}
	if rivals == nil {
		return nil
	}
	if defaults := t.space.defaults(); t.defaultsWork() && !t.recordOf(defaults, round).failed {
		rivals = append(rivals, defaults)
	}
	defaultsLead := t.defaultsWork() && t.Steps[0].Estimate*math.Exp(contending) > t.Check.Expected[0]
	defaultsEnd := trial.Turns(2, t.Check.Rounds-1)[0] == 0
	if defaultsEnd != defaultsLead {
		slices.Reverse(rivals)
	}
	var ordered []point
	for _, i := range trial.Turns(len(rivals), round) {
		ordered = append(ordered, rivals[i])
	}
	return ordered
}

// roundsDone counts the rounds that have all their turns, and the steps up to their end.
func (t *tuner) roundsDone() (rounds, steps int) {
	steps = t.Check.From
	for rounds < t.Check.Rounds {
		end := steps + len(t.rivals(rounds))
		if end > len(t.Steps) {
			break
		}
		steps = end
		rounds++
	}
	return rounds, steps
}

// check measures the finalists and the defaults again, in rounds, each on a new server and on fresh arrivals.
func (t *tuner) check(ctx context.Context) error {
	done, steps := t.roundsDone()
	t.Steps = t.Steps[:steps] // Only turns that were taken together make pairs.
	for round := done; round < t.Check.Rounds; round++ {
		rivals := t.rivals(round)
		loads := t.firstLoads(rivals, round)
		for i, p := range rivals {
			step := results.Step{Stage: results.StageCheck, Round: round + 1}
			gauge := func(v *visit) error { return v.gauge(ctx, loads[i], 0) }
			if err := t.take(ctx, p, step, gauge); err != nil {
				return err
			}
		}
	}
	return nil
}

// firstLoads returns the load that each rival's turn begins at. A few probes lean towards the load that they begin at,
// so a setting that was lucky before must not begin higher than its equals.
func (t *tuner) firstLoads(rivals []point, round int) []float64 {
	own := make([]float64, len(rivals))
	for i, p := range rivals {
		own[i] = t.explored(p).Estimate
		if round > 0 {
			own[i] = t.recordOf(p, round).mean()
		}
	}
	loads := make([]float64, len(rivals))
	for i, load := range own {
		far := func(other float64) bool { return max(other/load, load/other) > alike }
		loads[i] = stat.GeometricMean(slices.DeleteFunc(slices.Clone(own), far), nil)
	}
	return loads
}

// choose returns the answer once the check has ended, and before that the best so far. It is nil if nothing works.
func (t *tuner) choose() *results.Choice {
	defaults := t.space.defaults()
	if t.Check == nil || len(t.Check.Finalists) == 0 {
		return t.bestSoFar()
	}
	rounds, _ := t.roundsDone()
	if rounds < t.Check.Rounds {
		return t.bestSoFar()
	}
	base, winners := t.recordOf(defaults, rounds), t.survivors(rounds)
	baseWorks := t.defaultsWork() && !base.failed
	switch {
	case winners == nil && baseWorks:
		return t.checked(base)
	case winners == nil:
		return nil
	case !baseWorks:
		return t.checked(winners[0])
	}
	gain := compare.Gain(base.estimates, winners[0].estimates, len(t.Check.Finalists))
	choice := t.checked(base)
	if gain.Shown() {
		choice = t.checked(winners[0])
	}
	choice.Gain = &gain
	choice.Rival = winners[0].last.Name
	return choice
}

func (t *tuner) checked(r record) *results.Choice {
	choice := t.choiceOf(r.last, r.mean())
	choice.Checked = true
	return choice
}

func (t *tuner) bestSoFar() *results.Choice {
	var best *results.Choice
	if t.defaultsWork() {
		best = t.choiceOf(t.Steps[0], t.Steps[0].Estimate)
	}
	if t.model.ranked == nil {
		return best
	}
	leader := t.model.ranked[0]
	if estimate := math.Exp(leader.score); best == nil || estimate > best.Estimate {
		return t.choiceOf(t.explored(leader.at), estimate)
	}
	return best
}

func (t *tuner) choiceOf(step results.Step, estimate float64) *results.Choice {
	p := t.space.point(step.Setting)
	choice := &results.Choice{
		Name:     step.Name,
		Setting:  step.Setting,
		Defaults: slices.Equal(p, t.space.defaults()),
		Cell:     step.Cell,
		Estimate: estimate,
		Edges:    t.space.edges(p),
	}
	last := t.Steps[len(t.Steps)-1]
	if t.Check != nil && last.Search != nil && last.Name == step.Name && len(t.Steps) > t.Check.From {
		choice.Search = last.Search
		if last.Search.Cell != "" {
			choice.Cell = last.Search.Cell
		}
	}
	return choice
}

// searchWinner finds the capacity that the answer holds in the long run, which a few probes cannot tell.
func (t *tuner) searchWinner(ctx context.Context) error {
	choice := t.choose()
	if choice == nil || t.offline() {
		return nil
	}
	p := t.space.point(choice.Setting)
	if !slices.Equal(p, t.running) && t.Starts() >= t.MaxStarts {
		return nil
	}
	return t.take(ctx, p, results.Step{Stage: results.StageCapacity}, func(v *visit) error {
		s := search.New(v.trial.Cell)
		// A probe on each side spares the search its wide first steps.
		var err error
		for _, load := range []float64{choice.Estimate / firstRise, choice.Estimate * firstRise} {
			if err == nil {
				_, err = s.Try(ctx, v, load)
			}
		}
		if err == nil {
			_, err = s.Finish(ctx, v)
		}
		found := s.Answer()
		if v.step.Failure != "" {
			found.Problem = v.step.Failure
		}
		v.step.Estimate = choice.Estimate
		v.step.Search = &found
		return err
	})
}
